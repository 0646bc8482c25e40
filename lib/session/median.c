#include "session/median.h"

#define STEP_BITS 6
#define STEPS (1U << STEP_BITS)

static uint32_t bucket_of(uint64_t value)
{
	unsigned shift;

	if (value < STEPS)
		return (uint32_t)value;
	shift = 63 - (unsigned)__builtin_clzll(value) - STEP_BITS;
	return shift * STEPS + (uint32_t)(value >> shift);
}

static uint64_t middle_of(uint32_t bucket)
{
	unsigned shift;

	if (bucket < STEPS)
		return bucket;
	shift = bucket / STEPS - 1;
	return ((uint64_t)(STEPS + bucket % STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

void tkp_median_add(struct tkp_median *median, uint64_t value)
{
	uint32_t bucket = bucket_of(value);
	uint64_t rank = median->count++ / 2;

	median->buckets[bucket]++;
	if (bucket < median->middle)
		median->below++;
	while (median->below > rank)
		median->below -= median->buckets[--median->middle];
	while (median->below + median->buckets[median->middle] <= rank)
		median->below += median->buckets[median->middle++];
}

uint64_t tkp_median_get(const struct tkp_median *median)
{
	return median->count < TKP_MEDIAN_MIN_VALUES ? 0 : middle_of(median->middle);
}
