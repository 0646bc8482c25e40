#include "os/perf.h"

#include <sys/mman.h>
#include <time.h>

int tkp_perf_map(struct perf_event_attr *attributes, pid_t tid, size_t data_size, bool writable,
		 void **ring)
{
	void *memory;
	int error;
	int fd;

	attributes->type = PERF_TYPE_SOFTWARE;
	attributes->size = sizeof *attributes;
	attributes->exclude_hv = 1;
	attributes->use_clockid = 1;
	attributes->clockid = CLOCK_MONOTONIC;
	/* No one waits on the ring. */
	attributes->watermark = 1;
	attributes->wakeup_watermark = UINT32_MAX;
	fd = (int)TKP_SYS(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return fd;
	memory = mmap(NULL, (size_t)getpagesize() + data_size,
		      PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	/* mmap fails at the limit on locked memory. Report ENOMEM, so that this is not mistaken for
	 * a denial of perf events. */
	error = memory == MAP_FAILED ? -ENOMEM : 0;
	tkp_close(fd);
	if (!error)
		*ring = memory;
	return error;
}

void tkp_perf_unmap(void *ring, size_t data_size)
{
	munmap(ring, (size_t)getpagesize() + data_size);
}
