/* Software perf events on this process's own threads, with times on the monotonic clock. */
#ifndef TKP_OS_PERF_H
#define TKP_OS_PERF_H

#include <linux/perf_event.h>

#include "os/sys.h"

/* Opens the event and maps its ring, which alone keeps it alive. A ring that is not `writable` is
 * overwritten by the kernel when full. Rings are not inherited by forked children. */
int tkp_perf_map(struct perf_event_attr *attributes, pid_t tid, size_t data_size, bool writable,
		 void **ring);
void tkp_perf_unmap(void *ring, size_t data_size);

static inline bool tkp_perf_lacks_event(long error)
{
	return error == -ENOENT || error == -ENODEV || error == -EOPNOTSUPP;
}

#endif
