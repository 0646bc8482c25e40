/* Tells whether a thread's work keeps step with the kernel's tick. The timer thread's. */
#ifndef TKP_SOURCE_NATIVE_IN_STEP_H
#define TKP_SOURCE_NATIVE_IN_STEP_H

#include "target/target.h"

struct tkp_thread_clocks {
	uint64_t cpu_ns;
	uint64_t ticked_ns; /* what the kernel's ticks have found of it */
};

struct tkp_in_step {
	/* The ends of the time over which the clocks are compared. */
	struct tkp_thread_clocks first;
	struct tkp_thread_clocks last;
	uint64_t gap_ns;  /* CPU time since a tick last found it */
	uint64_t gaps_ns; /* of the compared CPU time, what lay in long gaps */
	bool is_in_step;  /* so a CPU timer is of no use */
};

/* `cpu_ns` is the thread's CPU clock, just read. Returns true now and then while the work drifts
 * through the tick, which is to be missed and met by turns. */
bool tkp_in_step_update(struct tkp_in_step *step, const struct tkp_target *target, pid_t tid,
			uint64_t cpu_ns);

#endif
