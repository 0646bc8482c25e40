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
/* A gap is at least so many ticks' worth of CPU time that no tick finds. */
#define GAP_TICKS 4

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

/* Much of the time lies in gaps, and the rest draws more than its share of ticks. So it is the same
 * work that is missed and met. If only a part of the work kept step, the rest would draw its share.
 */
static bool shows_drift(uint64_t expected, uint64_t found, uint64_t in_gaps)
{
	return 3 * in_gaps >= expected && 4 * found >= 5 * tkp_sat_sub(expected, in_gaps);
}

/* A gap counts from when it is long enough, and then whole. */
static void count_gaps(struct tkp_in_step *step, struct tkp_thread_clocks now, uint64_t gap_min_ns)
{
	uint64_t counted_ns = step->gap_ns >= gap_min_ns ? step->gap_ns : 0;

	step->gap_ns = now.ticked_ns == step->last.ticked_ns
			       ? step->gap_ns + now.cpu_ns - step->last.cpu_ns
			       : 0;
	if (step->gap_ns >= gap_min_ns)
		step->gaps_ns += step->gap_ns - counted_ns;
	step->last = now;
}

static void forget_half(struct tkp_in_step *step)
{
	step->first.cpu_ns += (step->last.cpu_ns - step->first.cpu_ns) / 2;
	step->first.ticked_ns += (step->last.ticked_ns - step->first.ticked_ns) / 2;
	step->gaps_ns /= 2;
}

bool tkp_in_step_update(struct tkp_in_step *step, const struct tkp_target *target, pid_t tid,
			uint64_t cpu_ns)
{
	uint64_t tick_ns = tkp_kernel_tick_ns();
	uint64_t expected = (cpu_ns - step->first.cpu_ns) / tick_ns;
	struct tkp_thread_clocks now = { .cpu_ns = cpu_ns };
	uint64_t found;
	bool drifts;

	if (cpu_ns - step->last.cpu_ns < tick_ns ||
	    !target->thread_tick_ns(target, tid, &now.ticked_ns))
		return false;
	count_gaps(step, now, GAP_TICKS * tick_ns);
	found = (now.ticked_ns - step->first.ticked_ns + tick_ns / 2) / tick_ns;
	step->is_in_step = step->is_in_step ? !falls_out_of_step(expected, found)
					    : falls_into_step(expected, found);
	if (expected / 2 < (step->is_in_step ? COMPARED_TICKS_IN_STEP : COMPARED_TICKS))
		return false;
	drifts = !step->is_in_step && shows_drift(expected, found, step->gaps_ns / tick_ns);
	forget_half(step);
	return drifts;
}
