#include "model/weight.h"

#include "common/containers.h"

struct weight weight_part(const struct weight *weight, uint64_t wall_ns)
{
	struct weight part = { 0 };

	for (int metric = 0; metric < TKP_METRICS; metric++) {
		if (tkp_metrics[metric].kind == TKP_METRIC_SUMMED)
			part.values[metric] = tkp_mul_div(weight->values[metric], wall_ns,
							  weight->values[TKP_METRIC_WALL]);
	}
	return part;
}

struct metric_list metrics_of(const struct weight *weight)
{
	struct metric_list list = { 0 };

	for (enum tkp_metric metric = 0; metric < TKP_METRICS; metric++) {
		if (tkp_metrics[metric].in_every_profile || weight->values[metric])
			list.items[list.count++] = metric;
	}
	return list;
}

struct phrase say_value(enum tkp_metric metric, uint64_t value)
{
	static struct phrase (*const say[TKP_UNITS])(uint64_t) = {
		[TKP_UNIT_NANOSECONDS] = say_duration,
		[TKP_UNIT_BYTES] = say_size,
		[TKP_UNIT_COUNT] = say_count,
	};

	return say[tkp_metrics[metric].unit](value);
}

char *describe_weight(const struct weight *weight, const char *joint)
{
	struct metric_list metrics = metrics_of(weight);
	char *text = NULL;

	for (size_t at = 0; at < metrics.count; at++) {
		enum tkp_metric metric = metrics.items[at];

		extend_text(&text, joint, say_value(metric, weight->values[metric]).text);
		extend_text(&text, " of ", tkp_metrics[metric].noun);
	}
	return text;
}

uint64_t scaled_value(const struct weight *weight, enum tkp_metric metric)
{
	uint64_t divisor = tkp_units[tkp_metrics[metric].unit].divisor;

	return (weight->values[metric] + divisor / 2) / divisor;
}
