/* The values of one sample or of a sum of samples, one for each metric. */
#ifndef TOOL_MODEL_WEIGHT_H
#define TOOL_MODEL_WEIGHT_H

#include <stddef.h>

#include "common/units.h"
#include "metric/metric.h"

struct weight {
	uint64_t values[TKP_METRICS];
	uint64_t samples;
	/* The sum of each sample's value squared, from which a share's sampling error follows. */
	double squares[TKP_METRICS];
};

static inline void weight_add(struct weight *sum, const struct weight *weight)
{
	sum->samples += weight->samples;
	for (int metric = 0; metric < TKP_METRICS; metric++) {
		sum->values[metric] += weight->values[metric];
		sum->squares[metric] += weight->squares[metric];
	}
}

static inline bool weight_has_value(const struct weight *weight)
{
	for (int metric = 0; metric < TKP_METRICS; metric++) {
		if (weight->values[metric])
			return true;
	}
	return false;
}

/* The part of a sample's summed values that falls in `wall_ns` of its wall time. The part's levels,
 * count and squares are zero. */
struct weight weight_part(const struct weight *weight, uint64_t wall_ns);

/* The metrics to show for a weight, in the table's order. */
struct metric_list {
	enum tkp_metric items[TKP_METRICS];
	size_t count;
};

struct metric_list metrics_of(const struct weight *weight);

/* A value in its metric's unit: "1.25 s", "3.4 MiB" or "12,345". */
struct phrase say_value(enum tkp_metric metric, uint64_t value);
/* Such as "2 s of CPU time and 5 s of wall time", with `joint` between. The caller frees it. */
char *describe_weight(const struct weight *weight, const char *joint);
/* Divided by its unit's divisor, and rounded. */
uint64_t scaled_value(const struct weight *weight, enum tkp_metric metric);

#endif
