#include "model/margin.h"

#include <math.h>

/* The 95% point of the normal distribution, for one share. */
#define DEVIATIONS 1.96
/* The 95% point of Kolmogorov's distribution, for the worst of many shares. */
#define KOLMOGOROV 1.36
/* The rule of three: a function that none of n samples saw may have a share of 3 / n. */
#define UNSEEN_SAMPLES 3

/* A run of samples is uncertain by about one sample, however long it is. */
static double square_of_run(uint64_t value, uint64_t samples, uint64_t period)
{
	double one = (double)tkp_min(value, tkp_max(period, value / samples));

	return one * one;
}

void set_squares(struct weight *weight, const struct process *process)
{
	const uint64_t periods[TKP_TIME_METRICS] = {
		[TKP_METRIC_CPU] = tkp_max(cpu_resolution_ns(process),
					   process->period_ns * process->strides.cpu),
		[TKP_METRIC_WALL] = process->wall_period_ns * tkp_max(process->strides.wall, 1),
	};
	uint64_t wall_ns = weight->values[TKP_METRIC_WALL];

	if (weight->samples == 0)
		return;
	for (int metric = 0; metric < TKP_TIME_METRICS; metric++)
		weight->squares[metric] =
			square_of_run(weight->values[metric], weight->samples, periods[metric]);
	/* Its wall time is a share of the looks, so it has its share of their squares. */
	if (is_counted_in_cpu_periods(process, weight))
		weight->squares[TKP_METRIC_WALL] =
			(double)wall_ns *
			(double)tkp_max(wall_ns / weight->samples, periods[TKP_METRIC_WALL]);
}

double share_variance(const struct weight *part, const struct weight *whole, enum tkp_metric metric)
{
	double total = (double)whole->values[slot_of(metric)];
	double inside = part->squares[slot_of(metric)];
	double outside = fmax(whole->squares[slot_of(metric)] - inside, 0);
	double share;

	if (total == 0)
		return 0;
	share = (double)part->values[slot_of(metric)] / total;
	/* Independent samples of time also form runs by chance, which makes the first estimate too
	 * low. Their variance is then the number of runs on either side. */
	return fmax(inside * (1 - share) * (1 - share) + outside * share * share,
		    !is_time_metric(metric) ? 0 : fmin(inside, outside)) /
	       (total * total);
}

/* One over the effective number of samples; 0 if there are none. */
static double relative_squares(const struct weight *whole, enum tkp_metric metric)
{
	double total = (double)whole->values[slot_of(metric)];

	return total > 0 ? whole->squares[slot_of(metric)] / (total * total) : 0;
}

static uint64_t longest_period_ns(const struct profile *profile)
{
	uint64_t longest_ns = 0;

	for (size_t at = 0; at < profile->processes.count; at++)
		longest_ns = tkp_max(longest_ns, profile->processes.items[at].period_ns);
	return longest_ns;
}

/* Few samples can all fall in one run by chance, so their number limits what is known too. */
static double share_of_one_sample(const struct profile *profile, enum tkp_metric metric)
{
	double total = (double)tkp_max(profile->total.values[slot_of(metric)], 1);
	double by_count = 1 / (double)tkp_max(profile->samples_with[slot_of(metric)], 1);

	/* A huge block is one sample and yet exact, so for bytes the interval is the limit. */
	if (tkp_metrics[metric].unit == TKP_UNIT_BYTES)
		return (double)profile->heap.interval.most / total;
	/* So is a wait for a lock that lasts a period, unless the budget has lowered the rate. */
	if (is_lock_metric(metric) && !profile->counters.held_back.ns)
		return fmin(by_count, (double)longest_period_ns(profile) / total);
	return by_count;
}

static double with_unknown(const struct profile *profile, double noise, enum tkp_metric metric)
{
	if (!is_time_metric(metric) ? profile->total.values[slot_of(metric)] == 0
				    : relative_squares(&profile->total, metric) == 0)
		return 100;
	if (metric == TKP_METRIC_WALL)
		noise += runnable_share(profile);
	else if (metric == TKP_METRIC_CPU)
		noise += tick_bias(profile);
	return 100 * fmin(noise + unknown_share(profile, metric), 1);
}

/* The distance to the far end of Wilson's interval, which holds for few samples too. */
double share_margin(const struct profile *profile, const struct weight *part,
		    enum tkp_metric metric)
{
	const struct weight *whole = &profile->total;
	double share = percent(part->values[slot_of(metric)], whole->values[slot_of(metric)]) / 100;
	double pull = DEVIATIONS * DEVIATIONS *
		      fmax(relative_squares(whole, metric), share_of_one_sample(profile, metric));
	double radius = sqrt(DEVIATIONS * DEVIATIONS * share_variance(part, whole, metric) +
			     pull * pull / 4);

	return with_unknown(profile, (radius + pull * fabs(share - 0.5)) / (1 + pull), metric);
}

double profile_margin(const struct profile *profile, enum tkp_metric metric)
{
	return with_unknown(profile,
			    fmax(KOLMOGOROV * sqrt(relative_squares(&profile->total, metric)),
				 UNSEEN_SAMPLES * share_of_one_sample(profile, metric)),
			    metric);
}

/* The distance to the far end of the score interval of a Poisson count, which holds for few samples
 * too. The variance over the value is what one sample is worth. */
double estimate_margin(double value, double variance)
{
	double half_pull = value > 0 ? DEVIATIONS * DEVIATIONS * variance / value / 2 : 0;

	return half_pull + sqrt(DEVIATIONS * DEVIATIONS * variance + half_pull * half_pull);
}

uint64_t amount_margin(const struct weight *weight, enum tkp_metric metric)
{
	int slot = slot_of(metric);

	return whole_amount(estimate_margin((double)weight->values[slot], weight->squares[slot]));
}

uint64_t part_amount_margin(const struct profile *profile, const struct weight *part,
			    enum tkp_metric metric)
{
	uint64_t margin = amount_margin(part, metric);

	for (int cause = 0; cause < UNKNOWN_CAUSES; cause++)
		margin += profile->unknown.values[cause][slot_of(metric)];
	return margin;
}
