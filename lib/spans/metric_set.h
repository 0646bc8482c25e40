/* A collector's metrics. Each reads a source, and a source that several share is read once at each
 * edge of a span. The cheapest are read nearest to the span, so that they see least of the others.
 */
#ifndef TKP_SPANS_METRIC_SET_H
#define TKP_SPANS_METRIC_SET_H

#include <tickprof/spans.h>

#include "heap/counts.h"
#include "os/handle.h"
#include "util/util.h"

enum tkp_reading_kind {
	TKP_FROM_WALL,
	TKP_FROM_CPU,
	TKP_FROM_PERF,
	TKP_FROM_RUSAGE,
	TKP_FROM_HEAP,
	TKP_FROM_STATM,
	TKP_FROM_USER,
};

enum tkp_field {
	TKP_WALL,
	TKP_CPU,
	TKP_USER_TIME,
	TKP_SYSTEM_TIME,
	TKP_FAULTS,
	TKP_MAJOR_FAULTS,
	TKP_SWITCHES,
	TKP_PREEMPTIONS,
	TKP_RSS_PEAK,
	TKP_RSS,
	TKP_HEAP,
	TKP_HEAP_PEAK,
	TKP_ALLOCATIONS,
	TKP_ALLOCATED,
	/* As a perf group is read: its size, two times, and the counts. */
	TKP_GROUP_SIZE,
	TKP_GROUP_ENABLED,
	TKP_GROUP_RUNNING,
	TKP_GROUP_FIRST,
	TKP_OWN_FIRST = TKP_GROUP_FIRST + TICKPROF_METRICS_MAX,
	TKP_FIELDS = TKP_OWN_FIRST + TICKPROF_METRICS_MAX
};

struct tkp_reading {
	int64_t fields[TKP_FIELDS];
};

struct tkp_span_metric {
	struct tickprof_metric_state state;
	struct tickprof_metric copy;
	enum tkp_reading_kind source;
	enum tkp_field field;
	uint32_t perf_type;
	uint64_t perf_config;
	char raw_name[20];
	/* While attached. */
	int fd;
	uint64_t perf_id; /* the host may close our descriptors, and open its own in their place */
	void *instance;
	char reason[200];
};

struct tkp_metric_set {
	size_t count;
	struct tkp_span_metric metrics[TICKPROF_METRICS_MAX];
	/* While attached. */
	unsigned sources;		      /* a bit each, if an available metric needs it */
	const struct tkp_span_metric *leader; /* of the perf group */
	unsigned group_size;
	struct tkp_handle statm;
	struct tkp_heap_counts *heap; /* NULL: ask glibc */
};

/* In catalogue.c. Logs what is wrong with the options. */
int tkp_metric_set_choose(struct tkp_metric_set *set, const struct tickprof_collector_opts *opts);

/* On the measured thread. */
void tkp_metric_set_open(struct tkp_metric_set *set);
void tkp_metric_set_close(struct tkp_metric_set *set);
/* Like tkp_metric_set_close(), but for any thread, and without the user's close functions. */
void tkp_metric_set_abandon(struct tkp_metric_set *set);
void tkp_metric_set_start(struct tkp_metric_set *set, struct tkp_reading *start);
void tkp_metric_set_end(struct tkp_metric_set *set, const struct tkp_reading *start,
			int64_t *results);

/* Each opens one metric, and returns NULL or why it is unavailable. */
const char *tkp_perf_metric_open(struct tkp_metric_set *set, struct tkp_span_metric *metric);
const char *tkp_heap_metric_open(struct tkp_metric_set *set, struct tkp_span_metric *metric);
const char *tkp_rss_metric_open(struct tkp_metric_set *set);

bool tkp_perf_metric_is_ours(const struct tkp_span_metric *metric);
int64_t tkp_perf_result(const struct tkp_reading *start, const struct tkp_reading *end,
			enum tkp_field field);
void tkp_heap_read(const struct tkp_metric_set *set, const struct tkp_reading *start,
		   struct tkp_reading *reading);
int64_t tkp_rss_read(struct tkp_metric_set *set);

#endif
