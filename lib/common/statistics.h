/* Summaries of repeated measurements. A value that is not a number stands for a missing one. */
#ifndef COMMON_STATISTICS_H
#define COMMON_STATISTICS_H

#include "common/containers.h"

/* Zeroed memory is an empty one. */
struct values {
	double *items;
	size_t count;
	size_t capacity;
};

/* Each is not a number if there are no values. */
double median_of(const struct values *values);
double mean_of(const struct values *values);
/* The sample standard deviation. */
double deviation_of(const struct values *values);
/* The median distance from the median. */
double spread_of(const struct values *values);

/* The chance that a fair coin gives a result as uneven as this, either way round. */
double sign_test(size_t ups, size_t downs);

#endif
