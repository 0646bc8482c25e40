#include "model/weight.h"

#include <math.h>
#include <stdio.h>

#include "common/containers.h"

void weight_subtract(struct weight *sum, const struct weight *weight)
{
	sum->samples = tkp_sat_sub(sum->samples, weight->samples);
	for (int slot = 0; slot < TKP_SLOTS; slot++) {
		sum->values[slot] = tkp_sat_sub(sum->values[slot], weight->values[slot]);
		sum->squares[slot] = fmax(sum->squares[slot] - weight->squares[slot], 0);
	}
}

void weights_add(struct weights *sum, const struct weights *weights)
{
	for (int group = 0; group < TKP_GROUPS; group++)
		weight_add(&sum->of[group], &weights->of[group]);
}

bool weights_have_value(const struct weights *weights)
{
	for (int group = 0; group < TKP_GROUPS; group++) {
		if (weight_has_value(&weights->of[group]))
			return true;
	}
	return false;
}

struct weight weight_part(const struct weight *weight, uint64_t wall_ns)
{
	struct weight part = { 0 };

	for (int metric = 0; metric < TKP_TIME_METRICS; metric++)
		part.values[metric] = tkp_mul_div(weight->values[metric], wall_ns,
						  weight->values[TKP_METRIC_WALL]);
	return part;
}

struct metric_list metrics_beside(enum tkp_metric metric)
{
	struct metric_list list = { 0 };

	for (enum tkp_metric other = 0; other < TKP_METRICS; other++) {
		if (group_of(other) == group_of(metric))
			list.items[list.count++] = other;
	}
	return list;
}

struct metric_list all_metrics(bool with_heap)
{
	struct metric_list list = { 0 };

	for (enum tkp_metric metric = 0; metric < TKP_METRICS; metric++) {
		if (is_time_metric(metric) || (with_heap && is_heap_metric(metric)))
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

struct phrase say_amount(enum tkp_metric metric, uint64_t value)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%.30s %s%s", say_value(metric, value).text,
		 tkp_metrics[metric].unit == TKP_UNIT_COUNT ? "" : "of ", tkp_metrics[metric].noun);
	return phrase;
}

char *describe_sums(const struct weights *weights, const char *joint)
{
	char *text = NULL;

	for (enum tkp_metric metric = 0; metric < TKP_METRICS; metric++) {
		const struct tkp_metric_info *info = &tkp_metrics[metric];
		uint64_t value = weights_value(weights, metric);

		if (info->kind == TKP_METRIC_SUMMED && info->unit != TKP_UNIT_COUNT &&
		    (value || is_time_metric(metric)))
			extend_text(&text, joint, say_amount(metric, value).text);
	}
	return text;
}

uint64_t scaled_value(const struct weight *weight, enum tkp_metric metric)
{
	uint64_t divisor = tkp_units[tkp_metrics[metric].unit].divisor;

	return (weight->values[slot_of(metric)] + divisor / 2) / divisor;
}
