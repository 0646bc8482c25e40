/* The maths of sampling allocations by their bytes. Each byte is picked with the same chance, once
 * in `interval` bytes on average, and a block is sampled if any of its bytes is. */
#ifndef TKP_AGGREGATE_HEAP_ESTIMATE_H
#define TKP_AGGREGATE_HEAP_ESTIMATE_H

#include "util/util.h"

/* What some sampled blocks stand for. */
struct tkp_heap_values {
	uint64_t samples;
	uint64_t bytes;
	uint64_t count;
	double bytes_variance;
	double count_variance;
};

/* Each `random` is 64 fresh random bits. */

/* The bytes before the next one that is picked. It uses no floating point, whose flags and traps
 * are the host's. */
uint64_t tkp_heap_draw_gap(uint64_t interval, uint64_t random);
/* For one block that was sampled by its `size`, and counts as `counted_size`. Its count is rounded
 * at random, so that sums of counts are unbiased. */
struct tkp_heap_values tkp_heap_estimate(uint64_t size, uint64_t counted_size, uint64_t interval,
					 uint64_t random);
/* Whether a block that was sampled at `interval` stays, as if it had been sampled at `longer`. */
bool tkp_heap_survives_thinning(uint64_t size, uint64_t interval, uint64_t longer, uint64_t random);

/* The square root, rounded. */
uint64_t tkp_standard_deviation(double variance);

#endif
