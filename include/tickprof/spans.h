/* Exact measurement of frames. pkg-config: tickprof.
 *
 * While a collector is attached to a thread, each frame that the thread opens is measured as a
 * span, by each of the collector's metrics. Other threads, and sampling, go on as before.
 *
 * An attached collector belongs to its thread: calls from another give -EBUSY. A detached one may
 * be used by any one thread at a time. No call here is async-signal-safe. The collector owns every
 * struct that it hands out, and later versions may append fields. */
#ifndef TICKPROF_SPANS_H
#define TICKPROF_SPANS_H

#include <tickprof.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TICKPROF_METRICS_MAX 16
/* In place of a result that could not be measured. */
#define TICKPROF_UNAVAILABLE INT64_MIN

/* Results are levels, such as a peak: of several, the highest counts and not the sum. */
#define TICKPROF_METRIC_LEVEL 1U
/* A fall is a regression, not a rise. */
#define TICKPROF_METRIC_MORE_IS_BETTER 2U

/* How large values are shortened for display. */
enum tickprof_scale {
	TICKPROF_SCALE_DECIMAL,	    /* k, M, G */
	TICKPROF_SCALE_BINARY,	    /* Ki, Mi, Gi */
	TICKPROF_SCALE_NANOSECONDS, /* ns, us, ms, s; the unit is not shown */
	TICKPROF_SCALE_NONE,
};

/* A metric of your own. It holds no state, so collectors on any threads may share it, and it must
 * outlive them. The functions run on the measured thread, and frames inside them are no spans. */
struct tickprof_metric {
	uint32_t size;
	uint32_t flags;
	uint32_t scale;	  /* an enum tickprof_scale */
	uint32_t digits;  /* significant ones to show; 0 for 3 */
	const char *name; /* without a comma or a space */
	const char *unit; /* may be NULL */
	const void *data; /* for `open` */
	/* Makes the thread's instance, on attaching. Returns NULL, or why the metric is
	 * unavailable. Without it, the instance is NULL. */
	const char *(*open)(const struct tickprof_metric *metric, void **instance);
	/* What `start` returns comes back as `started` when the same span ends; without it, 0. */
	int64_t (*start)(void *instance);
	/* The span's result, or TICKPROF_UNAVAILABLE. */
	int64_t (*end)(void *instance, int64_t started);
	void (*close)(void *instance); /* may be NULL */
};

#define TICKPROF_METRIC_INIT TICKPROF_SIZED_(tickprof_metric)

enum tickprof_collector_mode {
	TICKPROF_COLLECT_ENTRIES, /* for tickprof_collector_drain() */
	TICKPROF_COLLECT_TREE,	  /* for tickprof_collector_tree() */
};

struct tickprof_collector_opts {
	uint32_t size;
	uint32_t mode;	   /* an enum tickprof_collector_mode */
	uint64_t capacity; /* in entries or nodes; 0 for 16384. Spans that find no room are counted.
			    */
	/* Names with commas between, the primary metric first: "wall,faults,cycles". NULL is "wall"
	 * and all of your own. */
	const char *metrics;
	const struct tickprof_metric *const *own_metrics; /* up to a NULL; may be NULL */
};

#define TICKPROF_COLLECTOR_OPTS_INIT TICKPROF_SIZED_(tickprof_collector_opts)

struct tickprof_collector;

/* Takes all the memory that the collector will ever use. `opts` may be NULL.
 * Return: 0; -EINVAL, with the cause in the log; -E2BIG for an unknown option; -ENOMEM. */
TICKPROF_CALL_ int tickprof_collector_create(const struct tickprof_collector_opts *opts,
					     struct tickprof_collector **out);

/* Detaches it first. NULL is fine.
 * Return: 0 or -EBUSY. */
TICKPROF_CALL_ int tickprof_collector_destroy(struct tickprof_collector *collector);

/* Measure the frames that this thread opens from now on. An unavailable metric is no failure.
 * Return: 0; -EBUSY if it is attached, or the thread has one; -ENOMEM. */
TICKPROF_CALL_ int tickprof_collector_attach(struct tickprof_collector *collector);

/* Ends the open spans, and keeps what was collected. This also happens when the thread ends, and
 * in a forked child.
 * Return: 0, -EALREADY or -EBUSY. */
TICKPROF_CALL_ int tickprof_collector_detach(struct tickprof_collector *collector);

/* While paused, the thread is back on the fast path and new frames are no spans. Open spans run on;
 * one whose frame closes meanwhile ends only at the resume.
 * Return: 0, or -EBUSY unless it is attached to this thread. */
TICKPROF_CALL_ int tickprof_collector_pause(struct tickprof_collector *collector);
TICKPROF_CALL_ int tickprof_collector_resume(struct tickprof_collector *collector);

enum tickprof_span_event {
	TICKPROF_SPAN_ENTER,
	TICKPROF_SPAN_EXIT,
};

struct tickprof_span_entry {
	uint32_t event; /* an enum tickprof_span_event */
	uint32_t depth; /* 0 for a span without a parent */
	uint64_t span;	/* from 1, in order of entering */
	uint64_t parent;
	const char *name; /* these two last as long as the process */
	const char *file;
	uint32_t line;
	uint32_t resumed; /* it goes on with a frame that a fiber switch cut short */
	/* On exit only. The results, one for each metric, include the cost of measuring this span
	 * and those inside it. */
	uint64_t descendants;
	const int64_t *results;
};

/* Hands over the entries, oldest first, and removes them, until `visit` returns nonzero.
 * Return: 0; what `visit` returned; -EINVAL for a tree; -EBUSY. */
TICKPROF_CALL_ int tickprof_collector_drain(struct tickprof_collector *collector,
					    int (*visit)(void *context,
							 const struct tickprof_span_entry *entry),
					    void *context);

/* The ended spans that have one path of frames. */
struct tickprof_span_node {
	const struct tickprof_span_node *parent; /* NULL at the top */
	const struct tickprof_span_node *first_child;
	const struct tickprof_span_node *next_sibling; /* in order of first entering */
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t depth;
	uint64_t calls;
	uint64_t descendants;
	const int64_t *results; /* unavailable if any span's was */
};

/* The first node at the top, valid until the next clear; NULL if there is none. */
TICKPROF_CALL_ const struct tickprof_span_node *
tickprof_collector_tree(const struct tickprof_collector *collector);

/* Forgets the entries or the tree, and the count of dropped spans. Open spans run on.
 * Return: 0 or -EBUSY. */
TICKPROF_CALL_ int tickprof_collector_clear(struct tickprof_collector *collector);

struct tickprof_metric_state {
	const struct tickprof_metric *metric; /* a built-in one has no functions */
	const char *unavailable;	      /* why, as of the last attach; else NULL */
	const char *caveat;		      /* such as "user mode only"; else NULL */
};

struct tickprof_collector_summary {
	uint64_t dropped_spans;
	size_t metric_count;
	const struct tickprof_metric_state *const *metrics; /* in the order of the results */
};

/* Valid, and kept up to date, until the collector is destroyed. */
TICKPROF_CALL_ const struct tickprof_collector_summary *
tickprof_collector_summary_get(const struct tickprof_collector *collector);

#ifdef __cplusplus
}
#endif

#ifdef TICKPROF_DISABLE
#include <tickprof/spans-disabled.h>
#endif

#endif
