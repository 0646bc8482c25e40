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
	assert_false(is_in_step_after(&step, 30, 33));
	assert_false(is_in_step_after(&step, 100, 110));
	assert_false(step.keeps_returning);
	assert_true(is_in_step_after(&step, 100, 400));
	assert_true(step.keeps_returning);
}

/* Like 2 ms of work in every 52.05: ticks miss 40 bursts in a row, and then meet 40. */
TEST(work_that_drifts_through_the_tick_is_not_in_step_once_it_has_gone_round)
{
	struct tkp_in_step step = { .cpu_ns = cpu_ns, .tick_clock_ns = tick_clock_ns };
	int in_step = 0;

	for (uint64_t tick = 0; tick < 4000; tick++)
		in_step += is_in_step_after(&step, 1, tick / 20 % 2 * 2);
	assert_in_range(in_step, 1, 40);
}

TEST(work_that_falls_into_step_after_a_long_time_is_soon_noticed_and_so_is_its_end)
{
	struct tkp_in_step step = { .cpu_ns = cpu_ns, .tick_clock_ns = tick_clock_ns };
	int ticks;

	for (ticks = 0; ticks < 10000; ticks++)
		assert_false(is_in_step_after(&step, 1, 1));
	for (ticks = 0; ticks < 1000 && !is_in_step_after(&step, 1, 0); ticks++)
		continue;
	assert_in_range(ticks, 1, 100);
	for (ticks = 0; ticks < 10000; ticks++)
		assert_true(is_in_step_after(&step, 1, 0));
	for (ticks = 0; ticks < 1000 && is_in_step_after(&step, 1, 1); ticks++)
		continue;
	assert_in_range(ticks, 1, 100);
}
