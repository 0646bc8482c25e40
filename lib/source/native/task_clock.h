/* CPU samples from the kernel's task clock, which copies registers and stack into a ring and sends
 * no signal. The timer thread's. */
#ifndef TKP_SOURCE_NATIVE_TASK_CLOCK_H
#define TKP_SOURCE_NATIVE_TASK_CLOCK_H

#include "capture/capture.h"
#include "os/perf.h"

#define TKP_TASK_RING_SIZE (512 * TKP_KIB)

static inline struct perf_event_attr tkp_task_clock_event(uint64_t period_ns, bool user_only)
{
	return (struct perf_event_attr){
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = TKP_PERF_REGISTER_MASK,
		.sample_stack_user = TKP_STACK_COPY_MAX,
		.exclude_kernel = user_only,
	};
}

int tkp_task_clock_open(pid_t tid, uint64_t period_ns, bool user_only, void **ring);
/* Moves the ring's samples to the queue. `tcb_addr` is as for tkp_stack_top(). */
void tkp_task_clock_drain(void *ring, pid_t tid, uint64_t tcb_addr);
void tkp_task_clock_close(void *ring);

#endif
