#include "source/native/in_step.h"

#include "source/native/cpu_timer.h"
#include "unit.h"

static uint64_t tick_clock_ns;
static uint64_t cpu_ns;

static bool read_tick_clock(const struct tkp_target *target, pid_t tid, uint64_t *ns)
{
	(void)target;
	(void)tid;
	*ns = tick_clock_ns;
	return true;
}

/* The thread runs for so many ticks' worth of time, and so many ticks find it. */
static bool is_in_step_after(struct tkp_in_step *step, uint64_t ran, uint64_t found)
{
	static const struct tkp_target target = { .thread_tick_ns = read_tick_clock };

	cpu_ns += ran * tkp_kernel_tick_ns();
	tick_clock_ns += found * tkp_kernel_tick_ns();
	tkp_in_step_update(step, &target, 1, cpu_ns, found > 0);
	return step->is_in_step;
}

TEST(work_that_ticks_never_or_always_meet_is_in_step_and_a_second_time_is_remembered)
{
	struct tkp_in_step step = { 0 };

	assert_false(is_in_step_after(&step, 5, 0));
	assert_true(is_in_step_after(&step, 1, 0));
	assert_false(is_in_step_after(&step, 30, 27));
	assert_false(is_in_step_after(&step, 100, 110));
	assert_false(step.keeps_returning);
	assert_true(is_in_step_after(&step, 100, 400));
	assert_true(step.keeps_returning);
}
