#include "common/statistics.h"

#include <math.h>

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Of the values, or of their distances from `centre` if there is one. */
static double median_around(const struct values *values, const double *centre)
{
	struct values sorted = { 0 };
	double median = NAN;

	for (size_t at = 0; at < values->count; at++) {
		if (!isnan(values->items[at]))
			ARRAY_PUSH(&sorted) =
				centre ? fabs(values->items[at] - *centre) : values->items[at];
	}
	ARRAY_SORT(&sorted, ascending);
	if (sorted.count > 0)
		median =
			(sorted.items[(sorted.count - 1) / 2] + sorted.items[sorted.count / 2]) / 2;
	free(sorted.items);
	return median;
}

double median_of(const struct values *values)
{
	return median_around(values, NULL);
}

double spread_of(const struct values *values)
{
	double median = median_of(values);

	return median_around(values, &median);
}

double mean_of(const struct values *values)
{
	size_t count = 0;
	double sum = 0;

	for (size_t at = 0; at < values->count; at++) {
		if (!isnan(values->items[at])) {
			sum += values->items[at];
			count++;
		}
	}
	return count ? sum / (double)count : NAN;
}

double deviation_of(const struct values *values)
{
	double mean = mean_of(values);
	double squares = 0;
	size_t count = 0;

	for (size_t at = 0; at < values->count; at++) {
		if (!isnan(values->items[at])) {
			squares += (values->items[at] - mean) * (values->items[at] - mean);
			count++;
		}
	}
	return count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
}

double sign_test(size_t ups, size_t downs)
{
	double tosses = (double)(ups + downs);
	double log_chance = -tosses * M_LN2;
	double tail = 0;

	for (size_t heads = 0; heads <= tkp_min(ups, downs); heads++) {
		tail += exp(log_chance);
		log_chance += log((tosses - (double)heads) / (double)(heads + 1));
	}
	return fmin(2 * tail, 1);
}
