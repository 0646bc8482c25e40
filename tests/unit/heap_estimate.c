#include <math.h>

#include "aggregate/heap_estimate.h"
#include "unit.h"

#define INTERVAL UINT64_C(4096)

static uint64_t random_bits(uint64_t *seed)
{
	return tkp_mix((*seed)++);
}

TEST(heap_gaps_are_those_of_the_exponential_distribution)
{
	uint64_t seed = 1;

	for (int round = 0; round < 10000; round++) {
		uint64_t random = random_bits(&seed) >> round % 60 | 1;
		double exact = -log((double)random * 0x1p-64) * (double)TKP_GIB;

		assert_true(fabs((double)tkp_heap_draw_gap(TKP_GIB, random) - exact) < 8);
	}
	assert_int_equal(tkp_heap_draw_gap(INTERVAL, UINT64_MAX), 0);
	assert_int_equal(tkp_heap_draw_gap(INTERVAL, 0), (uint64_t)(64 * log(2) * INTERVAL));
}

TEST(a_sampled_block_stands_for_its_size_over_its_chance)
{
	for (uint64_t size = 1; size < 100 * INTERVAL; size += 1 + size / 7) {
		double chance = -expm1(-(double)size / INTERVAL);
		struct tkp_heap_values values = tkp_heap_estimate(size, INTERVAL, size);

		assert_true(fabs((double)values.bytes - (double)size / chance) < 0.501);
		assert_true(fabs((double)values.count - 1 / chance) < 1.001);
		assert_true(fabs(sqrt(values.bytes_variance) -
				 (double)size * sqrt(1 - chance) / chance) < 0.51);
	}
	assert_int_equal(tkp_heap_estimate(TKP_GIB, INTERVAL, 0).bytes, TKP_GIB);
}

/* Samples 20,000 blocks of one size, and thins them to twice the interval so many times. */
static struct tkp_heap_values estimate_blocks(uint64_t size, unsigned thinnings, uint64_t *seed)
{
	struct tkp_heap_values sum = { 0 };

	for (uint64_t block = 0; block < 20000; block++) {
		bool is_kept = tkp_heap_draw_gap(INTERVAL, random_bits(seed)) < size;
		struct tkp_heap_values values;

		for (unsigned done = 0; is_kept && done < thinnings; done++)
			is_kept = tkp_heap_survives_thinning(
				size, INTERVAL << done, 2 * INTERVAL << done, random_bits(seed));
		if (!is_kept)
			continue;
		values = tkp_heap_estimate(size, INTERVAL << thinnings, random_bits(seed));
		sum.bytes += values.bytes;
		sum.count += values.count;
		sum.bytes_variance += values.bytes_variance;
	}
	return sum;
}

TEST(heap_estimates_are_unbiased_and_within_their_margin_also_after_thinning)
{
	const uint64_t sizes[] = { 1000, INTERVAL, 3 * INTERVAL };
	unsigned covered = 0;
	uint64_t seed = 1;

	for (size_t kind = 0; kind < 2 * TKP_COUNT(sizes); kind++) {
		uint64_t size = sizes[kind / 2];
		uint64_t bytes = 0;
		uint64_t count = 0;

		for (int run = 0; run < 25; run++) {
			struct tkp_heap_values sum = estimate_blocks(size, kind % 2 ? 2 : 0, &seed);

			bytes += sum.bytes;
			count += sum.count;
			covered += fabs((double)sum.bytes - 20000.0 * (double)size) <
				   1.96 * sqrt(sum.bytes_variance);
		}
		assert_in_range(bytes / size, 491000, 509000);
		assert_in_range(count, 491000, 509000);
	}
	assert_in_range(covered, 135, 149);
}
