#include "schedule.h"

#include <math.h>
#include <stdlib.h>

#include "aggregate/marks.h"

#define MEMORY (16 * TKP_MIB)

struct stage *stage_make(uint64_t seed)
{
	struct stage *stage = calloc(1, sizeof *stage);

	tkp_thread_table_init(&stage->threads, MEMORY / TKP_KIB);
	assert_true(tkp_estimator_init(&stage->estimator, &stage->threads, MEMORY));
	assert_true(tkp_estimator_open(&stage->estimator));
	stage->seed = tkp_mix(seed);
	stage->now_ns = TKP_SECOND;
	stage->estimator.schedule = (struct tkp_schedule){ stage->now_ns, PERIOD_NS, stage->seed };
	stage->estimator.cpu_period_ns = PERIOD_NS;
	stage->estimator.timer_period_ns = PERIOD_NS;
	stage->estimator.knows_all_threads = true;
	stage->estimator.uncovered_marker = TKP_MARKER_NO_FRAME;
	return stage;
}

void stage_free(struct stage *stage)
{
	tkp_estimator_free(&stage->estimator);
	tkp_thread_table_free(&stage->threads);
	free(stage);
}

static void make_room(struct stage *stage)
{
	assert_true(tkp_estimator_reserve(&stage->estimator));
}

static struct tkp_thread *row_of(struct stage *stage, const struct actor *actor, uint64_t time_ns)
{
	make_room(stage);
	return tkp_states_thread(&stage->estimator, actor->mark.tid, time_ns,
				 tkp_ticks_due(&stage->estimator.schedule, actor->mark.born_ns));
}

static uint32_t stack_of(struct stage *stage, const struct actor *actor, int function)
{
	if (actor->drops_samples)
		return tkp_marker_stack(TKP_MARKER_LOST);
	return tkp_stack_table_child(&stage->estimator.tables, 0, (tickprof_method_id)function, 0);
}

struct actor *be_born(struct stage *stage, size_t number, enum method method)
{
	static pid_t last_tid;
	struct actor *actor = &stage->actors[number];
	uint64_t born_ns = tkp_max(stage->now_ns, actor->mark.time_ns);

	*actor = (struct actor){
		.method = method,
		.mark = { .tid = ++last_tid, .time_ns = born_ns, .born_ns = born_ns },
		.is_alive = true,
		.seen_in = -1,
	};
	if (method == CAPTURES)
		tkp_states_cover(&stage->estimator, row_of(stage, actor, born_ns),
				 TKP_COVERED_BY_TIMER, TKP_PAST_STARTING, born_ns, 0);
	return actor;
}

static void add_mark(struct stage *stage, struct actor *actor, int function)
{
	struct tkp_sample *sample;

	make_room(stage);
	if (actor->drops_samples) {
		tkp_marks_add_lost(&stage->estimator, &actor->mark);
		return;
	}
	sample = tkp_marks_add(&stage->estimator, &actor->mark);
	if (sample)
		sample->stack = stack_of(stage, actor, function);
}

static void look_at(struct stage *stage, struct actor *actor, int blocked_in, uint64_t tick)
{
	struct tkp_thread *thread = row_of(stage, actor, actor->mark.time_ns);

	if (actor->looks_to_miss > 0) {
		actor->looks_to_miss--;
	} else if (actor->seen_in != blocked_in) {
		actor->seen_in = blocked_in;
		tkp_states_change(
			&stage->estimator, thread, tick,
			(struct tkp_location){ blocked_in ? stack_of(stage, actor, blocked_in) : 0,
					       0, 0 });
	}
}

/* Captures fall on the thread's CPU clock as ticks do on the wall clock. */
static void capture(struct stage *stage, struct actor *actor, int function)
{
	const struct tkp_mark *mark = &actor->mark;
	struct tkp_schedule on_cpu = { 0, PERIOD_NS, tkp_mix((uint64_t)mark->tid) };

	for (uint64_t due = tkp_ticks_due(&on_cpu, mark->since_cpu_ns);
	     !actor->drops_captures && due < tkp_ticks_due(&on_cpu, mark->cpu_ns); due++) {
		struct tkp_thread *thread = row_of(stage, actor, mark->time_ns);

		tkp_states_add_capture(
			&stage->estimator, thread, mark->time_ns,
			(struct tkp_location){ stack_of(stage, actor, function), 0, 0 }, PERIOD_NS);
	}
	tkp_states_read_clock(&stage->estimator, row_of(stage, actor, mark->time_ns), mark->cpu_ns);
}

void stay(struct stage *stage, struct actor *actor, int function, uint64_t wall_ns, uint64_t cpu_ns)
{
	const struct tkp_schedule *schedule = &stage->estimator.schedule;
	struct tkp_mark *mark = &actor->mark;
	uint64_t first = tkp_ticks_due(schedule, mark->time_ns);
	uint64_t due = tkp_ticks_due(schedule, mark->time_ns + wall_ns);

	mark->since_ns = mark->time_ns;
	mark->since_cpu_ns = mark->cpu_ns;
	mark->time_ns += wall_ns;
	mark->cpu_ns += cpu_ns;
	mark->hits_before = mark->hits;
	mark->kind = actor->method == SELF_TIMED ? TKP_TIMED_BY_OWNER : TKP_TIMED_BY_TIMER;
	stage->process_cpu_ns += cpu_ns;
	stage->truth[function][TKP_METRIC_CPU] += cpu_ns;
	stage->truth[function][TKP_METRIC_WALL] += wall_ns;
	if (actor->method == NO_FRAMES)
		return;
	stage->ticks_lived += due - first;
	for (uint64_t tick = first; tick < due; tick++) {
		if (actor->method == TIMER_TICKS)
			mark->hits += draw(&stage->seed, wall_ns) < cpu_ns;
		else if (actor->method == CAPTURES)
			look_at(stage, actor, cpu_ns ? 0 : function, tick);
	}
	if (actor->method == CAPTURES)
		capture(stage, actor, function);
	else if (due > first)
		add_mark(stage, actor, function);
}

void end_life(struct stage *stage, struct actor *actor)
{
	struct tkp_estimator *estimator = &stage->estimator;

	actor->is_alive = false;
	make_room(stage);
	if (actor->method == CAPTURES) {
		struct tkp_thread *thread = row_of(stage, actor, actor->mark.time_ns);

		tkp_states_end(estimator, thread,
			       tkp_ticks_due(&estimator->schedule, actor->mark.time_ns),
			       actor->mark.cpu_ns);
	} else if (actor->method != NO_FRAMES) {
		tkp_marks_end(estimator, &actor->mark);
	}
}

static uint64_t clock_of(const struct stage *stage, pid_t tid)
{
	for (const struct actor *actor = stage->actors; actor < stage->actors + ACTORS; actor++) {
		if (actor->is_alive && actor->mark.tid == tid)
			return actor->mark.cpu_ns;
	}
	return TKP_CLOCK_GONE;
}

static void take_samples(struct stage *stage)
{
	const struct tkp_estimator *estimator = &stage->estimator;

	for (uint32_t at = 0; at < estimator->count; at++) {
		const struct tkp_sample *sample = &estimator->samples[at];

		assert_true(at == 0 || sample[-1].time_ns <= sample->time_ns);
		assert_int_not_equal(sample->stack, 0);
		stage->found_count += sample->count;
		for (enum tkp_metric metric = 0; metric < TKP_TIME_METRICS; metric++) {
			assert_true(sample->values[metric] <= INT64_MAX);
			stage->found[estimator->tables.nodes[sample->stack].method][metric] +=
				sample->values[metric];
		}
	}
}

void close_window(struct stage *stage, bool is_last)
{
	struct tkp_estimator *estimator = &stage->estimator;

	for (struct actor *actor = stage->actors; actor < stage->actors + ACTORS; actor++) {
		stage->now_ns = tkp_max(stage->now_ns, actor->mark.time_ns);
		if (actor->is_alive && actor->method == CAPTURES)
			tkp_states_extend(estimator, row_of(stage, actor, actor->mark.time_ns),
					  tkp_ticks_due(&estimator->schedule, actor->mark.time_ns));
		else if (actor->is_alive && !tkp_estimator_find_thread(estimator, actor->mark.tid))
			tkp_estimator_add_thread(estimator, actor->mark.tid);
	}
	TKP_EACH_THREAD (thread, &stage->threads, TKP_HELD_BY_FLUSHER) {
		if (thread != estimator->others)
			tkp_estimator_read_clock(estimator, thread, clock_of(stage, thread->tid));
	}
	tkp_estimator_close_window(
		estimator, &(struct tkp_window_end){ .time_ns = stage->now_ns,
						     .process_cpu_ns = stage->process_cpu_ns,
						     .is_last = is_last });
	take_samples(stage);
	assert_false(tkp_estimator_next_window(estimator));
}

uint64_t total_of(const uint64_t times[FUNCTIONS][TKP_TIME_METRICS], enum tkp_metric metric)
{
	uint64_t total = 0;

	for (size_t function = 0; function < FUNCTIONS; function++)
		total += times[function][metric];
	return total;
}

double worst_error(const struct stage *stage, enum tkp_metric metric)
{
	double truth = (double)total_of(stage->truth, metric);
	double found = (double)total_of(stage->found, metric);
	double worst = 0;

	for (size_t function = 0; function < FUNCTIONS; function++)
		worst = fmax(worst, fabs((double)stage->truth[function][metric] / truth -
					 (double)stage->found[function][metric] / found));
	return 100 * worst;
}
