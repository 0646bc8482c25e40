/* Plays invented costs to the budget, and keeps what it let them spend. */
#include "aggregate/budget.h"
#include "unit.h"

#define STEP_NS (10 * TKP_MS)
#define PERCENT (TKP_PPM / 100)

/* Costs are in millionths of a core, at the full rates. */
struct load {
	uint64_t ppm[TKP_RATES];
	uint64_t fixed_ppm;
	uint64_t host_cores;
};

struct trial {
	struct tkp_budget budget;
	struct tkp_cost_reading reading;
	unsigned changes;
};

static void begin(struct trial *trial)
{
	*trial = (struct trial){ .budget = { .ppm = PERCENT,
					     .periods_ns = { 50 * TKP_MS, 10 * TKP_MS } } };
	tkp_budget_begin(&trial->budget, &trial->reading);
}

/* Returns what was spent, in millionths of a core. */
static uint64_t play(struct trial *trial, struct load load, uint64_t seconds)
{
	struct tkp_cost_reading *reading = &trial->reading;
	uint64_t spent_ns = seconds * TKP_SECOND / TKP_PPM * load.fixed_ppm;

	trial->changes = 0;
	for (uint64_t step = 0; step < seconds * TKP_SECOND / STEP_NS; step++) {
		reading->time_ns += STEP_NS;
		reading->host_cpu_ns += STEP_NS * load.host_cores;
		reading->fixed_ns += STEP_NS / TKP_PPM * load.fixed_ppm;
		for (int rate = 0; rate < TKP_RATES; rate++) {
			uint64_t ns = STEP_NS / TKP_PPM * load.ppm[rate] /
				      tkp_max(trial->budget.strides[rate], 1);

			reading->cost_ns[rate] += ns;
			spent_ns += ns;
		}
		trial->changes += tkp_budget_review(&trial->budget, reading);
	}
	return spent_ns / seconds / (TKP_SECOND / TKP_PPM);
}

TEST(a_cost_within_the_budget_changes_no_rate_and_nor_does_a_burst)
{
	struct trial trial;

	begin(&trial);
	play(&trial, (struct load){ .ppm = { 4 * PERCENT } }, 1);
	assert_int_equal(trial.changes, 0);
	play(&trial, (struct load){ .ppm = { PERCENT / 2, PERCENT * 2 / 5 } }, 600);
	assert_int_equal(trial.changes, 0);
}

TEST(any_steady_cost_settles_between_a_third_of_the_budget_and_all_of_it)
{
	for (uint64_t ppm = PERCENT * 11 / 10; ppm < 150 * PERCENT; ppm += ppm / 7) {
		struct load load = { .ppm = { ppm } };
		struct trial trial;

		begin(&trial);
		/* The first balance, and what a change takes to react, are all that is overspent.
		 */
		assert_in_range(play(&trial, load, 100), 1, PERCENT * 107 / 100);
		assert_in_range(play(&trial, load, 300), PERCENT / 3, PERCENT);
		assert_in_range(trial.changes, 0, 2);
		assert_false(trial.budget.is_out_of_reach);
	}
}

TEST(a_cheap_rate_is_not_lowered_for_a_dear_one)
{
	struct trial trial;

	begin(&trial);
	play(&trial, (struct load){ .ppm = { 60 * PERCENT, PERCENT / 8 } }, 100);
	assert_int_equal(trial.budget.strides[TKP_RATE_TICKS], 128);
	assert_int_equal(trial.budget.strides[TKP_RATE_CPU], 1);
}

TEST(rates_rise_again_when_the_load_has_gone)
{
	struct trial trial;

	begin(&trial);
	play(&trial, (struct load){ .ppm = { 60 * PERCENT, 5 * PERCENT } }, 100);
	assert_true(trial.budget.strides[TKP_RATE_CPU] > 1);
	play(&trial, (struct load){ .ppm = { PERCENT / 5, PERCENT / 5 } }, 60);
	assert_int_equal(trial.budget.strides[TKP_RATE_TICKS], 1);
	assert_int_equal(trial.budget.strides[TKP_RATE_CPU], 1);
}

TEST(the_budget_grows_with_the_cpu_time_of_the_host)
{
	struct trial trial;

	begin(&trial);
	play(&trial, (struct load){ .ppm = { 0, 6 * PERCENT }, .host_cores = 8 }, 100);
	assert_int_equal(trial.changes, 0);
	play(&trial, (struct load){ .ppm = { 0, 6 * PERCENT }, .host_cores = 4 }, 100);
	assert_int_equal(trial.budget.strides[TKP_RATE_CPU], 2);
}

TEST(a_fixed_cost_counts_but_does_not_drive_the_rates_down_without_end)
{
	struct load load = { .ppm = { 4 * PERCENT }, .fixed_ppm = PERCENT / 2 };
	struct trial trial;

	begin(&trial);
	play(&trial, load, 100);
	assert_in_range(play(&trial, load, 100), PERCENT / 2, PERCENT);
	assert_false(trial.budget.is_out_of_reach);
	load.fixed_ppm = 3 * PERCENT;
	play(&trial, load, 100);
	assert_int_equal(trial.budget.strides[TKP_RATE_TICKS], 16);
	assert_true(trial.budget.is_out_of_reach);
}
