/* CPU samples from the kernel's task clock, which copies registers and stack into a ring and sends
 * no signal. Rings are locked memory, so each starts small and grows only for a deep stack. The
 * timer thread's. */
#ifndef TKP_SOURCE_NATIVE_TASK_CLOCK_H
#define TKP_SOURCE_NATIVE_TASK_CLOCK_H

#include "capture/capture.h"
#include "os/perf.h"

#define TKP_TASK_RING_MIN (32 * TKP_KIB)
#define TKP_TASK_RING_USUAL (128 * TKP_KIB)
#define TKP_TASK_RING_MAX TKP_MIB
/* More than fall between two ticks of the timer. A ring of less than the usual size has half as
 * many: its thread is one of many, which share the CPUs. */
#define TKP_TASK_RING_SAMPLES 16U

struct tkp_task_clock {
	void *memory; /* NULL if there is none */
	size_t size;
	size_t wanted_size; /* for the deepest stack so far */
	uint64_t period_ns;
	uint64_t throttled_ns; /* when the kernel began to hold samples back, or 0 */
};

static inline struct perf_event_attr tkp_task_clock_event(uint64_t period_ns, size_t ring_size,
							  bool user_only)
{
	size_t samples = TKP_TASK_RING_SAMPLES / (ring_size < TKP_TASK_RING_USUAL ? 2U : 1U);

	return (struct perf_event_attr){
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = TKP_PERF_REGISTER_MASK,
		.sample_stack_user =
			(uint32_t)tkp_min(ring_size / samples - 512, TKP_STACK_COPY_MAX),
		.exclude_kernel = user_only,
	};
}

/* The locked memory that a ring takes. */
static inline size_t tkp_task_clock_bytes(size_t size)
{
	return size + (size_t)getpagesize();
}

int tkp_task_clock_open(struct tkp_task_clock *ring, pid_t tid, uint64_t period_ns, size_t size,
			bool user_only);
/* Moves the ring's samples to the queue. `tcb_addr` is as for tkp_stack_top(). Returns whether the
 * kernel has throttled the event. */
bool tkp_task_clock_drain(struct tkp_task_clock *ring, pid_t tid, uint64_t tcb_addr);
void tkp_task_clock_close(struct tkp_task_clock *ring);

#endif
