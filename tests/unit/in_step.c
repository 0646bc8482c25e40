#include "source/native/in_step.h"

#include "source/native/cpu_timer.h"
#include "unit.h"

static uint64_t tick_clock_ns;
static uint64_t cpu_ns;
static int drifts;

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
	drifts += tkp_in_step_update(step, &target, 1, cpu_ns);
	return step->is_in_step;
}

static struct tkp_in_step new_thread(void)
{
	cpu_ns = tick_clock_ns = 0;
	drifts = 0;
	return (struct tkp_in_step){ 0 };
}

TEST(work_that_ticks_never_or_always_meet_is_in_step)
{
	struct tkp_in_step step = new_thread();

	assert_false(is_in_step_after(&step, 5, 0));
	assert_true(is_in_step_after(&step, 1, 0));
	assert_false(is_in_step_after(&step, 30, 33));
	assert_false(is_in_step_after(&step, 100, 110));
	assert_true(is_in_step_after(&step, 100, 400));
}

TEST(work_that_ticks_miss_and_meet_by_turns_drifts_and_is_not_in_step)
{
	for (uint64_t missed = 6; missed <= 24; missed += 6) {
		struct tkp_in_step step = new_thread();

		for (uint64_t tick = 0; tick < 4000; tick++) {
			bool is_met = tick % (missed + missed * 2 / 3) >= missed;

			assert_true(!is_in_step_after(&step, 1, is_met ? 2 : 0) || tick < 100);
		}
		assert_in_range(drifts, 30, 40);
	}
}

TEST(work_of_which_a_part_is_always_missed_does_not_drift)
{
	struct tkp_in_step step = new_thread();

	for (int tick = 0; tick < 4000; tick++)
		is_in_step_after(&step, 1, tick % 50 >= 18);
	assert_false(step.is_in_step);
	assert_int_equal(drifts, 0);
}

/* Ticks find four fifths of it, as they do of a thread that wakes often. */
TEST(work_that_ticks_meet_by_chance_hardly_ever_drifts)
{
	struct tkp_in_step step = new_thread();
	uint64_t random = 0;

	for (int tick = 0; tick < 200000; tick++) {
		uint64_t found = 0;

		for (int burst = 0; burst < 40; burst++)
			found += tkp_mix(++random) % 50 == 0;
		is_in_step_after(&step, 1, found);
	}
	assert_in_range(drifts, 0, 4);
}

TEST(work_that_falls_into_step_after_a_long_time_is_soon_noticed_and_so_is_its_end)
{
	struct tkp_in_step step = new_thread();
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
