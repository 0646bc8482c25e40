/* Compares a case with its baseline, span by span, in the primary metric.
 *
 * A core that is shared or throttled runs code up to twice as slowly, for seconds on end. So a
 * round is paired only with a baseline round of the same pace (see measure_pace()), and a span's
 * change is the median over the pairs. A sign test says whether it is significant. */
#ifndef BENCH_COMPARE_H
#define BENCH_COMPARE_H

#include "bench/result.h"

struct criterion {
	const struct tickprof_metric *metric;
	double threshold; /* as a fraction */
};

/* Sets each span's finding, and returns the worst of them. */
enum finding compare_with_baseline(struct result *result, const struct result *baseline,
				   const struct criterion *criterion);

#endif
