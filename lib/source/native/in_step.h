/* Tells whether a thread's work keeps step with the kernel's tick. The timer thread's. */
#ifndef TKP_SOURCE_NATIVE_IN_STEP_H
#define TKP_SOURCE_NATIVE_IN_STEP_H

#include "target/target.h"

struct tkp_in_step {
	/* The thread's two clocks at the start of the time over which they are compared. */
	uint64_t cpu_ns;
	uint64_t tick_clock_ns;
	bool has_passed; /* a comparison of full length */
	bool has_been_in_step;
	bool keeps_returning; /* it has fallen into step more than once */
	bool is_in_step;
};

/* `cpu_ns` is the thread's CPU clock, just read. */
void tkp_in_step_update(struct tkp_in_step *step, const struct tkp_target *target, pid_t tid,
			uint64_t cpu_ns, bool gets_signals);

#endif
