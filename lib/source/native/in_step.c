/* The kernel's ticks fall at fixed instants, so work that a clock drives may always or never meet
 * them, and a CPU timer cannot see it fairly. Then the thread's profiling clock runs far faster or
 * slower than its CPU clock. */
#include "source/native/in_step.h"

#include "source/native/cpu_timer.h"

/* The two clocks are compared over at least so many ticks' worth of CPU time, and up to twice that.
 * Work that drifts through the tick is missed and met by turns, which is fair on the whole. So the
 * comparison never starts afresh: it forgets its older half. */
#define COMPARED_TICKS 100
#define COMPARED_TICKS_IN_STEP 25
/* If no tick has found the thread running, so many will do: the chance is e to the minus that. */
#define TICKS_MISSED 6
#define TICKS_IN_EXCESS 14

static bool falls_into_step(uint64_t expected, uint64_t found)
{
	return (found == 0 && expected >= TICKS_MISSED) ||
	       found >= 2 * expected + TICKS_IN_EXCESS ||
	       (expected >= COMPARED_TICKS &&
		(10 * found < 6 * expected || 2 * found > 3 * expected));
}

static bool falls_out_of_step(uint64_t expected, uint64_t found)
{
	return expected >= COMPARED_TICKS_IN_STEP && 4 * found >= 3 * expected &&
	       3 * found <= 4 * expected;
}

void tkp_in_step_update(struct tkp_in_step *step, const struct tkp_target *target, pid_t tid,
			uint64_t cpu_ns, bool gets_signals)
{
	uint64_t tick_ns = tkp_kernel_tick_ns();
	uint64_t expected = (cpu_ns - step->cpu_ns) / tick_ns;
	bool is_full = expected / 2 >= (step->is_in_step ? COMPARED_TICKS_IN_STEP : COMPARED_TICKS);
	uint64_t clock_ns;
	uint64_t found;

	/* A signal shows that ticks find it, so the next reading can wait. */
	if (step->has_passed && !step->is_in_step && !is_full && gets_signals)
		return;
	if (!target->thread_tick_ns(target, tid, &clock_ns))
		return;
	found = (clock_ns - step->tick_clock_ns + tick_ns / 2) / tick_ns;
	if (step->is_in_step) {
		step->is_in_step = !falls_out_of_step(expected, found);
	} else if (falls_into_step(expected, found)) {
		step->is_in_step = true;
		step->keeps_returning = step->has_been_in_step;
		step->has_been_in_step = true;
	} else {
		step->has_passed |= expected >= COMPARED_TICKS;
	}
	if (is_full) {
		step->cpu_ns += (cpu_ns - step->cpu_ns) / 2;
		step->tick_clock_ns += (clock_ns - step->tick_clock_ns) / 2;
	}
}
