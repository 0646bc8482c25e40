#include "aggregate/marks.h"

#include "runtime/counters.h"

/* A thread's CPU time before its first frame gets a sample of its own only from this length on. */
#define START_UP_MIN_NS (200 * TKP_US)
/* A thread that uses less CPU time in its life is pooled. */
#define POOLED_BELOW_PERIODS 2
/* A stay of this length is sure to hold a tick. */
#define LONG_STAY_PERIODS 2

static void begin_marks(const struct tkp_estimator *estimator, struct tkp_thread_times *times,
			const struct tkp_mark *mark, uint32_t hits)
{
	times->coverage = TKP_COVERED_BY_MARKS;
	times->hits = hits;
	times->marked_cpu_ns = times->cpu_ns;
	times->ticks = tkp_ticks_due(&estimator->schedule, mark->born_ns);
}

void tkp_marks_adopt(struct tkp_estimator *estimator, const struct tkp_mark *mark, uint64_t cpu_ns)
{
	struct tkp_thread *thread = tkp_estimator_add_thread(estimator, mark->tid);
	struct tkp_thread_times *times;

	if (!thread)
		return;
	times = tkp_times_of(estimator, thread);
	times->cpu_ns = cpu_ns;
	times->exact_cpu_ns = cpu_ns;
	begin_marks(estimator, times, mark, mark->hits);
}

struct tkp_thread *tkp_marks_thread(struct tkp_estimator *estimator, const struct tkp_mark *mark)
{
	struct tkp_thread *thread = tkp_estimator_find_thread(estimator, mark->tid);
	bool known = thread && !tkp_has_ended(tkp_times_of(estimator, thread));
	struct tkp_thread_times *times;

	if (!known)
		thread = tkp_estimator_add_thread(estimator, mark->tid);
	if (!thread)
		return NULL;
	times = tkp_times_of(estimator, thread);
	if (times->coverage == TKP_COVERED_BY_MARKS)
		return thread;
	/* A thread without a row may be an old one, whose CPU time is from before the run. */
	if ((known || estimator->knows_all_threads) &&
	    mark->born_ns >= estimator->schedule.origin_ns &&
	    mark->born_cpu_ns >= times->cpu_ns + START_UP_MIN_NS)
		tkp_estimator_add_marker(
			estimator, thread, TKP_MARKER_NO_FRAME, mark->born_ns,
			tkp_estimator_advance(estimator, thread, mark->born_cpu_ns));
	times->cpu_ns = tkp_max(times->cpu_ns, mark->born_cpu_ns);
	begin_marks(estimator, times, mark, mark->hits_before);
	return thread;
}

static void add_timed_stay(struct tkp_estimator *estimator, struct tkp_thread_times *times,
			   const struct tkp_mark *mark, struct tkp_sample *sample)
{
	uint64_t stay_ns = tkp_sat_sub(mark->time_ns, mark->since_ns);
	uint64_t cpu_ns =
		tkp_sat_sub(mark->cpu_ns, tkp_max(mark->since_cpu_ns, times->exact_cpu_ns));

	if (mark->kind == TKP_TIMED_WHILE_PARKED ||
	    stay_ns >= LONG_STAY_PERIODS * estimator->schedule.period_ns) {
		sample->values[TKP_METRIC_CPU] = cpu_ns;
		times->pending_cpu_ns -= (int64_t)cpu_ns;
	} else if (stay_ns > 0) {
		uint64_t scaled = tkp_min(cpu_ns, stay_ns) * sample->count * TKP_WEIGHT_OF_PERIOD;
		/* Rounded at random, so that it is right on average. */
		uint64_t weight = (scaled + tkp_mix(mark->time_ns) % stay_ns) / stay_ns;

		/* A stay that the timer cut into has its hit already. */
		tkp_estimator_add_weight(estimator, sample,
					 (uint32_t)tkp_sat_sub(weight, sample->cpu_weight));
	}
	times->exact_cpu_ns = mark->cpu_ns;
}

/* A sample with the wall time since the thread's last one, or NULL if no tick has fallen. */
static struct tkp_sample *add_ticks(struct tkp_estimator *estimator, const struct tkp_mark *mark)
{
	const struct tkp_schedule *schedule = &estimator->schedule;
	uint64_t due = tkp_ticks_due(schedule, mark->time_ns);
	struct tkp_thread *thread = due ? tkp_marks_thread(estimator, mark) : NULL;
	struct tkp_thread_times *times;
	struct tkp_sample *sample;

	if (!thread) {
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, due > 0);
		return NULL;
	}
	times = tkp_times_of(estimator, thread);
	if (due <= times->ticks)
		return NULL;
	sample = tkp_estimator_add_sample(estimator, thread, tkp_tick_instant(schedule, due - 1));
	sample->values[TKP_METRIC_WALL] = (due - times->ticks) * schedule->period_ns;
	sample->count = (uint32_t)tkp_min(due - times->ticks, UINT32_MAX);
	times->ticks = due;
	return sample;
}

static struct tkp_thread_times *times_for(const struct tkp_estimator *estimator,
					  const struct tkp_sample *sample)
{
	return tkp_times_of(estimator, tkp_thread_at(estimator->threads, sample->thread));
}

struct tkp_sample *tkp_marks_add(struct tkp_estimator *estimator, const struct tkp_mark *mark)
{
	struct tkp_sample *sample = add_ticks(estimator, mark);
	struct tkp_thread_times *times;
	uint32_t hits;

	if (!sample)
		return NULL;
	times = times_for(estimator, sample);
	/* Some may have been counted already, when the flusher took a mark for the thread. */
	hits = (uint32_t)tkp_min(mark->hits - times->hits, mark->hits - mark->hits_before);
	times->hits = mark->hits;
	times->marked_cpu_ns = mark->cpu_ns;
	tkp_estimator_add_weight(estimator, sample, hits * TKP_WEIGHT_OF_PERIOD);
	if (mark->kind != TKP_TIMED_BY_TIMER)
		add_timed_stay(estimator, times, mark, sample);
	return sample;
}

/* The mark describes only the last of the dropped samples, so their CPU time comes from the
 * clock. */
void tkp_marks_add_lost(struct tkp_estimator *estimator, const struct tkp_mark *mark)
{
	struct tkp_sample *sample = add_ticks(estimator, mark);
	struct tkp_thread_times *times;
	int64_t undivided_ns;

	if (!sample)
		return;
	times = times_for(estimator, sample);
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, sample->count);
	sample->count = 0;
	sample->stack = tkp_marker_stack(TKP_MARKER_LOST);
	/* The last window may have divided some of that time already. */
	undivided_ns = times->pending_cpu_ns + (int64_t)(mark->cpu_ns - times->cpu_ns);
	sample->values[TKP_METRIC_CPU] = tkp_min(tkp_sat_sub(mark->cpu_ns, times->marked_cpu_ns),
						 undivided_ns > 0 ? (uint64_t)undivided_ns : 0);
	times->pending_cpu_ns -= (int64_t)sample->values[TKP_METRIC_CPU];
	times->hits = mark->hits;
	times->marked_cpu_ns = mark->cpu_ns;
	times->exact_cpu_ns = mark->cpu_ns;
}

void tkp_marks_add_lost_threads(struct tkp_estimator *estimator, struct tkp_lost_time lost,
				uint64_t time_ns)
{
	struct tkp_sample *sample = tkp_estimator_add_marker(estimator, estimator->others,
							     TKP_MARKER_LOST, time_ns, lost.cpu_ns);

	sample->values[TKP_METRIC_WALL] = lost.ticks * estimator->schedule.period_ns;
	estimator->explained_cpu_ns += lost.cpu_ns;
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, lost.ticks);
}

struct tkp_thread *tkp_marks_end(struct tkp_estimator *estimator, const struct tkp_mark *mark)
{
	struct tkp_thread *thread = mark->time_ns >= estimator->schedule.origin_ns
					    ? tkp_marks_thread(estimator, mark)
					    : NULL;

	if (!thread)
		return NULL;
	tkp_estimator_end_thread(estimator, thread, mark->cpu_ns);
	tkp_times_of(estimator, thread)->is_pooled =
		mark->cpu_ns - mark->born_cpu_ns <
		POOLED_BELOW_PERIODS * estimator->schedule.period_ns;
	return thread;
}

void tkp_marks_set_period(struct tkp_estimator *estimator, uint64_t period_ns, uint64_t now_ns)
{
	const struct tkp_schedule old = estimator->schedule;
	uint64_t due;

	estimator->schedule.period_ns = period_ns;
	estimator->cpu_period_ns = period_ns;
	due = tkp_ticks_due(&estimator->schedule, now_ns);
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER) {
		struct tkp_thread_times *times = tkp_times_of(estimator, thread);
		uint64_t behind_ns =
			tkp_sat_sub(tkp_ticks_due(&old, now_ns), times->ticks) * old.period_ns;
		/* Rounded at random, so that it is right on average. */
		uint64_t behind =
			(behind_ns + tkp_mix(now_ns + thread->index) % period_ns) / period_ns;

		times->ticks = tkp_sat_sub(due, behind);
	}
}
