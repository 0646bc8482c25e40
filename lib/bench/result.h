/* What was measured of one case: a variant with a parameter. It is measured in rounds, and each
 * round gives every span a value for every metric: its results in one iteration, summed. */
#ifndef BENCH_RESULT_H
#define BENCH_RESULT_H

#include <tickprof/spans.h>

#include "common/intern.h"
#include "common/statistics.h"

#define NO_SPAN SIZE_MAX

struct metrics {
	size_t count;
	const struct tickprof_metric_state *const *states;
};

static inline const struct tickprof_metric *metric_at(const struct metrics *metrics, size_t at)
{
	return metrics->states[at]->metric;
}

/* From the least to the most in need of more measuring. */
enum finding {
	UNCOMPARED,
	UNCHANGED,
	IMPROVED,
	REGRESSED,
	UNDECIDED, /* the machine's speed has changed, and may explain it */
};

struct span_result {
	string_id name;
	string_id file;
	uint32_t line;
	uint32_t depth;
	size_t parent;
	uint64_t calls;
	struct values values[TICKPROF_METRICS_MAX];
	double cost; /* of measuring it, which was taken out: in the primary metric, over all rounds
		      */

	enum finding finding;
	double change;	/* from the baseline, as a fraction */
	double p_value; /* of the sign test */
};

struct result {
	char *name;
	/* The first is the whole iteration, measured with the frames inside it on the fast path.
	 * Parents come before their children. */
	ARRAY(struct span_result) spans;
	struct values
		traced;	     /* the whole iteration's primary metric, while its frames were spans */
	struct values paces; /* how long a fixed piece of work took in each round */
	uint64_t iterations;
	uint64_t traced_iterations;
	uint64_t dropped_spans;
	uint64_t bytes;
	uint64_t items;
	size_t family; /* its benchmark's number, and its own within that */
	size_t instance;
	bool has_baseline; /* though perhaps not for this case */
};

struct results {
	struct result *items;
	size_t count;
	size_t capacity;
};

/* NO_SPAN if there is none. */
size_t span_find(const struct result *result, size_t parent, string_id name);
size_t span_add(struct result *result, size_t parent, string_id name);
/* Depth first. NO_SPAN after the last. */
size_t span_after(const struct result *result, size_t span);
/* "pipeline/1000/parse". The caller frees it. */
char *span_path(const struct result *result, size_t span);
double span_calls(const struct result *result, size_t span);

/* Of one iteration, by the wall clock or else the CPU clock; 0 if neither was measured. */
double result_time_ns(const struct metrics *metrics, const struct result *result);

void results_free(struct results *results);

#endif
