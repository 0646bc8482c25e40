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
	const uint64_t periods[TKP_METRICS] = {
		[TKP_METRIC_CPU] = tkp_max(cpu_resolution_ns(process),
					   process->period_ns * process->strides.cpu),
		[TKP_METRIC_WALL] = process->wall_period_ns * tkp_max(process->strides.wall, 1),
	};
	uint64_t wall_ns = weight->values[TKP_METRIC_WALL];

	if (weight->samples == 0)
		return;
	for (int metric = 0; metric < TKP_METRICS; metric++)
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
	double total = (double)whole->values[metric];
	double inside = part->squares[metric];
	double outside = fmax(whole->squares[metric] - inside, 0);
	double share;

	if (total == 0)
		return 0;
	share = (double)part->values[metric] / total;
	/* Independent samples also form runs by chance, which makes the first estimate too low.
	 * Their variance is then the number of runs on either side. */
	return fmax(inside * (1 - share) * (1 - share) + outside * share * share,
		    fmin(inside, outside)) /
	       (total * total);
}

/* One over the effective number of samples; 0 if there are none. */
static double relative_squares(const struct weight *whole, enum tkp_metric metric)
{
	double total = (double)whole->values[metric];

	return total > 0 ? whole->squares[metric] / (total * total) : 0;
}

/* Few samples can all fall in one run by chance, so their number limits what is known too. */
static double share_of_one_sample(const struct profile *profile, enum tkp_metric metric)
{
	return 1 / (double)tkp_max(profile->samples_with[metric], 1);
}

static double with_unknown(const struct profile *profile, double noise, enum tkp_metric metric)
{
	if (relative_squares(&profile->total, metric) == 0)
		return 100;
	if (metric == TKP_METRIC_WALL)
		noise += runnable_share(profile);
	return 100 * fmin(noise + unknown_share(profile, metric), 1);
}

/* The distance to the far end of Wilson's interval, which holds for few samples too. */
double share_margin(const struct profile *profile, const struct weight *part,
		    enum tkp_metric metric)
{
	const struct weight *whole = &profile->total;
	double share = percent(part->values[metric], whole->values[metric]) / 100;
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
