/* The time of waking goes to the wait, on schedules whose truth is known. */
#include "aggregate/wakeups.h"
#include "schedule.h"

#define CPU TKP_METRIC_CPU
#define WALL TKP_METRIC_WALL
#define PARSE FUNCTION(0)
#define WAIT FUNCTION(1)
#define WORK_NS (900 * TKP_US)
#define ROUNDS_A_WINDOW 1000
#define WINDOWS 10

/* What each round has beside its work and its sleep. */
struct round {
	uint64_t hidden_cpu_ns;
	uint64_t queued_ns;
	uint64_t wakeups;
	uint64_t preemptions;
	bool is_on_task_clock;
	bool has_losses;
};

/* Looks find the thread running while it wakes, and no capture falls there. */
static void wake(struct stage *stage, struct actor *actor, struct round round)
{
	actor->drops_captures = true;
	stay(stage, actor, WAIT, round.hidden_cpu_ns + round.queued_ns, round.hidden_cpu_ns + 1);
	actor->drops_captures = false;
}

static struct stage *play(struct round round)
{
	struct stage *stage = stage_make(1);
	struct actor *actor = be_born(stage, 0, CAPTURES);
	struct tkp_run_counts counts = { 0 };

	stage->estimator.kernel_tick_ns = PERIOD_NS;
	if (round.is_on_task_clock)
		tkp_times_of(&stage->estimator,
			     tkp_estimator_find_thread(&stage->estimator, actor->mark.tid))
			->coverage = TKP_COVERED_BY_TASK_CLOCK;
	stage->estimator.is_window_partial = round.has_losses;
	for (int window = 1; window <= WINDOWS; window++) {
		for (int at = 0; at < ROUNDS_A_WINDOW; at++) {
			stay(stage, actor, WAIT, 2 * TKP_MS, 0);
			wake(stage, actor, round);
			stay(stage, actor, PARSE, WORK_NS, WORK_NS);
		}
		counts.cpu_ns = actor->mark.cpu_ns;
		counts.ticked_ns += ROUNDS_A_WINDOW * WORK_NS;
		counts.wakeups += ROUNDS_A_WINDOW * round.wakeups;
		counts.preemptions += ROUNDS_A_WINDOW * round.preemptions;
		tkp_wakeups_read(&stage->estimator,
				 tkp_estimator_find_thread(&stage->estimator, actor->mark.tid),
				 counts);
		close_window(stage, window == WINDOWS);
	}
	assert_in_range(total_of(stage->found, CPU), stage->process_cpu_ns - PERIOD_NS,
			stage->process_cpu_ns);
	return stage;
}

TEST(cpu_time_that_no_tick_finds_goes_to_the_wait)
{
	struct stage *stage = play((struct round){ .hidden_cpu_ns = 90 * TKP_US, .wakeups = 3 });

	assert_true(worst_error(stage, CPU) < 0.5 && worst_error(stage, WALL) < 1);
	stage_free(stage);
}

TEST(unless_there_is_more_of_it_than_wakeups_can_explain)
{
	struct stage *stage = play((struct round){ .hidden_cpu_ns = 500 * TKP_US, .wakeups = 1 });

	assert_in_range(stage->found[WAIT][CPU], 0, PERIOD_NS);
	assert_true(stage->found[TKP_MARKER_UNSAMPLED][CPU] > stage->process_cpu_ns / 4);
	stage_free(stage);
}

TEST(so_does_what_the_task_clock_misses_if_no_sample_was_lost)
{
	struct round round = { .hidden_cpu_ns = 90 * TKP_US,
			       .wakeups = 3,
			       .is_on_task_clock = true };
	struct stage *stage = play(round);

	assert_true(worst_error(stage, CPU) < 0.5);
	stage_free(stage);
	round.has_losses = true;
	stage = play(round);
	assert_in_range(stage->found[WAIT][CPU], 0, PERIOD_NS);
	stage_free(stage);
}

TEST(waiting_for_a_cpu_goes_to_the_wait_if_the_thread_is_never_preempted)
{
	struct stage *stage = play((struct round){ .queued_ns = TKP_MS, .wakeups = 1 });

	assert_true(worst_error(stage, CPU) < 0.1 && worst_error(stage, WALL) < 1);
	stage_free(stage);
}

TEST(and_to_the_captures_if_it_is_nearly_always_preempted)
{
	struct stage *stage =
		play((struct round){ .queued_ns = TKP_MS, .wakeups = 1, .preemptions = 50 });

	assert_true(stage->found[PARSE][WALL] > 2 * stage->truth[PARSE][WALL]);
	stage_free(stage);
}

TEST(looks_that_find_it_running_too_often_and_too_seldom_by_turns_move_no_time)
{
	struct stage *stage = stage_make(1);
	struct actor *actor = be_born(stage, 0, CAPTURES);

	for (uint64_t window = 1; window <= WINDOWS; window++) {
		for (int at = 0; at < ROUNDS_A_WINDOW; at++) {
			stay(stage, actor, WAIT, 2 * TKP_MS, 0);
			stay(stage, actor, PARSE, (window % 2 ? 1 : 3) * TKP_MS, 2 * TKP_MS);
		}
		tkp_wakeups_read(&stage->estimator,
				 tkp_estimator_find_thread(&stage->estimator, actor->mark.tid),
				 (struct tkp_run_counts){ .wakeups = window });
		close_window(stage, window == WINDOWS);
	}
	assert_true(worst_error(stage, WALL) < 1);
	stage_free(stage);
}

TEST(a_quiet_window_takes_nothing_from_the_one_before)
{
	struct stage *stage = stage_make(1);
	struct actor *actor = be_born(stage, 0, CAPTURES);

	for (uint64_t window = 1; window <= WINDOWS; window++) {
		for (int at = 0; at < (window % 2 ? ROUNDS_A_WINDOW : 3); at++) {
			stay(stage, actor, WAIT, 2 * TKP_MS, 0);
			stay(stage, actor, PARSE, window % 2 ? 4 * TKP_MS : TKP_MS, TKP_MS);
		}
		tkp_wakeups_read(&stage->estimator,
				 tkp_estimator_find_thread(&stage->estimator, actor->mark.tid),
				 (struct tkp_run_counts){ .wakeups = window });
		close_window(stage, window == WINDOWS);
		assert_in_range(stage->found[PARSE][WALL], 0, stage->truth[PARSE][WALL]);
		assert_in_range(stage->found[WAIT][CPU], 0, (window + 1) / 2 * ROUNDS_A_WINDOW);
	}
	stage_free(stage);
}
