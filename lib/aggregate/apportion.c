/* The end of a window: divides each thread's CPU time among its samples. */
#include "aggregate/estimator.h"
#include "runtime/counters.h"
#include "util/sort.h"

/* CPU time is assigned to the thread's next sample on a CPU. If none arrives within this many
 * periods, the time is reported under a marker. */
#define UNSAMPLED_AFTER_PERIODS 8
/* Less than this, left over at a thread's end, is not worth a sample. */
#define REMAINDER_MIN_NS (100 * TKP_US)

/* Its source will yet report the last reading of its clock. */
static bool awaits_end(const struct tkp_thread_times *times)
{
	return tkp_has_captures(times) && times->life == TKP_LIFE_VANISHED;
}

/* Until that reading, the thread's samples say how far its clock got at least. */
static void advance_by_samples(struct tkp_estimator *estimator, struct tkp_thread *thread)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	int64_t worth_ns = (int64_t)(times->cpu_weight *
				     (estimator->schedule.period_ns / TKP_WEIGHT_OF_PERIOD));

	if (worth_ns > times->pending_cpu_ns)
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
	pool->pending_cpu_ns += times->pending_cpu_ns;
	pool->cpu_weight += times->cpu_weight;
	times->pending_cpu_ns = 0;
	times->cpu_weight = 0;
}

static enum tkp_marker marker_for_remainder(const struct tkp_estimator *estimator,
					    const struct tkp_thread *thread)
{
	enum tkp_coverage coverage = tkp_times_of(estimator, thread)->coverage;

	if (coverage == TKP_COVERED_BY_USER_CAPTURES)
		return TKP_MARKER_KERNEL;
	return coverage == TKP_COVERED_BY_NOTHING && thread != estimator->others
		       ? estimator->uncovered_marker
		       : TKP_MARKER_UNSAMPLED;
}

/* Each unit of weight gets the same time, and what does not divide waits for the next window. */
static void apportion_cpu(struct tkp_estimator *estimator, struct tkp_thread *thread,
			  const struct tkp_window_end *end)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	enum tkp_marker marker = marker_for_remainder(estimator, thread);
	uint64_t period_ns = estimator->schedule.period_ns;
	uint64_t may_wait_ns =
		period_ns * (marker == TKP_MARKER_NO_FRAME ? 1 : UNSAMPLED_AFTER_PERIODS);
	uint64_t cpu_ns = times->pending_cpu_ns > 0 ? (uint64_t)times->pending_cpu_ns : 0;
	bool is_last = end->is_last || tkp_has_ended(times);
	uint32_t weight = times->cpu_weight;
	uint64_t remainder_ns;

	times->cpu_ns_each = weight ? cpu_ns / weight : 0;
	/* A capture is taken after a period of CPU time, and is worth no more than that. */
	if (tkp_has_captures(times))
		times->cpu_ns_each = tkp_min(times->cpu_ns_each, period_ns / TKP_WEIGHT_OF_PERIOD);
	remainder_ns = cpu_ns - times->cpu_ns_each * weight;
	if (remainder_ns < (is_last ? REMAINDER_MIN_NS : may_wait_ns))
		remainder_ns = 0;
	cpu_ns = times->cpu_ns_each * weight + remainder_ns;
	times->pending_cpu_ns -= (int64_t)cpu_ns;
	times->wall_ns_each =
		cpu_ns ? tkp_mul_div(times->pending_wall_ns, times->cpu_ns_each, cpu_ns) : 0;
	times->pending_wall_ns -= times->wall_ns_each * weight;
	times->cpu_weight = 0;
	if (remainder_ns || (is_last && times->pending_wall_ns >= period_ns)) {
		tkp_estimator_add_marker(estimator, thread, marker, end->time_ns, remainder_ns)
			->values[TKP_METRIC_WALL] += times->pending_wall_ns;
		times->pending_wall_ns = 0;
	}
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

/* What the process's clock shows beyond its threads' was used by threads that were never seen. */
static void account_for_unseen_threads(struct tkp_estimator *estimator,
				       const struct tkp_window_end *end)
{
	uint64_t unseen_ns = tkp_sat_sub(end->process_cpu_ns, estimator->explained_cpu_ns);

	if (unseen_ns < (end->is_last ? TKP_MS : estimator->schedule.period_ns))
		return;
	tkp_estimator_add_marker(estimator, estimator->others, estimator->uncovered_marker,
				 end->time_ns, unseen_ns);
	estimator->explained_cpu_ns += unseen_ns;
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
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER) {
		struct tkp_thread_times *times = tkp_times_of(estimator, thread);

		readings_to_come |= !end->is_last && awaits_end(times);
		if (times->is_pooled)
			move_to_pool(times, divider_of(estimator, thread));
	}
	TKP_EACH_THREAD (thread, estimator->threads, TKP_HELD_BY_FLUSHER)
		apportion_cpu(estimator, thread, end);
	weigh_samples(estimator);
	if (!readings_to_come)
		account_for_unseen_threads(estimator, end);
	_Static_assert(sizeof *estimator->samples <= TKP_SORT_ITEM_MAX, "samples can be sorted");
	tkp_sort(estimator->samples, estimator->count, sizeof *estimator->samples, is_earlier);
}
