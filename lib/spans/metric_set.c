#include "spans/metric_set.h"

#include <sys/resource.h>

#include "os/sys.h"

static bool uses(const struct tkp_metric_set *set, enum tkp_reading_kind source)
{
	return set->sources & 1U << source;
}

static bool is_users(const struct tkp_span_metric *metric)
{
	return metric->source == TKP_FROM_USER && !metric->state.unavailable;
}

static const char *open_metric(struct tkp_metric_set *set, struct tkp_span_metric *metric)
{
	switch (metric->source) {
	case TKP_FROM_PERF:
		return tkp_perf_metric_open(set, metric);
	case TKP_FROM_HEAP:
		return tkp_heap_metric_open(set, metric);
	case TKP_FROM_STATM:
		return tkp_rss_metric_open(set);
	case TKP_FROM_USER:
		metric->field = TKP_OWN_FIRST + (unsigned)(metric - set->metrics);
		return metric->copy.open
			       ? metric->copy.open(metric->state.metric, &metric->instance)
			       : NULL;
	default:
		return NULL;
	}
}

void tkp_metric_set_open(struct tkp_metric_set *set)
{
	int64_t results[TICKPROF_METRICS_MAX];
	struct tkp_reading warm_up = { 0 };
	unsigned sources = 0;

	set->leader = NULL;
	set->group_size = 0;
	for (struct tkp_span_metric *metric = set->metrics; metric < set->metrics + set->count;
	     metric++) {
		const char *reason;

		metric->fd = -1;
		metric->instance = NULL;
		metric->state.caveat = NULL;
		reason = open_metric(set, metric);
		if (reason && reason != metric->reason)
			tkp_text_copy(metric->reason, sizeof metric->reason, reason);
		metric->state.unavailable = reason ? metric->reason : NULL;
		sources |= reason ? 0 : 1U << metric->source;
	}
	/* Take one reading now, so that faulting this code in is not charged to the first span. */
	set->sources = sources & ~(1U << TKP_FROM_USER);
	tkp_metric_set_start(set, &warm_up);
	tkp_metric_set_end(set, &warm_up, results);
	set->sources = sources;
}

void tkp_metric_set_close(struct tkp_metric_set *set)
{
	for (size_t at = set->count; at-- > 0;) {
		const struct tkp_span_metric *metric = &set->metrics[at];

		if (is_users(metric) && metric->copy.close)
			metric->copy.close(metric->instance);
	}
	if (set->heap)
		set->heap->users--;
	tkp_metric_set_abandon(set);
}

void tkp_metric_set_abandon(struct tkp_metric_set *set)
{
	for (size_t at = set->count; at-- > 0;) {
		if (tkp_perf_metric_is_ours(&set->metrics[at]))
			tkp_close(set->metrics[at].fd);
	}
	if (uses(set, TKP_FROM_STATM))
		tkp_handle_close(&set->statm);
	set->heap = NULL;
}

static int64_t nanoseconds(struct timeval time)
{
	return (time.tv_sec * 1000000 + time.tv_usec) * (int64_t)TKP_US;
}

static void read_rusage(int64_t *fields)
{
	struct rusage usage = { 0 };

	if (TKP_SYS(SYS_getrusage, RUSAGE_THREAD, &usage) < 0) {
		for (enum tkp_field field = TKP_USER_TIME; field <= TKP_RSS_PEAK; field++)
			fields[field] = TICKPROF_UNAVAILABLE;
		return;
	}
	fields[TKP_USER_TIME] = nanoseconds(usage.ru_utime);
	fields[TKP_SYSTEM_TIME] = nanoseconds(usage.ru_stime);
	fields[TKP_FAULTS] = usage.ru_minflt + usage.ru_majflt;
	fields[TKP_MAJOR_FAULTS] = usage.ru_majflt;
	fields[TKP_SWITCHES] = usage.ru_nvcsw + usage.ru_nivcsw;
	fields[TKP_PREEMPTIONS] = usage.ru_nivcsw;
	fields[TKP_RSS_PEAK] = usage.ru_maxrss * (int64_t)TKP_KIB;
}

static void read_group(const struct tkp_metric_set *set, int64_t *fields)
{
	size_t size = (TKP_GROUP_FIRST - TKP_GROUP_SIZE + set->group_size) * sizeof *fields;

	if (!set->leader || !tkp_perf_metric_is_ours(set->leader) ||
	    TKP_SYS(SYS_read, set->leader->fd, &fields[TKP_GROUP_SIZE], size) != (long)size)
		fields[TKP_GROUP_SIZE] = 0;
}

static int64_t read_cpu(void)
{
	uint64_t ns;

	return tkp_thread_cpu_ns(0, &ns) ? (int64_t)ns : TICKPROF_UNAVAILABLE;
}

void tkp_metric_set_start(struct tkp_metric_set *set, struct tkp_reading *start)
{
	int64_t *fields = start->fields;

	for (size_t at = uses(set, TKP_FROM_USER) ? set->count : 0; at-- > 0;) {
		const struct tkp_span_metric *metric = &set->metrics[at];

		if (is_users(metric))
			fields[metric->field] =
				metric->copy.start ? metric->copy.start(metric->instance) : 0;
	}
	if (uses(set, TKP_FROM_STATM))
		fields[TKP_RSS] = tkp_rss_read(set);
	if (uses(set, TKP_FROM_HEAP))
		tkp_heap_read(set, NULL, start);
	if (uses(set, TKP_FROM_RUSAGE))
		read_rusage(fields);
	if (uses(set, TKP_FROM_PERF))
		read_group(set, fields);
	if (uses(set, TKP_FROM_CPU))
		fields[TKP_CPU] = read_cpu();
	if (uses(set, TKP_FROM_WALL))
		fields[TKP_WALL] = (int64_t)tkp_now_ns();
}

static int64_t result_of(const struct tkp_metric_set *set, const struct tkp_span_metric *metric,
			 const struct tkp_reading *start, const struct tkp_reading *end)
{
	int64_t before = start->fields[metric->field];
	int64_t after;

	if (metric->state.unavailable || !uses(set, metric->source))
		return TICKPROF_UNAVAILABLE;
	if (metric->source == TKP_FROM_USER)
		return metric->copy.end(metric->instance, before);
	if (metric->source == TKP_FROM_PERF)
		return tkp_perf_result(start, end, metric->field);
	after = end->fields[metric->field];
	if (before == TICKPROF_UNAVAILABLE || after == TICKPROF_UNAVAILABLE)
		return TICKPROF_UNAVAILABLE;
	return metric->copy.flags & TICKPROF_METRIC_LEVEL ? after : after - before;
}

void tkp_metric_set_end(struct tkp_metric_set *set, const struct tkp_reading *start,
			int64_t *results)
{
	struct tkp_reading end;

	if (uses(set, TKP_FROM_WALL))
		end.fields[TKP_WALL] = (int64_t)tkp_now_ns();
	if (uses(set, TKP_FROM_CPU))
		end.fields[TKP_CPU] = read_cpu();
	if (uses(set, TKP_FROM_PERF))
		read_group(set, end.fields);
	if (uses(set, TKP_FROM_RUSAGE))
		read_rusage(end.fields);
	if (uses(set, TKP_FROM_HEAP))
		tkp_heap_read(set, start, &end);
	if (uses(set, TKP_FROM_STATM))
		end.fields[TKP_RSS] = tkp_rss_read(set);
	for (size_t at = 0; at < set->count; at++)
		results[at] = result_of(set, &set->metrics[at], start, &end);
}
