#include "runtime/host_stderr.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/select.h>
#include <sys/stat.h>

#include "os/descriptors.h"
#include "os/procfs.h"
#include "os/sys.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define STDERR_LINK "/proc/self/fd/2"

static struct stat original; /* fixed at load; its mode is 0 if there was none */

void tkp_stderr_identify(void)
{
	TKP_SYS(SYS_fstat, STDERR_FILENO, &original);
}

static bool is_original(const struct stat *status)
{
	return original.st_mode && status->st_dev == original.st_dev &&
	       status->st_ino == original.st_ino;
}

bool tkp_write_line(int fd, const char *line, size_t length)
{
	uint64_t signals = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGTTOU);
	struct timespec no_wait = { 0 };
	fd_set writable = { 0 };
	uint64_t host_mask = 0;
	int error;

	if (fd < 0 || fd >= FD_SETSIZE)
		return false;
	FD_SET(fd, &writable);
	/* poll would fail for a host that has set its limit on descriptors to zero. */
	if (TKP_SYS(SYS_pselect6, fd + 1, NULL, &writable, NULL, &no_wait) != 1 ||
	    TKP_SYS(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &host_mask, sizeof signals) < 0)
		return false;
	error = tkp_write_all(fd, line, length);
	if (error == -EPIPE || error == -EFBIG) {
		signals = SIGNAL_BIT(error == -EPIPE ? SIGPIPE : SIGXFSZ);
		TKP_SYS(SYS_rt_sigtimedwait, &signals, NULL, &no_wait, sizeof signals);
	}
	TKP_SYS(SYS_rt_sigprocmask, SIG_SETMASK, &host_mask, NULL, sizeof host_mask);
	return !error;
}

static void write_if_original(int fd, const char *line, size_t length)
{
	struct stat status = { 0 };

	if (TKP_SYS(SYS_fstat, fd, &status) == 0 && is_original(&status))
		tkp_write_line(fd, line, length);
}

/* A copy of the host's descriptor 2 in our own table, or -errno. It is not kept, since the reader
 * of a pipe must see end-of-file when the host closes it. */
static int copy_from_host(void)
{
	int process = tkp_may_be_filtered() ? -EPERM : (int)TKP_SYS(SYS_pidfd_open, tkp_getpid());
	int fd = process < 0 ? process : (int)TKP_SYS(SYS_pidfd_getfd, process, STDERR_FILENO);
	struct stat status = { 0 };

	tkp_close(process);
	/* A pipe or a terminal has no offset to share, so opening it again does as well. */
	if (fd < 0 && (S_ISFIFO(original.st_mode) || S_ISCHR(original.st_mode)) &&
	    TKP_SYS(SYS_newfstatat, AT_FDCWD, STDERR_LINK, &status, 0) == 0 && is_original(&status))
		fd = tkp_open_at(AT_FDCWD, STDERR_LINK, O_WRONLY | O_NONBLOCK | O_NOCTTY);
	return fd;
}

bool tkp_stderr_write(const char *line, size_t length)
{
	int fd;

	if (!tkp_has_own_descriptors()) {
		write_if_original(STDERR_FILENO, line, length);
		return true;
	}
	fd = copy_from_host();
	if (fd < 0)
		return false;
	write_if_original(fd, line, length);
	tkp_close(fd);
	return true;
}
