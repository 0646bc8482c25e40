/* Short scheduler slices for the timer thread. If it shares a CPU with a busy thread, it would
 * otherwise run only when that thread sleeps, and so always see it asleep. From Linux 6.12 a thread
 * with a shorter slice runs first. */
#ifndef TKP_OS_SLICE_H
#define TKP_OS_SLICE_H

#include <sched.h>

#include "os/sys.h"

#define TKP_SLICE_NS (100 * TKP_US)

/* The kernel's struct sched_attr, which older C libraries do not declare. */
struct tkp_scheduling {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
};

static inline bool tkp_read_scheduling(struct tkp_scheduling *scheduling)
{
	return TKP_SYS(SYS_sched_getattr, 0, scheduling, sizeof *scheduling, 0) == 0 &&
	       scheduling->policy == SCHED_OTHER;
}

/* For the calling thread. An older kernel takes the call, and ignores the slice. */
static inline bool tkp_ask_for_short_slices(void)
{
	struct tkp_scheduling scheduling = { 0 };

	if (!tkp_read_scheduling(&scheduling))
		return false;
	scheduling.runtime = TKP_SLICE_NS;
	return TKP_SYS(SYS_sched_setattr, 0, &scheduling, 0) == 0;
}

#endif
