/* The built-in metrics, and the choice among them and the user's by name. */
#include <linux/perf_event.h>
#include <stdlib.h>

#include "runtime/log.h"
#include "spans/metric_set.h"

#define SEPARATORS ", "

enum look {
	COUNT,
	TIME,
	BYTES,
	PEAK_BYTES,
};

static const struct built_in {
	const char *name;
	enum look look;
	enum tkp_reading_kind source;
	unsigned field_or_perf_type;
	unsigned perf_config;
} built_ins[] = {
	{ "wall", TIME, TKP_FROM_WALL, TKP_WALL, 0 },
	{ "cpu", TIME, TKP_FROM_CPU, TKP_CPU, 0 },
	{ "user-time", TIME, TKP_FROM_RUSAGE, TKP_USER_TIME, 0 },
	{ "system-time", TIME, TKP_FROM_RUSAGE, TKP_SYSTEM_TIME, 0 },
	{ "faults", COUNT, TKP_FROM_RUSAGE, TKP_FAULTS, 0 },
	{ "major-faults", COUNT, TKP_FROM_RUSAGE, TKP_MAJOR_FAULTS, 0 },
	{ "switches", COUNT, TKP_FROM_RUSAGE, TKP_SWITCHES, 0 },
	{ "preemptions", COUNT, TKP_FROM_RUSAGE, TKP_PREEMPTIONS, 0 },
	{ "rss-peak", PEAK_BYTES, TKP_FROM_RUSAGE, TKP_RSS_PEAK, 0 },
	{ "rss", BYTES, TKP_FROM_STATM, TKP_RSS, 0 },
	{ "heap", BYTES, TKP_FROM_HEAP, TKP_HEAP, 0 },
	{ "heap-peak", PEAK_BYTES, TKP_FROM_HEAP, TKP_HEAP_PEAK, 0 },
	{ "allocations", COUNT, TKP_FROM_HEAP, TKP_ALLOCATIONS, 0 },
	{ "allocated", BYTES, TKP_FROM_HEAP, TKP_ALLOCATED, 0 },
#define HARDWARE(name, event)                                                                      \
	{                                                                                          \
		name, COUNT, TKP_FROM_PERF, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event              \
	}
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
#define SOFTWARE(name, look, event)                                                                \
	{                                                                                          \
		name, look, TKP_FROM_PERF, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event               \
	}
	SOFTWARE("task-clock", TIME, TASK_CLOCK),
	SOFTWARE("cpu-clock", TIME, CPU_CLOCK),
	SOFTWARE("page-faults", COUNT, PAGE_FAULTS),
	SOFTWARE("context-switches", COUNT, CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", COUNT, CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", COUNT, ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", COUNT, EMULATION_FAULTS),
};

static bool is_named(const char *name, const char *word, size_t length)
{
	return strncmp(name, word, length) == 0 && name[length] == '\0';
}

static void take_built_in(struct tkp_span_metric *metric, const struct built_in *built_in)
{
	static const struct tickprof_metric looks[] = {
		[TIME] = { .scale = TICKPROF_SCALE_NANOSECONDS, .unit = "ns" },
		[BYTES] = { .scale = TICKPROF_SCALE_BINARY, .unit = "B" },
		[PEAK_BYTES] = { .flags = TICKPROF_METRIC_LEVEL,
				 .scale = TICKPROF_SCALE_BINARY,
				 .unit = "B" },
	};

	metric->copy = looks[built_in->look];
	metric->copy.size = sizeof metric->copy;
	metric->copy.name = built_in->name;
	metric->state.metric = &metric->copy;
	metric->source = built_in->source;
	metric->field = metric->perf_type = built_in->field_or_perf_type;
	metric->perf_config = built_in->perf_config;
}

/* "r01c2", as perf spells it. */
static bool take_raw_event(struct tkp_span_metric *metric, const char *word, size_t length)
{
	if (*word != 'r' || length < 2 || length > 17 ||
	    strspn(word + 1, "0123456789abcdefABCDEF") != length - 1)
		return false;
	memcpy(metric->raw_name, word, length);
	take_built_in(metric, &(struct built_in){ metric->raw_name, COUNT, TKP_FROM_PERF,
						  PERF_TYPE_RAW, 0 });
	metric->perf_config = strtoull(metric->raw_name + 1, NULL, 16);
	return true;
}

static bool take_known(struct tkp_span_metric *metric, const struct tickprof_metric *const *own,
		       const char *word, size_t length)
{
	for (; own && *own; own++) {
		if (is_named((*own)->name, word, length)) {
			tkp_import_sized(&metric->copy, sizeof metric->copy, *own);
			metric->state.metric = *own;
			metric->source = TKP_FROM_USER;
			return true;
		}
	}
	for (size_t at = 0; at < TKP_COUNT(built_ins); at++) {
		if (is_named(built_ins[at].name, word, length)) {
			take_built_in(metric, &built_ins[at]);
			return true;
		}
	}
	return take_raw_event(metric, word, length);
}

static void log_unknown(const char *word, size_t length)
{
	char list[400];
	char *end = list;

	for (size_t at = 0; at < TKP_COUNT(built_ins); at++)
		end = stpcpy(stpcpy(end, built_ins[at].name), ", ");
	tkp_log_urgent("there is no metric \"%.*s\"; there are %srHEX and your own",
		       (int)tkp_min(length, 40), word, list);
}

static int add(struct tkp_metric_set *set, const struct tickprof_metric *const *own,
	       const char *word, size_t length)
{
	for (size_t at = 0; at < set->count; at++) {
		if (is_named(set->metrics[at].copy.name, word, length))
			return 0;
	}
	if (set->count == TICKPROF_METRICS_MAX) {
		tkp_log_urgent("a collector takes at most %d metrics", TICKPROF_METRICS_MAX);
		return -EINVAL;
	}
	if (!take_known(&set->metrics[set->count], own, word, length)) {
		log_unknown(word, length);
		return -EINVAL;
	}
	set->count++;
	return 0;
}

static int check_own(const struct tickprof_metric *given)
{
	struct tickprof_metric metric = { 0 };
	int error = tkp_import_sized(&metric, sizeof metric, given);

	if (error == -E2BIG)
		return error;
	if (!error && metric.end && metric.name && *metric.name &&
	    !strpbrk(metric.name, SEPARATORS))
		return 0;
	tkp_log_urgent(
		"a metric needs its size, an end function, and a name without commas or spaces");
	return -EINVAL;
}

int tkp_metric_set_choose(struct tkp_metric_set *set, const struct tickprof_collector_opts *opts)
{
	const struct tickprof_metric *const *own = opts->own_metrics;
	const char *word = opts->metrics ? opts->metrics : "wall";
	int error = 0;

	for (size_t at = 0; !error && own && own[at]; at++)
		error = check_own(own[at]);
	while (!error && *(word += strspn(word, SEPARATORS))) {
		size_t length = strcspn(word, SEPARATORS);

		error = add(set, own, word, length);
		word += length;
	}
	for (size_t at = 0; !error && !opts->metrics && own && own[at]; at++)
		error = add(set, own, own[at]->name, strlen(own[at]->name));
	if (error || set->count > 0)
		return error;
	log_unknown("", 0);
	return -EINVAL;
}
