/* The kernel's ticks fall at fixed instants, so work that a clock drives may always or never meet
 * them, and a CPU timer cannot see it fairly. Then the thread's profiling clock runs far faster or
 * slower than its CPU clock. */
#include "source/native/in_step.h"

#include "source/native/cpu_timer.h"

/* The two clocks are compared over this many ticks' worth of CPU time. If none of the ticks has
 * found the thread running, fewer will do: the chance of that is e to the minus their number. */
#define COMPARED_TICKS 100
#define TICKS_MISSED_AT_FIRST 6
#define TICKS_MISSED_LATER 14

void tkp_in_step_update(struct tkp_in_step *step, const struct tkp_target *target, pid_t tid,
			uint64_t cpu_ns, bool gets_signals)
{
	uint64_t tick_ns = tkp_kernel_tick_ns();
	uint64_t expected = (cpu_ns - step->cpu_ns) / tick_ns;
	bool was_in_step = step->is_in_step;
	uint64_t clock_ns;
	uint64_t found;

	/* A signal shows that ticks find it, so the next reading can wait. */
	if (step->has_passed && !step->is_in_step && expected < COMPARED_TICKS && gets_signals)
		return;
	if (!target->thread_tick_ns(target, tid, &clock_ns))
		return;
	found = (clock_ns - step->tick_clock_ns + tick_ns / 2) / tick_ns;
	if ((found == 0 &&
	     expected >= (step->has_passed ? TICKS_MISSED_LATER : TICKS_MISSED_AT_FIRST)) ||
	    found >= 2 * expected + TICKS_MISSED_LATER)
		step->is_in_step = true;
	else if (expected >= (step->is_in_step ? COMPARED_TICKS / 4 : COMPARED_TICKS))
		step->is_in_step = 10 * found < 6 * expected || 2 * found > 3 * expected;
	else
		return;
	step->keeps_returning |= step->is_in_step && !was_in_step && step->has_been_in_step;
	step->has_been_in_step |= step->is_in_step;
	step->has_passed |= !step->is_in_step;
	step->cpu_ns = cpu_ns;
	step->tick_clock_ns = clock_ns;
}
