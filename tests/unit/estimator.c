/* The estimator, on schedules whose truth is known. */
#include "aggregate/marks.h"
#include "runtime/counters.h"
#include "schedule.h"

#define CPU TKP_METRIC_CPU
#define WALL TKP_METRIC_WALL
#define PARSE FUNCTION(0)
#define RENDER FUNCTION(1)
#define WAIT FUNCTION(2)

#define assert_near(found, expected, slack)                                                        \
	assert_in_range(found, tkp_sat_sub(expected, slack), (expected) + (slack))

static const enum method sampled[] = { SELF_TIMED, TIMER_TICKS, CAPTURES };

TEST(long_stays_that_a_thread_timed_get_exactly_their_cpu_time)
{
	struct stage *stage = stage_make(1);
	struct actor *actor = be_born(stage, 0, SELF_TIMED);

	stay(stage, actor, PARSE, 30 * TKP_MS, 17 * TKP_MS + 3);
	stay(stage, actor, WAIT, 100 * TKP_MS, 5 * TKP_US);
	close_window(stage, true);
	assert_int_equal(stage->found[PARSE][CPU], 17 * TKP_MS + 3);
	assert_int_equal(stage->found[WAIT][CPU], 5 * TKP_US);
	assert_int_equal(total_of(stage->found, CPU), stage->process_cpu_ns);
	assert_int_equal(stage->found[PARSE][WALL], 30 * TKP_MS);
	assert_int_equal(stage->found_count, 130);
	stage_free(stage);
}

TEST(work_that_keeps_step_with_the_period_has_its_true_shares)
{
	for (size_t at = 0; at < TKP_COUNT(sampled); at++) {
		struct stage *stage = stage_make(2);
		struct actor *actor = be_born(stage, 0, sampled[at]);

		for (int round = 1; round <= 40000; round++) {
			stay(stage, actor, PARSE, 200 * TKP_US, 200 * TKP_US);
			stay(stage, actor, RENDER, 100 * TKP_US, 100 * TKP_US);
			stay(stage, actor, WAIT, 700 * TKP_US, 0);
			if (round % 1000 == 0)
				close_window(stage, round == 40000);
		}
		assert_true(worst_error(stage, CPU) < 1.5 && worst_error(stage, WALL) < 1.5);
		assert_int_equal(stage->found[WAIT][CPU], 0);
		stage_free(stage);
	}
}

TEST(a_preempted_thread_has_more_wall_time_and_no_more_cpu_time)
{
	for (size_t at = 0; at < TKP_COUNT(sampled); at++) {
		struct stage *stage = stage_make(3);
		struct actor *alone = be_born(stage, 0, sampled[at]);
		struct actor *crowded = be_born(stage, 1, sampled[at]);

		for (int round = 0; round < 4000; round++) {
			stay(stage, alone, PARSE, 500 * TKP_US, 500 * TKP_US);
			stay(stage, crowded, RENDER, 500 * TKP_US, 125 * TKP_US);
		}
		close_window(stage, true);
		assert_near(stage->found[RENDER][CPU], 500 * TKP_MS, 2 * PERIOD_NS);
		assert_near(stage->found[RENDER][WALL], 2 * TKP_SECOND, 8 * PERIOD_NS);
		assert_near(stage->found[PARSE][CPU], 2 * TKP_SECOND, 2 * PERIOD_NS);
		stage_free(stage);
	}
}

TEST(threads_that_are_shorter_than_a_period_are_right_together)
{
	struct stage *stage = stage_make(4);

	for (int round = 1; round <= 20000; round++) {
		struct actor *actor = be_born(stage, 0, SELF_TIMED);

		stay(stage, actor, PARSE, 200 * TKP_US, 200 * TKP_US);
		stay(stage, actor, RENDER, 100 * TKP_US, 100 * TKP_US);
		end_life(stage, actor);
		if (round % 2000 == 0)
			close_window(stage, round == 20000);
	}
	assert_true(worst_error(stage, CPU) < 2);
	assert_near(total_of(stage->found, CPU), stage->process_cpu_ns, PERIOD_NS);
	assert_int_equal(stage->threads.held[TKP_HELD_BY_FLUSHER].count, 1);
	stage_free(stage);
}

TEST(threads_without_frames_keep_their_cpu_time_seen_or_not)
{
	struct stage *stage = stage_make(5);
	struct actor *seen = be_born(stage, 0, NO_FRAMES);
	struct actor *unseen = be_born(stage, 1, NO_FRAMES);

	stay(stage, seen, PARSE, 50 * TKP_MS, 20 * TKP_MS);
	stay(stage, unseen, PARSE, 50 * TKP_MS, 7 * TKP_MS);
	end_life(stage, unseen);
	close_window(stage, true);
	assert_int_equal(stage->found[TKP_MARKER_NO_FRAME][CPU], 27 * TKP_MS);
	assert_int_equal(stage->found_count, 0);
	stage_free(stage);
}

TEST(dropped_samples_are_counted_and_keep_their_time)
{
	for (size_t at = 0; at < TKP_COUNT(sampled); at++) {
		struct stage *stage = stage_make(6);
		struct actor *actor = be_born(stage, 0, sampled[at]);
		uint64_t losses = tkp_counter(TICKPROF_LOSS_BUFFER_FULL);

		stay(stage, actor, PARSE, 100 * TKP_MS, 100 * TKP_MS);
		actor->drops_samples = true;
		stay(stage, actor, RENDER, 60 * TKP_MS, 60 * TKP_MS);
		stay(stage, actor, WAIT, 40 * TKP_MS, 0);
		close_window(stage, true);
		assert_near(stage->found[TKP_MARKER_LOST][CPU], 60 * TKP_MS, PERIOD_NS);
		assert_near(stage->found[TKP_MARKER_LOST][WALL], 100 * TKP_MS, PERIOD_NS);
		assert_int_equal(stage->found_count, 100);
		/* Whoever drops a capture counts it. */
		assert_int_equal(tkp_counter(TICKPROF_LOSS_BUFFER_FULL) - losses,
				 sampled[at] == CAPTURES ? 40 : 100);
		stage_free(stage);
	}
}

TEST(a_thread_that_ends_while_a_window_closes_keeps_its_stacks)
{
	struct stage *stage = stage_make(6);
	struct actor *actor = be_born(stage, 0, SELF_TIMED);

	for (int round = 0; round < 200; round++)
		stay(stage, actor, PARSE, PERIOD_NS / 2, PERIOD_NS / 2);
	/* Its clock has gone, and its last mark comes in the next window. */
	actor->is_alive = false;
	close_window(stage, false);
	end_life(stage, actor);
	close_window(stage, true);
	assert_near(stage->found[PARSE][CPU], 100 * PERIOD_NS, PERIOD_NS);
	stage_free(stage);
}

TEST(a_mark_that_comes_twice_counts_once)
{
	struct stage *stage = stage_make(7);
	struct actor *actor = be_born(stage, 0, SELF_TIMED);

	stay(stage, actor, PARSE, 10 * TKP_MS, 10 * TKP_MS);
	assert_null(tkp_marks_add(&stage->estimator, &actor->mark));
	close_window(stage, true);
	assert_int_equal(total_of(stage->found, CPU), 10 * TKP_MS);
	assert_int_equal(total_of(stage->found, WALL), 10 * TKP_MS);
	stage_free(stage);
}

TEST(ticks_that_the_timer_missed_stay_in_the_total)
{
	struct stage *stage = stage_make(8);
	struct actor *actor = be_born(stage, 0, CAPTURES);

	stay(stage, actor, WAIT, 50 * TKP_MS, 0);
	actor->looks_to_miss = 10;
	stay(stage, actor, PARSE, 50 * TKP_MS, 50 * TKP_MS);
	close_window(stage, true);
	assert_near(total_of(stage->found, WALL), 100 * TKP_MS, TKP_US);
	assert_int_equal(stage->found[PARSE][CPU], 50 * TKP_MS);
	stage_free(stage);
}

TEST(cpu_time_that_captures_do_not_explain_is_marked_and_not_spread)
{
	struct stage *stage = stage_make(9);
	struct actor *actor = be_born(stage, 0, CAPTURES);

	stay(stage, actor, PARSE, 20 * TKP_MS, 20 * TKP_MS);
	actor->method = NO_FRAMES;
	stay(stage, actor, RENDER, 300 * TKP_MS, 300 * TKP_MS);
	close_window(stage, true);
	assert_int_equal(stage->found[PARSE][CPU], 20 * TKP_MS);
	assert_int_equal(stage->found[TKP_MARKER_UNSAMPLED][CPU], 300 * TKP_MS);
	stage_free(stage);
}

TEST(a_thread_whose_end_is_reported_after_its_clock_has_gone_counts_once)
{
	struct stage *stage = stage_make(10);
	struct actor *actor = be_born(stage, 0, CAPTURES);

	stay(stage, actor, PARSE, 40 * TKP_MS, 40 * TKP_MS);
	actor->is_alive = false;
	close_window(stage, false);
	close_window(stage, false);
	end_life(stage, actor);
	close_window(stage, true);
	assert_int_equal(stage->found[PARSE][CPU], 40 * TKP_MS);
	assert_int_equal(total_of(stage->found, CPU), 40 * TKP_MS);
	stage_free(stage);
}

static void act_at_random(struct stage *stage, size_t number, unsigned *ends)
{
	struct actor *actor = &stage->actors[number];
	uint64_t *seed = &stage->seed;
	uint64_t wall_ns = 1 + draw(seed, PERIOD_NS << draw(seed, 6));
	int function = FUNCTION((int)draw(seed, 4));

	if (!actor->is_alive)
		actor = be_born(stage, number, sampled[number % TKP_COUNT(sampled)]);
	actor->drops_samples = draw(seed, 20) == 0;
	actor->looks_to_miss = draw(seed, 20) ? 0 : (unsigned)draw(seed, 5);
	stay(stage, actor, function, wall_ns, draw(seed, 2) ? draw(seed, wall_ns) : 0);
	if (draw(seed, 60) == 0) {
		end_life(stage, actor);
		++*ends;
	}
}

TEST(weights_add_up_to_the_clocks_on_any_schedule)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct stage *stage = stage_make(seed);
		unsigned ends = ACTORS;
		uint64_t wall_ns;

		for (int step = 0; step < 2000; step++) {
			act_at_random(stage, draw(&stage->seed, ACTORS), &ends);
			if (draw(&stage->seed, 100) == 0)
				close_window(stage, false);
			assert_true(total_of(stage->found, CPU) <=
				    stage->process_cpu_ns + ends * PERIOD_NS);
		}
		close_window(stage, true);
		/* Each thread may leave a remainder at its end that is too small to report. */
		assert_in_range(total_of(stage->found, CPU),
				stage->process_cpu_ns - ends * 100 * TKP_US, stage->process_cpu_ns);
		wall_ns = stage->ticks_lived * PERIOD_NS;
		assert_near(total_of(stage->found, WALL), wall_ns, ends * PERIOD_NS);
		stage_free(stage);
	}
}
