/* What is done about the blocks that were freed at once. */
#include "source/heap/churn.h"
#include "unit.h"

#define INTERVAL (512 * TKP_KIB)
#define SAMPLES 40000

struct outcome {
	uint64_t kept;
	uint64_t bytes;
};

static struct outcome offer(struct tkp_heap_churn *churn, uint64_t start_ns, uint64_t rate,
			    uint64_t key, uint64_t size)
{
	struct outcome outcome = { 0 };

	for (uint64_t at = 0; at < SAMPLES; at++) {
		struct tkp_heap_block block = {
			.key = key, .size = size, .interval = INTERVAL, .thinned_interval = INTERVAL
		};

		if (!tkp_heap_churn_keeps(churn, &block, start_ns + at * TKP_SECOND / rate,
					  tkp_mix(at)))
			continue;
		outcome.kept++;
		outcome.bytes += tkp_heap_estimate(size, size, block.thinned_interval, 0).bytes;
	}
	return outcome;
}

TEST(freed_blocks_are_thinned_at_a_high_rate_and_keep_their_bytes)
{
	for (uint64_t size = 64; size <= INTERVAL; size *= 64) {
		struct outcome outcome = offer(&(struct tkp_heap_churn){ 0 }, 0, 700, 0, size);
		uint64_t bytes = SAMPLES * tkp_heap_estimate(size, size, INTERVAL, 0).bytes;

		assert_in_range(outcome.kept, SAMPLES / 5, SAMPLES / 3);
		assert_in_range(outcome.bytes, bytes / 100 * 97, bytes / 100 * 103);
	}
}

TEST(live_blocks_are_not_and_nor_are_any_once_the_rate_is_low)
{
	struct tkp_heap_churn churn = { 0 };

	assert_int_equal(offer(&churn, 0, 5000, 1, 64).kept, SAMPLES);
	assert_int_equal(offer(&churn, 100 * TKP_SECOND, 190, 0, 64).kept, SAMPLES);
}

/* Judges one more second, in which the process used `cpu_ms` and so many blocks were sampled. */
static uint32_t doublings_after(struct tkp_heap_churn_load *load, int samples, uint64_t cpu_ms,
				struct tkp_heap_block *block)
{
	block->interval = INTERVAL << load->doublings;
	while (samples-- > 0)
		tkp_heap_churn_add_load(load, block, INTERVAL);
	tkp_heap_churn_judge_load(load, load->since_ns + TKP_SECOND,
				  load->since_cpu_ns + cpu_ms * TKP_MS);
	return load->doublings;
}

TEST(the_interval_follows_the_freed_blocks_for_each_second_of_cpu_time)
{
	struct tkp_heap_churn_load load = { 0 };
	struct tkp_heap_block freed = { .size = 64 };
	struct tkp_heap_block live = { .size = 64, .key = 1 };

	assert_int_equal(doublings_after(&load, 5000, 1000, &live), 0);
	assert_int_equal(doublings_after(&load, 5000, 32000, &freed), 0);
	assert_int_equal(doublings_after(&load, 20, 10, &freed), 0);
	assert_int_equal(doublings_after(&load, 250, 1000, &freed), 1);
	assert_int_equal(doublings_after(&load, 125, 1000, &freed), 1);
	assert_int_equal(doublings_after(&load, 5000, 1000, &freed), 2);
	assert_int_equal(doublings_after(&load, 10, 1000, &freed), 0);
}
