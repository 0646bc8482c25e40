#include <stdlib.h>

#include "session/median.h"
#include "thread/schedule.h"
#include "unit.h"

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

TEST(median_is_unknown_until_there_are_enough_values)
{
	static struct tkp_median median;

	for (int count = 0; count < TKP_MEDIAN_MIN_VALUES; count++) {
		assert_int_equal(tkp_median_get(&median), 0);
		tkp_median_add(&median, 40);
	}
	assert_int_equal(tkp_median_get(&median), 40);
}

TEST(median_is_within_one_percent_at_every_scale)
{
	static struct tkp_median median;
	uint64_t values[1001];
	uint64_t seed = 1;

	for (int bits = 1; bits < 64; bits++) {
		uint64_t exact;

		memset(&median, 0, sizeof median);
		for (size_t at = 0; at < TKP_COUNT(values); at++) {
			values[at] = at % 10 ? draw(&seed, UINT64_C(1) << bits) : UINT64_MAX;
			tkp_median_add(&median, values[at]);
		}
		qsort(values, TKP_COUNT(values), sizeof *values, ascending);
		exact = values[TKP_COUNT(values) / 2];
		assert_in_range(tkp_median_get(&median), exact - exact / 100, exact + exact / 100);
	}
}

TEST(each_period_has_one_tick_at_an_even_chance)
{
	const struct tkp_schedule schedule = { .origin_ns = 5000, .period_ns = TKP_MS, .seed = 7 };
	unsigned tenths[10] = { 0 };

	assert_int_equal(tkp_ticks_due(&schedule, 0), 0);
	for (uint64_t tick = 0; tick < 100000; tick++) {
		uint64_t instant = tkp_tick_instant(&schedule, tick);

		assert_int_equal((instant - schedule.origin_ns) / TKP_MS, tick);
		assert_int_equal(tkp_ticks_due(&schedule, instant - 1), tick);
		assert_int_equal(tkp_ticks_due(&schedule, instant), tick + 1);
		tenths[(instant - schedule.origin_ns) % TKP_MS / (TKP_MS / 10)]++;
	}
	for (size_t at = 0; at < TKP_COUNT(tenths); at++)
		assert_in_range(tenths[at], 9600, 10400);
}
