/* CPU samples from the kernel's task clock, which copies registers and stack into a ring and sends
 * no signal. The timer thread's. */
#ifndef TKP_NATIVE_TASK_CLOCK_H
#define TKP_NATIVE_TASK_CLOCK_H

#include <sys/types.h>

#include "base/util.h"

#define TKP_TASK_RING_SIZE (512 * TKP_KIB)

int tkp_task_clock_open(pid_t tid, uint64_t period_ns, bool user_only, void **ring);
/* Moves the ring's samples to the queue. `descriptor` is as for tkp_stack_top(). */
void tkp_task_clock_drain(void *ring, pid_t tid, uint64_t descriptor);
void tkp_task_clock_close(void *ring);

#endif
