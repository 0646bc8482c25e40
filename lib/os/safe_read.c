#include "os/safe_read.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "os/descriptors.h"
#include "os/sys.h"

static atomic_bool direct; /* relaxed: it guards nothing */

/* This thread's pipe, closed with its private descriptor table. The write end is never 0, so zero
 * means none. */
static __thread int pipe_ends[2] __attribute__((tls_model("initial-exec")));

void tkp_safe_read_allow_direct(bool allowed)
{
	atomic_store_explicit(&direct, allowed, memory_order_relaxed);
}

static size_t safe_read_through_pipe(char *to, uint64_t address, size_t size)
{
	size_t done = 0;

	if (!tkp_has_own_descriptors() ||
	    (!pipe_ends[1] && TKP_SYS(SYS_pipe2, pipe_ends, O_CLOEXEC | O_NONBLOCK) < 0))
		return 0;
	while (done < size) {
		size_t piece = tkp_min(size - done, TKP_PAGE_MIN - (address + done) % TKP_PAGE_MIN);
		long written = TKP_SYS(SYS_write, pipe_ends[1], address + done, piece);

		if (written <= 0)
			break;
		if (TKP_SYS(SYS_read, pipe_ends[0], to + done, written) != written) {
			tkp_close(pipe_ends[0]);
			tkp_close(pipe_ends[1]);
			pipe_ends[1] = 0;
			break;
		}
		done += (size_t)written;
	}
	return done;
}

size_t tkp_safe_read(void *to, uint64_t address, size_t size)
{
	if (atomic_load_explicit(&direct, memory_order_relaxed)) {
		struct iovec local = { to, size };
		struct iovec remote = { (void *)address, size };
		/* The process's own ID is of no use once the main thread has left. */
		long copied = TKP_SYS(SYS_process_vm_readv, tkp_gettid(), &local, 1, &remote, 1, 0);

		if (copied >= 0 || copied == -EFAULT)
			return copied > 0 ? (size_t)copied : 0;
	}
	return safe_read_through_pipe(to, address, size);
}
