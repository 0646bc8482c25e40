/* The library does not link libm, so the three functions that it needs are here. */
#include "aggregate/heap_estimate.h"

#define FRACTION_BITS 32
#define LN_2 UINT64_C(2977044472) /* with that many fraction bits */
#define NEWTON_STEPS 6

/* Minus the binary logarithm of `random` / 2^64. Squaring doubles a logarithm, and so brings out
 * its next bit. */
static uint64_t minus_log2(uint64_t random)
{
	int zeros = __builtin_clzll(random | 1);
	uint64_t mantissa = (random | 1) << zeros;
	uint64_t fraction = 0;

	for (int bit = 0; bit < FRACTION_BITS; bit++) {
		uint64_t square = (uint64_t)((unsigned __int128)mantissa * mantissa >> 64);
		uint64_t carry = square >> 63;

		fraction = fraction << 1 | carry;
		mantissa = square << (1 - carry);
	}
	return ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
}

uint64_t tkp_heap_draw_gap(uint64_t interval, uint64_t random)
{
	unsigned __int128 minus_log = (unsigned __int128)minus_log2(random) * LN_2 >> FRACTION_BITS;

	return (uint64_t)(minus_log * interval >> FRACTION_BITS);
}

/* 1 - e^(-size / interval), from its series for a small part of the block. A chance of p for one
 * half is p (2 - p) for the whole. */
static double chance_of_sample(uint64_t size, uint64_t interval)
{
	double ratio = (double)size / (double)interval;
	unsigned halvings = 0;
	double chance;

	for (; ratio > 0x1p-12; halvings++)
		ratio /= 2;
	for (chance = ratio * (1 - ratio / 2 * (1 - ratio / 3)); halvings > 0; halvings--)
		chance *= 2 - chance;
	return chance < 1 ? chance : 1;
}

static double uniform(uint64_t random)
{
	return (double)(random >> 11) * 0x1p-53;
}

uint64_t tkp_standard_deviation(double variance)
{
	double root = 1;

	if (variance < 0.25)
		return 0;
	while (root * root * 16 < variance)
		root *= 4;
	for (int step = 0; step < NEWTON_STEPS; step++)
		root = (root + variance / root) / 2;
	return (uint64_t)(root + 0.5);
}

/* The file holds deviations, so a variance is the square of a whole number from the start. */
static double nearest_square(double variance)
{
	double deviation = (double)tkp_standard_deviation(variance);

	return deviation * deviation;
}

struct tkp_heap_values tkp_heap_estimate(uint64_t size, uint64_t counted_size, uint64_t interval,
					 uint64_t random)
{
	double chance = chance_of_sample(size, interval);
	double count = 1 / chance;
	double bytes = (double)counted_size * count;
	double fraction = count - (double)(uint64_t)count;

	return (struct tkp_heap_values){
		.samples = 1,
		.bytes = (uint64_t)(bytes + 0.5),
		.count = (uint64_t)count + (uniform(random) < fraction),
		.bytes_variance = nearest_square(bytes * bytes * (1 - chance)),
		.count_variance =
			nearest_square(count * count * (1 - chance) + fraction * (1 - fraction)),
	};
}

bool tkp_heap_survives_thinning(uint64_t size, uint64_t interval, uint64_t longer, uint64_t random)
{
	return uniform(random) * chance_of_sample(size, interval) < chance_of_sample(size, longer);
}
