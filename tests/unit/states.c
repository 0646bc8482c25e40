/* The estimator's rules for threads that are seen from outside: fair draws, the pool of brief
 * threads, and stacks that come late. */
#include "aggregate/brief_process.h"
#include "aggregate/remainder.h"
#include "runtime/counters.h"
#include "schedule.h"

#define CPU TKP_METRIC_CPU
#define WALL TKP_METRIC_WALL
#define PARSE FUNCTION(0)
#define RENDER FUNCTION(1)
#define STORE FUNCTION(2)
#define WAIT FUNCTION(3)

static bool is_fair(struct tkp_thread_times times, uint32_t captures, uint64_t periods)
{
	static const struct tkp_estimator estimator = { .cpu_period_ns = PERIOD_NS,
							.timer_period_ns = PERIOD_NS };

	times.cpu_weight = captures * TKP_WEIGHT_OF_PERIOD;
	return tkp_had_fair_chance(&estimator, &times, periods * PERIOD_NS);
}

static const struct tkp_thread_times on_timer = { .coverage = TKP_COVERED_BY_TIMER };

TEST(a_draw_may_fall_further_short_while_the_work_drifts_through_the_tick)
{
	struct tkp_thread_times times = on_timer;

	times.cpu_ns = 10 * TKP_SECOND;
	times.drifted_at_cpu_ns = 9 * TKP_SECOND;
	assert_true(is_fair(times, 3000, 4000));
	times.drifted_at_cpu_ns = TKP_SECOND;
	assert_false(is_fair(times, 3000, 4000));
}

TEST(a_draw_is_fair_down_to_a_twentieth_and_three_and_a_half_deviations_short)
{
	assert_true(is_fair(on_timer, 400 - 20 - 70, 400));
	assert_false(is_fair(on_timer, 400 - 20 - 70 - 1, 400));
	assert_true(is_fair(on_timer, 0, 13));
	assert_false(is_fair(on_timer, 0, 14));
	assert_true(is_fair(on_timer, 800, 400));
	/* The square of an hour in nanoseconds needs more than 64 bits. */
	assert_true(is_fair(on_timer, 3420000, 3600000));
	assert_false(is_fair(on_timer, 3400000, 3600000));
}

TEST(a_draw_is_judged_with_those_of_earlier_windows)
{
	struct tkp_thread_times times = on_timer;

	times.divided_cpu_ns = 390 * PERIOD_NS;
	times.divided_worth_ns = 300 * PERIOD_NS;
	assert_true(is_fair(times, 10, 10));
	assert_false(is_fair(times, 9, 10));
}

/* Ticks that drift through periodic work find its end in one window, and its bulk in the next. */
TEST(a_capture_is_worth_no_more_for_having_little_company_in_its_window)
{
	struct stage *stage = stage_make(1);
	struct actor *actor = be_born(stage, 0, CAPTURES);
	struct tkp_estimator *estimator = &stage->estimator;

	actor->drops_captures = true;
	for (int window = 1; window <= 200; window++) {
		int function = window % 2 ? RENDER : PARSE;
		struct tkp_location location = {
			.stack = tkp_stack_table_child(&estimator->tables, 0, (uint32_t)function, 0)
		};

		stay(stage, actor, PARSE, 8 * PERIOD_NS, 8 * PERIOD_NS);
		stay(stage, actor, RENDER, 2 * PERIOD_NS, 2 * PERIOD_NS);
		for (int at = 0; at < (function == RENDER ? 4 : 16); at++) {
			assert_true(tkp_estimator_reserve(estimator));
			tkp_states_add_capture(
				estimator, tkp_estimator_find_thread(estimator, actor->mark.tid),
				actor->mark.time_ns, location, PERIOD_NS);
		}
		close_window(stage, window == 200);
	}
	assert_true(worst_error(stage, CPU) < 2 && worst_error(stage, WALL) < 2);
	assert_in_range(total_of(stage->found, CPU), stage->process_cpu_ns - TKP_US,
			stage->process_cpu_ns);
	stage_free(stage);
}

TEST(only_a_timer_draws_by_chance)
{
	static const enum tkp_coverage others[] = { TKP_COVERED_BY_LOOKS, TKP_COVERED_BY_TASK_CLOCK,
						    TKP_COVERED_BY_USER_TASK_CLOCK };

	for (size_t at = 0; at < TKP_COUNT(others); at++)
		assert_false(is_fair((struct tkp_thread_times){ .coverage = others[at] }, 9, 10));
}

TEST(chance_alone_almost_never_makes_a_draw_unfair)
{
	uint64_t seed = tkp_mix(1);
	unsigned unfair = 0;

	for (int trial = 0; trial < 3000; trial++) {
		uint64_t periods = 1 + draw(&seed, 100);
		uint32_t captures = 0;

		for (uint64_t tick = 0; tick < 10 * periods; tick++)
			captures += draw(&seed, 10) == 0;
		unfair += !is_fair(on_timer, captures, periods);
	}
	assert_in_range(unfair, 0, 1);
}

static void run_without_captures(struct stage *stage, struct actor *actor, uint64_t ns)
{
	actor->method = NO_FRAMES;
	stay(stage, actor, PARSE, ns, ns);
	actor->method = CAPTURES;
}

TEST(a_fair_draw_takes_all_of_the_cpu_time)
{
	struct stage *stage = stage_make(1);
	struct actor *actor = be_born(stage, 0, CAPTURES);

	stay(stage, actor, PARSE, 80 * TKP_MS, 80 * TKP_MS);
	run_without_captures(stage, actor, 20 * TKP_MS);
	close_window(stage, true);
	assert_int_equal(stage->found[PARSE][CPU], 100 * TKP_MS);
	stage_free(stage);
}

static void live_in(struct stage *stage, int function, uint64_t ns)
{
	struct actor *actor = be_born(stage, 0, CAPTURES);

	stay(stage, actor, function, ns, ns);
	end_life(stage, actor);
}

/* The few that draw a capture are mostly the longer ones, and must stand for all. */
TEST(brief_threads_are_estimated_together_and_a_long_one_alone)
{
	struct stage *stage = stage_make(2);

	for (int round = 1; round <= 20000; round++) {
		live_in(stage, PARSE, 100 * TKP_US);
		live_in(stage, RENDER, 900 * TKP_US);
		if (round % 500 != 0)
			continue;
		live_in(stage, STORE, 10 * TKP_MS);
		close_window(stage, round == 20000);
	}
	assert_true(worst_error(stage, CPU) < 1);
	assert_int_equal(stage->found[STORE][CPU], stage->truth[STORE][CPU]);
	assert_in_range(stage->found[PARSE][CPU] + stage->found[RENDER][CPU],
			20 * TKP_SECOND - TKP_US, 20 * TKP_SECOND);
	stage_free(stage);
}

TEST(what_a_brief_process_takes_from_a_capture_stays_with_its_thread)
{
	struct stage *stage = stage_make(4);
	struct tkp_estimator *estimator = &stage->estimator;
	uint64_t wall_ns[2] = { 0 };
	struct tkp_thread *threads[2];

	estimator->timer_period_ns = estimator->cpu_period_ns = PERIOD_NS;
	for (int at = 0; at < 2; at++) {
		struct tkp_sample *sample;

		threads[at] = tkp_estimator_add_thread(estimator, 1 + at);
		tkp_times_of(estimator, threads[at])->is_pooled = true;
		assert_true(tkp_estimator_reserve(estimator));
		sample = tkp_estimator_add_sample(estimator, threads[at], 0);
		sample->count = 1;
		sample->cpu_weight = TKP_WEIGHT_OF_PERIOD;
		sample->values[WALL] = (uint64_t)(10 + at) * PERIOD_NS;
	}
	tkp_brief_process_cap_samples(estimator, &(struct tkp_window_end){ .is_last = true });
	assert_int_equal(estimator->samples[0].values[WALL], PERIOD_NS);
	for (uint32_t at = 0; at < estimator->count; at++)
		wall_ns[estimator->samples[at].thread == threads[1]->index] +=
			estimator->samples[at].values[WALL];
	assert_int_equal(wall_ns[0], 10 * PERIOD_NS);
	assert_int_equal(wall_ns[1], 11 * PERIOD_NS);
	stage_free(stage);
}

TEST(brief_threads_without_any_capture_are_too_brief_until_that_is_no_chance)
{
	for (uint64_t threads = 10; threads <= 20; threads += 10) {
		struct stage *stage = stage_make(3);
		enum tkp_marker marker =
			threads == 10 ? TKP_MARKER_TOO_BRIEF : TKP_MARKER_UNSAMPLED;

		for (uint64_t at = 0; at < threads; at++) {
			struct actor *actor = be_born(stage, 0, CAPTURES);

			run_without_captures(stage, actor, PERIOD_NS);
			end_life(stage, actor);
		}
		close_window(stage, true);
		assert_int_equal(stage->found[marker][CPU], threads * PERIOD_NS);
		stage_free(stage);
	}
}

/* For 30 ticks, and past the end of a window. */
static struct actor *block_without_a_stack(struct stage *stage)
{
	struct actor *actor = be_born(stage, 0, CAPTURES);
	struct tkp_estimator *estimator = &stage->estimator;

	stay(stage, actor, RENDER, 10 * TKP_MS, 10 * TKP_MS);
	tkp_states_await_stack(estimator, tkp_estimator_find_thread(estimator, actor->mark.tid),
			       10);
	actor->seen_in = -1;
	actor->looks_to_miss = 30;
	stay(stage, actor, WAIT, 30 * TKP_MS, 0);
	close_window(stage, false);
	assert_int_equal(total_of(stage->found, WALL), 10 * TKP_MS);
	return actor;
}

TEST(a_stack_that_comes_late_stands_for_the_whole_wait)
{
	struct stage *stage = stage_make(4);
	uint64_t losses = tkp_counter(TICKPROF_LOSS_BUFFER_FULL);

	stay(stage, block_without_a_stack(stage), WAIT, 20 * TKP_MS, 0);
	close_window(stage, true);
	assert_int_equal(stage->found[WAIT][WALL], 50 * TKP_MS);
	assert_int_equal(total_of(stage->found, WALL), 60 * TKP_MS);
	assert_int_equal(tkp_counter(TICKPROF_LOSS_BUFFER_FULL), losses);
	stage_free(stage);
}

TEST(a_wait_that_ends_before_its_stack_comes_is_lost_and_counted)
{
	for (int ends_thread = 0; ends_thread < 2; ends_thread++) {
		struct stage *stage = stage_make(5);
		uint64_t losses = tkp_counter(TICKPROF_LOSS_BUFFER_FULL);
		struct actor *actor = block_without_a_stack(stage);

		if (ends_thread)
			end_life(stage, actor);
		else
			stay(stage, actor, PARSE, 20 * TKP_MS, 20 * TKP_MS);
		close_window(stage, true);
		assert_int_equal(stage->found[TKP_MARKER_LOST][WALL], 30 * TKP_MS);
		assert_int_equal(stage->found[WAIT][WALL], 0);
		assert_int_equal(tkp_counter(TICKPROF_LOSS_BUFFER_FULL) - losses, 30);
		stage_free(stage);
	}
}

TEST(under_a_stride_the_waits_before_a_first_look_are_unknown)
{
	struct stage *stage = stage_make(1);
	struct tkp_estimator *estimator = &stage->estimator;
	struct tkp_thread *thread = tkp_states_thread(estimator, 7, 0, 0);

	estimator->strides[TKP_RATE_TICKS] = 64;
	tkp_states_read_clock(estimator, thread, 10 * PERIOD_NS);
	tkp_states_change(estimator, thread, 100, (struct tkp_location){ 0 });
	tkp_states_change(estimator, thread, 164, (struct tkp_location){ 0 });
	assert_int_equal(estimator->count, 1);
	assert_int_equal(estimator->samples[0].stack, tkp_marker_stack(TKP_MARKER_UNSAMPLED));
	assert_int_equal(estimator->samples[0].values[WALL], 90 * PERIOD_NS);
	assert_int_equal(tkp_times_of(estimator, thread)->pending_wall_ns, 74 * PERIOD_NS);
	stage_free(stage);
}

TEST(the_ticks_before_a_late_first_round_are_unknown_unless_the_thread_has_reported_its_birth)
{
	struct stage *stage = stage_make(1);
	struct tkp_estimator *estimator = &stage->estimator;

	tkp_states_thread(estimator, 7, 0, 0);
	tkp_states_find_late(estimator, 7, 0, 3);
	tkp_states_find_late(estimator, 8, 0, 3);
	assert_int_equal(estimator->count, 1);
	assert_int_equal(estimator->samples[0].stack, tkp_marker_stack(TKP_MARKER_UNSAMPLED));
	assert_int_equal(estimator->samples[0].values[WALL], 3 * PERIOD_NS);
	assert_int_equal(tkp_times_of(estimator, tkp_estimator_find_thread(estimator, 8))->ticks,
			 3);
	stage_free(stage);
}
