/* The values of one sample or of a sum of samples, for one group of metrics. Trees hold two weights
 * in each node, so a profile is loaded for one group at a time. */
#ifndef TOOL_MODEL_WEIGHT_H
#define TOOL_MODEL_WEIGHT_H

#include <stdbool.h>
#include <stddef.h>

#include "common/units.h"
#include "metric/metric.h"

struct weight {
	uint64_t values[TKP_SLOTS];
	uint64_t samples;
	/* For time, the sum of each sample's value squared, from which a share's sampling error
	 * follows. For the heap and for locks, the variance of the value. */
	double squares[TKP_SLOTS];
};

/* A weight for each group. */
struct weights {
	struct weight of[TKP_GROUPS];
};

static inline int slot_of(enum tkp_metric metric)
{
	return tkp_metrics[metric].slot;
}

static inline enum tkp_metric_group group_of(enum tkp_metric metric)
{
	return tkp_metrics[metric].group;
}

static inline bool is_time_metric(enum tkp_metric metric)
{
	return group_of(metric) == TKP_GROUP_TIME;
}

static inline bool is_lock_metric(enum tkp_metric metric)
{
	return metric == TKP_METRIC_LOCK_WAIT || metric == TKP_METRIC_LOCK_HOLD;
}

static inline bool is_heap_metric(enum tkp_metric metric)
{
	return !is_time_metric(metric) && !is_lock_metric(metric);
}

static inline uint64_t weights_value(const struct weights *weights, enum tkp_metric metric)
{
	return weights->of[group_of(metric)].values[slot_of(metric)];
}

static inline void weight_add(struct weight *sum, const struct weight *weight)
{
	sum->samples += weight->samples;
	for (int slot = 0; slot < TKP_SLOTS; slot++) {
		sum->values[slot] += weight->values[slot];
		sum->squares[slot] += weight->squares[slot];
	}
}

static inline bool weight_has_value(const struct weight *weight)
{
	for (int slot = 0; slot < TKP_SLOTS; slot++) {
		if (weight->values[slot])
			return true;
	}
	return false;
}

/* Stops at zero. */
void weight_subtract(struct weight *sum, const struct weight *weight);
void weights_add(struct weights *sum, const struct weights *weights);
bool weights_have_value(const struct weights *weights);

/* The part of a sample's times that falls in `wall_ns` of its wall time. The part's count and
 * squares are zero. */
struct weight weight_part(const struct weight *weight, uint64_t wall_ns);

/* In the table's order. */
struct metric_list {
	enum tkp_metric items[TKP_METRICS];
	size_t count;
};

/* Those in the same group as `metric`. */
struct metric_list metrics_beside(enum tkp_metric metric);
/* CPU and wall time, and then the heap's metrics if they are wanted. */
struct metric_list all_metrics(bool with_heap);

/* A value in its metric's unit: "1.25 s", "3.4 MiB" or "12,345". */
struct phrase say_value(enum tkp_metric metric, uint64_t value);
/* Such as "2 s of CPU time" or "12,345 allocations". */
struct phrase say_amount(enum tkp_metric metric, uint64_t value);
/* The amounts of time, and any allocated bytes, with `joint` between. The caller frees it. */
char *describe_sums(const struct weights *weights, const char *joint);
/* Divided by its unit's divisor, and rounded. */
uint64_t scaled_value(const struct weight *weight, enum tkp_metric metric);

#endif
