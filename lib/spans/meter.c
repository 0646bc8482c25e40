#include "spans/meter.h"

#include <sys/resource.h>

#include "base/sys.h"

static bool uses(const struct tkp_meter *meter, enum tkp_source_kind source)
{
	return meter->sources & 1U << source;
}

static bool is_users(const struct tkp_gauge *gauge)
{
	return gauge->source == TKP_FROM_USER && !gauge->state.unavailable;
}

static const char *open_gauge(struct tkp_meter *meter, struct tkp_gauge *gauge)
{
	switch (gauge->source) {
	case TKP_FROM_PERF:
		return tkp_perf_gauge_open(meter, gauge);
	case TKP_FROM_HEAP:
		return tkp_heap_gauge_open(meter, gauge);
	case TKP_FROM_STATM:
		return tkp_rss_gauge_open(meter);
	case TKP_FROM_USER:
		gauge->field = TKP_OWN_FIRST + (unsigned)(gauge - meter->gauges);
		return gauge->copy.open ? gauge->copy.open(gauge->state.metric, &gauge->instance)
					: NULL;
	default:
		return NULL;
	}
}

void tkp_meter_open(struct tkp_meter *meter)
{
	int64_t results[TICKPROF_METRICS_MAX];
	struct tkp_reading rehearsal = { 0 };
	unsigned sources = 0;

	meter->leader = NULL;
	meter->group_size = 0;
	for (struct tkp_gauge *gauge = meter->gauges; gauge < meter->gauges + meter->count;
	     gauge++) {
		const char *reason;

		gauge->fd = -1;
		gauge->instance = NULL;
		gauge->state.caveat = NULL;
		reason = open_gauge(meter, gauge);
		if (reason && reason != gauge->reason)
			tkp_text_copy(gauge->reason, sizeof gauge->reason, reason);
		gauge->state.unavailable = reason ? gauge->reason : NULL;
		sources |= reason ? 0 : 1U << gauge->source;
	}
	/* Or the first span would be blamed for faulting this code in. */
	meter->sources = sources & ~(1U << TKP_FROM_USER);
	tkp_meter_start(meter, &rehearsal);
	tkp_meter_end(meter, &rehearsal, results);
	meter->sources = sources;
}

void tkp_meter_close(struct tkp_meter *meter)
{
	for (size_t at = meter->count; at-- > 0;) {
		const struct tkp_gauge *gauge = &meter->gauges[at];

		if (is_users(gauge) && gauge->copy.close)
			gauge->copy.close(gauge->instance);
	}
	if (meter->heap)
		meter->heap->users--;
	tkp_meter_abandon(meter);
}

void tkp_meter_abandon(struct tkp_meter *meter)
{
	for (size_t at = meter->count; at-- > 0;) {
		if (tkp_perf_gauge_is_ours(&meter->gauges[at]))
			tkp_close(meter->gauges[at].fd);
	}
	if (uses(meter, TKP_FROM_STATM))
		tkp_handle_close(&meter->statm);
	meter->heap = NULL;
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

static void read_group(const struct tkp_meter *meter, int64_t *fields)
{
	size_t size = (TKP_GROUP_FIRST - TKP_GROUP_SIZE + meter->group_size) * sizeof *fields;

	if (!meter->leader || !tkp_perf_gauge_is_ours(meter->leader) ||
	    TKP_SYS(SYS_read, meter->leader->fd, &fields[TKP_GROUP_SIZE], size) != (long)size)
		fields[TKP_GROUP_SIZE] = 0;
}

static int64_t read_cpu(void)
{
	uint64_t ns;

	return tkp_thread_cpu_ns(0, &ns) ? (int64_t)ns : TICKPROF_UNAVAILABLE;
}

void tkp_meter_start(struct tkp_meter *meter, struct tkp_reading *start)
{
	int64_t *fields = start->fields;

	for (size_t at = uses(meter, TKP_FROM_USER) ? meter->count : 0; at-- > 0;) {
		const struct tkp_gauge *gauge = &meter->gauges[at];

		if (is_users(gauge))
			fields[gauge->field] =
				gauge->copy.start ? gauge->copy.start(gauge->instance) : 0;
	}
	if (uses(meter, TKP_FROM_STATM))
		fields[TKP_RSS] = tkp_rss_read(meter);
	if (uses(meter, TKP_FROM_HEAP))
		tkp_heap_read(meter, NULL, start);
	if (uses(meter, TKP_FROM_RUSAGE))
		read_rusage(fields);
	if (uses(meter, TKP_FROM_PERF))
		read_group(meter, fields);
	if (uses(meter, TKP_FROM_CPU))
		fields[TKP_CPU] = read_cpu();
	if (uses(meter, TKP_FROM_WALL))
		fields[TKP_WALL] = (int64_t)tkp_now_ns();
}

static int64_t result_of(const struct tkp_meter *meter, const struct tkp_gauge *gauge,
			 const struct tkp_reading *start, const struct tkp_reading *end)
{
	int64_t before = start->fields[gauge->field];
	int64_t after;

	if (gauge->state.unavailable || !uses(meter, gauge->source))
		return TICKPROF_UNAVAILABLE;
	if (gauge->source == TKP_FROM_USER)
		return gauge->copy.end(gauge->instance, before);
	if (gauge->source == TKP_FROM_PERF)
		return tkp_perf_result(start, end, gauge->field);
	after = end->fields[gauge->field];
	if (before == TICKPROF_UNAVAILABLE || after == TICKPROF_UNAVAILABLE)
		return TICKPROF_UNAVAILABLE;
	return gauge->copy.flags & TICKPROF_METRIC_LEVEL ? after : after - before;
}

void tkp_meter_end(struct tkp_meter *meter, const struct tkp_reading *start, int64_t *results)
{
	struct tkp_reading end;

	if (uses(meter, TKP_FROM_WALL))
		end.fields[TKP_WALL] = (int64_t)tkp_now_ns();
	if (uses(meter, TKP_FROM_CPU))
		end.fields[TKP_CPU] = read_cpu();
	if (uses(meter, TKP_FROM_PERF))
		read_group(meter, end.fields);
	if (uses(meter, TKP_FROM_RUSAGE))
		read_rusage(end.fields);
	if (uses(meter, TKP_FROM_HEAP))
		tkp_heap_read(meter, start, &end);
	if (uses(meter, TKP_FROM_STATM))
		end.fields[TKP_RSS] = tkp_rss_read(meter);
	for (size_t at = 0; at < meter->count; at++)
		results[at] = result_of(meter, &meter->gauges[at], start, &end);
}
