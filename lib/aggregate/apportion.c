/* The end of a window: divides each thread's CPU time among its samples. */
#include "aggregate/remainder.h"
#include "aggregate/wakeups.h"
#include "runtime/counters.h"
#include "util/sort.h"

/* CPU time is assigned to the thread's next sample on a CPU. If none arrives within this many
 * periods, the time is reported under a marker. */
#define UNSAMPLED_AFTER_PERIODS 8
/* Less than this, left over at a thread's end, is not worth a sample. */
#define REMAINDER_MIN_NS (100 * TKP_US)
/* A thread that uses fewer of its timer's periods in its life is pooled. */
#define POOLED_BELOW_PERIODS 3
/* Whether a thread's captures are a fair draw is judged over about this many of those periods. */
#define JUDGED_PERIODS 4096
/* A window's shortfall of captures is made up for by about this many of the coming ones. */
#define SMOOTHED_PERIODS 64

/* Its source will yet report the last reading of its clock. */
static bool awaits_end(const struct tkp_thread_times *times)
{
	return tkp_has_looks(times) && times->life == TKP_LIFE_VANISHED;
}

/* Until that reading, the thread's samples say how far its clock got at least. */
static void advance_by_samples(struct tkp_estimator *estimator, struct tkp_thread *thread)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	int64_t worth_ns = (int64_t)tkp_worth_ns(estimator, times);

	/* Under a stride, one sample can stand for more than the thread's whole life. */
	if (worth_ns > times->pending_cpu_ns && estimator->strides[TKP_RATE_CPU] == 1)
		times->pending_cpu_ns += (int64_t)tkp_estimator_advance(
			estimator, thread,
			times->cpu_ns + (uint64_t)(worth_ns - times->pending_cpu_ns));
}

/* A thread's last marks may reach its ring after the drain, so it keeps its row one window more. */
static enum tkp_life life_without_clock(const struct tkp_thread_times *times)
{
	if (tkp_has_ended(times) || times->coverage == TKP_COVERED_BY_NOTHING)
		return TKP_LIFE_FINISHED;
	return times->coverage == TKP_COVERED_BY_MARKS && times->life == TKP_LIFE_VANISHED
		       ? TKP_LIFE_FINISHED
		       : TKP_LIFE_VANISHED;
}

bool tkp_estimator_read_clock(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      uint64_t cpu_ns)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	/* A clock that has gone back is that of a new thread with the same ID. */
	if (cpu_ns == TKP_CLOCK_GONE || cpu_ns < times->cpu_ns) {
		times->life = life_without_clock(times);
		if (awaits_end(times))
			advance_by_samples(estimator, thread);
		/* Its last mark may come only in the next window, which has none of its samples. */
		if (times->coverage == TKP_COVERED_BY_MARKS)
			times->pending_cpu_ns += (int64_t)tkp_estimator_advance(
				estimator, thread, times->marked_cpu_ns);
		return false;
	}
	if (tkp_has_ended(times))
		return false;
	times->pending_cpu_ns += (int64_t)tkp_estimator_advance(estimator, thread, cpu_ns);
	return true;
}

/* The samples of pooled threads stand for all of them, since most drew none. */
static struct tkp_thread_times *divider_of(const struct tkp_estimator *estimator,
					   const struct tkp_thread *thread)
{
	return tkp_times_of(
		estimator, tkp_times_of(estimator, thread)->is_pooled ? estimator->others : thread);
}

static void move_to_pool(struct tkp_thread_times *times, struct tkp_thread_times *pool)
{
	if (times->coverage == TKP_COVERED_BY_TIMER)
		pool->coverage = TKP_COVERED_BY_TIMER;
	if (times->last_capture.stack)
		pool->last_capture = times->last_capture;
	pool->pending_cpu_ns += times->pending_cpu_ns;
	pool->pending_wall_ns += times->pending_wall_ns;
	pool->cpu_weight += times->cpu_weight;
	times->pending_cpu_ns = 0;
	times->pending_wall_ns = 0;
	times->cpu_weight = 0;
	times->last_capture = (struct tkp_location){ 0 };
}

/* Only a thread's life may decide this, not whether it happened to draw a capture. */
static bool is_brief(const struct tkp_estimator *estimator, const struct tkp_thread_times *times)
{
	return times->coverage == TKP_COVERED_BY_TIMER && tkp_has_ended(times) &&
	       times->cpu_ns < POOLED_BELOW_PERIODS * estimator->timer_period_ns;
}

/* Each unit of weight gets the same time, and what does not divide waits for the next window. */
static void divide(struct tkp_thread_times *times, uint64_t cpu_ns_each, uint64_t of_ns)
{
	times->cpu_ns_each = cpu_ns_each;
	times->wall_ns_each = of_ns ? tkp_mul_div(times->pending_wall_ns, cpu_ns_each, of_ns) : 0;
	times->pending_cpu_ns -= (int64_t)(times->cpu_ns_each * times->cpu_weight);
	times->pending_wall_ns -= times->wall_ns_each * times->cpu_weight;
	times->cpu_weight = 0;
}

static void apportion_among_marks(struct tkp_estimator *estimator, struct tkp_thread *thread,
				  const struct tkp_window_end *end)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	enum tkp_marker marker =
		times->coverage == TKP_COVERED_BY_NOTHING && thread != estimator->others
			? estimator->uncovered_marker
			: TKP_MARKER_UNSAMPLED;
	uint64_t may_wait_ns = estimator->cpu_period_ns *
			       (marker == TKP_MARKER_NO_FRAME ? 1 : UNSAMPLED_AFTER_PERIODS);
	uint64_t cpu_ns = tkp_ready_cpu_ns(estimator, times);

	divide(times, times->cpu_weight ? cpu_ns / times->cpu_weight : 0, cpu_ns);
	cpu_ns = tkp_ready_cpu_ns(estimator, times);
	if (cpu_ns < (end->is_last || tkp_has_ended(times) ? REMAINDER_MIN_NS : may_wait_ns))
		return;
	tkp_estimator_add_marker(estimator, thread, marker, end->time_ns, cpu_ns);
	times->pending_cpu_ns -= (int64_t)cpu_ns;
}

static void remember_draw(const struct tkp_estimator *estimator, struct tkp_thread_times *times,
			  uint64_t cpu_ns)
{
	times->divided_cpu_ns += cpu_ns;
	times->divided_worth_ns += tkp_worth_ns(estimator, times);
	if (times->divided_cpu_ns > JUDGED_PERIODS * estimator->timer_period_ns) {
		times->divided_cpu_ns /= 2;
		times->divided_worth_ns /= 2;
	}
}

/* Few captures in a window may be those of one phase of periodic work, so they must not take its
 * whole time. The rest waits for a window that has too many. */
static uint64_t smoothed_unit_ns(const struct tkp_estimator *estimator,
				 const struct tkp_thread_times *times, uint64_t cpu_ns)
{
	uint64_t coming_ns = SMOOTHED_PERIODS * estimator->timer_period_ns;

	return tkp_mul_div(estimator->cpu_period_ns / TKP_WEIGHT_OF_PERIOD, cpu_ns + coming_ns,
			   tkp_worth_ns(estimator, times) + coming_ns);
}

/* Captures that are a fair draw take all of the time. Others take no more than they stand for. */
static void apportion_among_captures(struct tkp_estimator *estimator, struct tkp_thread *thread,
				     const struct tkp_window_end *end)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	bool is_last = end->is_last || tkp_has_ended(times);
	uint64_t period_ns = tkp_task_clock_period_ns(estimator);
	uint64_t each_ns;
	uint64_t cpu_ns;
	bool is_fair;

	if (is_last)
		times->captured_cpu_ns = times->cpu_ns;
	cpu_ns = tkp_ready_cpu_ns(estimator, times);
	is_fair = tkp_had_fair_chance(estimator, times, cpu_ns);
	each_ns = times->cpu_weight ? cpu_ns / times->cpu_weight : 0;
	if (!is_fair)
		each_ns = tkp_min(each_ns, estimator->cpu_period_ns / TKP_WEIGHT_OF_PERIOD);
	else if (!is_last && thread != estimator->others)
		each_ns = tkp_min(each_ns, smoothed_unit_ns(estimator, times, cpu_ns));
	if (times->coverage == TKP_COVERED_BY_TIMER)
		remember_draw(estimator, times, each_ns * times->cpu_weight);
	divide(times, each_ns, cpu_ns);
	cpu_ns = tkp_ready_cpu_ns(estimator, times);
	if (is_last &&
	    (cpu_ns >= (is_fair ? TKP_US : REMAINDER_MIN_NS) || times->pending_wall_ns >= TKP_MS))
		tkp_report_remainder(estimator, thread, end->time_ns,
				     tkp_take_pending(times, cpu_ns, cpu_ns), is_fair);
	else if (!is_last && !is_fair && cpu_ns >= UNSAMPLED_AFTER_PERIODS * period_ns)
		tkp_report_remainder(estimator, thread, end->time_ns,
				     tkp_take_pending(times, cpu_ns - cpu_ns % period_ns, cpu_ns),
				     false);
}

/* Among many busy threads the timer falls behind, and a thread may be listed long before its
 * captures are delivered. */
static bool awaits_first_item(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      const struct tkp_window_end *end)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	if (!estimator->timer_period_ns || thread == estimator->others || end->is_last ||
	    tkp_has_ended(times) || times->coverage != TKP_COVERED_BY_NOTHING)
		return false;
	if (!times->listed_ns)
		times->listed_ns = end->time_ns;
	return end->delivered_ns < times->listed_ns;
}

static void apportion_cpu(struct tkp_estimator *estimator, struct tkp_thread *thread,
			  const struct tkp_window_end *end)
{
	if (tkp_has_looks(tkp_times_of(estimator, thread)))
		apportion_among_captures(estimator, thread, end);
	else if (!awaits_first_item(estimator, thread, end))
		apportion_among_marks(estimator, thread, end);
}

static void weigh_samples(struct tkp_estimator *estimator)
{
	for (uint32_t at = 0; at < estimator->count; at++) {
		struct tkp_sample *sample = &estimator->samples[at];
		const struct tkp_thread_times *times =
			divider_of(estimator, tkp_thread_at(estimator->threads, sample->thread));

		sample->values[TKP_METRIC_CPU] += sample->cpu_weight * times->cpu_ns_each;
		sample->values[TKP_METRIC_WALL] += sample->cpu_weight * times->wall_ns_each;
	}
}

static void account_for_profiler(struct tkp_estimator *estimator, uint64_t own_cpu_ns)
{
	uint64_t used_ns = tkp_sat_sub(own_cpu_ns, estimator->own_cpu_ns);

	estimator->own_cpu_ns += used_ns;
	estimator->explained_cpu_ns += used_ns;
	tkp_count(TKP_PROFILER_CPU_NS, used_ns);
}

/* What the process's clock shows beyond its threads' was used by threads on their way out, or by
 * threads that were never seen. */
static void account_for_unseen_threads(struct tkp_estimator *estimator,
				       const struct tkp_window_end *end)
{
	uint64_t unseen_ns = tkp_sat_sub(end->process_cpu_ns, estimator->explained_cpu_ns);
	uint64_t exiting_ns = tkp_min(unseen_ns, estimator->exiting_cpu_max_ns);

	estimator->starting_cpu_ns += exiting_ns;
	estimator->explained_cpu_ns += exiting_ns;
	estimator->exiting_cpu_max_ns = 0;
	unseen_ns -= exiting_ns;
	if (unseen_ns < (end->is_last ? TKP_MS : tkp_task_clock_period_ns(estimator)))
		return;
	tkp_estimator_add_marker(estimator, estimator->others, estimator->uncovered_marker,
				 end->time_ns, unseen_ns);
	estimator->explained_cpu_ns += unseen_ns;
}

static void report_starting(struct tkp_estimator *estimator, const struct tkp_window_end *end)
{
	if (estimator->starting_cpu_ns < (end->is_last ? REMAINDER_MIN_NS : TKP_MS))
		return;
	tkp_estimator_add_marker(estimator, estimator->others, TKP_MARKER_STARTING, end->time_ns,
				 estimator->starting_cpu_ns);
	estimator->starting_cpu_ns = 0;
}

static bool is_earlier(const void *a, const void *b)
{
	const struct tkp_sample *first = a;
	const struct tkp_sample *second = b;

	return first->time_ns != second->time_ns ? first->time_ns < second->time_ns
						 : first->thread < second->thread;
}

void tkp_estimator_close_window(struct tkp_estimator *estimator, const struct tkp_window_end *end)
{
	bool readings_to_come = false;

	account_for_profiler(estimator, end->own_cpu_ns);
	tkp_wakeups_add_samples(estimator, end->time_ns);
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER) {
		struct tkp_thread_times *times = tkp_times_of(estimator, thread);

		readings_to_come |= !end->is_last && awaits_end(times);
		if (times->life == TKP_LIFE_FINISHED && times->lingers_until_ns > end->delivered_ns)
			times->life = TKP_LIFE_ENDED;
		times->is_pooled |= is_brief(estimator, times);
		if (times->is_pooled)
			move_to_pool(times, divider_of(estimator, thread));
	}
	/* The pool comes last, since the others may add to it. */
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER) {
		if (thread != estimator->others)
			apportion_cpu(estimator, thread, end);
	}
	apportion_cpu(estimator, estimator->others, end);
	weigh_samples(estimator);
	if (!readings_to_come)
		account_for_unseen_threads(estimator, end);
	report_starting(estimator, end);
	_Static_assert(sizeof *estimator->samples <= TKP_SORT_ITEM_MAX, "samples can be sorted");
	tkp_sort(estimator->samples, estimator->count, sizeof *estimator->samples, is_earlier);
}
