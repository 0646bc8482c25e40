#include "aggregate/budget.h"

#define PERIOD_MAX_NS (60 * TKP_SECOND)
#define DEBT_MAX_NS (60 * TKP_SECOND)
/* Cost comes in a lump at each tick, so it is judged over several. */
#define JUDGED_TICKS 2
#define JUDGED_MIN_NS TKP_SECOND
/* The share of the budget that is planned for, in percent: with room for noise, or to repay. */
#define PLANNED 85
#define PLANNED_IN_DEBT 60
/* What sampling keeps, however high the fixed cost. */
#define PLANNED_MIN 25
/* A burst says little about what follows it, so a stride grows by no more than this at a time. */
#define STEP_MAX 32

static uint64_t judged_ns(const struct tkp_budget *budget)
{
	return tkp_max(JUDGED_MIN_NS, JUDGED_TICKS * budget->periods_ns[TKP_RATE_TICKS] *
					      budget->strides[TKP_RATE_TICKS]);
}

static int64_t earned_in(const struct tkp_budget *budget, uint64_t ns)
{
	return (int64_t)tkp_mul_div(budget->earned_a_second_ns, ns, TKP_SECOND);
}

static void begin_judging(struct tkp_budget *budget)
{
	budget->chosen = budget->last;
	budget->earned_ns = 0;
	budget->floor_ns = budget->balance_ns - earned_in(budget, judged_ns(budget));
	if (budget->floor_ns > 0)
		budget->floor_ns = 0;
}

void tkp_budget_begin(struct tkp_budget *budget, const struct tkp_cost_reading *now)
{
	for (int rate = 0; rate < TKP_RATES; rate++)
		budget->strides[rate] = 1;
	budget->earned_a_second_ns = budget->ppm * (TKP_SECOND / TKP_PPM);
	budget->balance_ns = earned_in(budget, TKP_BUDGET_BURST_NS);
	budget->last = *now;
	begin_judging(budget);
}

static void update_balance(struct tkp_budget *budget, const struct tkp_cost_reading *now)
{
	uint64_t elapsed_ns = now->time_ns - budget->last.time_ns;
	uint64_t earned_ns = tkp_mul_div(
		tkp_max(elapsed_ns, tkp_sat_sub(now->host_cpu_ns, budget->last.host_cpu_ns)),
		budget->ppm, TKP_PPM);

	budget->earned_ns += earned_ns;
	budget->earned_a_second_ns =
		tkp_mul_div(budget->earned_ns, TKP_SECOND, now->time_ns - budget->chosen.time_ns);
	budget->balance_ns += (int64_t)(earned_ns - (now->fixed_ns - budget->last.fixed_ns));
	for (int rate = 0; rate < TKP_RATES; rate++)
		budget->balance_ns -= (int64_t)(now->cost_ns[rate] - budget->last.cost_ns[rate]);
	if (budget->balance_ns > earned_in(budget, TKP_BUDGET_BURST_NS))
		budget->balance_ns = earned_in(budget, TKP_BUDGET_BURST_NS);
	budget->last = *now;
}

/* Halves the dearest rate until the sum fits, so a cheap one is not lowered for another's sake. */
static void fit(const struct tkp_budget *budget, uint64_t costs_ns[TKP_RATES], uint64_t allowed_ns,
		uint32_t strides[TKP_RATES])
{
	for (;;) {
		uint64_t total_ns = 0;
		int dearest = -1;

		for (int rate = 0; rate < TKP_RATES; rate++) {
			uint64_t period_ns = budget->periods_ns[rate] * strides[rate];

			total_ns += costs_ns[rate];
			if (period_ns && 2 * period_ns <= PERIOD_MAX_NS &&
			    costs_ns[rate] > allowed_ns / 2 / TKP_RATES &&
			    (dearest < 0 || costs_ns[rate] > costs_ns[dearest]))
				dearest = rate;
		}
		if (total_ns <= allowed_ns || dearest < 0)
			return;
		costs_ns[dearest] /= 2;
		strides[dearest] *= 2;
	}
}

static bool choose_strides(struct tkp_budget *budget)
{
	bool in_debt = budget->balance_ns < 0;
	uint64_t percent_ns = budget->earned_ns / 100;
	uint64_t fixed_ns = budget->last.fixed_ns - budget->chosen.fixed_ns;
	uint64_t allowed_ns =
		tkp_max(tkp_sat_sub(percent_ns * (in_debt ? PLANNED_IN_DEBT : PLANNED), fixed_ns),
			percent_ns * PLANNED_MIN);
	uint64_t at_full_rate_ns[TKP_RATES];
	uint32_t strides[TKP_RATES];
	uint64_t spent_ns = 0;
	bool has_changed = false;

	for (int rate = 0; rate < TKP_RATES; rate++) {
		int64_t cost_ns =
			(int64_t)(budget->last.cost_ns[rate] - budget->chosen.cost_ns[rate]);

		cost_ns = cost_ns > 0 ? cost_ns : 0;
		spent_ns += (uint64_t)cost_ns;
		at_full_rate_ns[rate] = (uint64_t)cost_ns * budget->strides[rate];
		strides[rate] = 1;
	}
	if (!in_debt && spent_ns > allowed_ns)
		return false;
	fit(budget, at_full_rate_ns, allowed_ns, strides);
	for (int rate = 0; rate < TKP_RATES; rate++) {
		uint32_t stride =
			(uint32_t)tkp_min(strides[rate], STEP_MAX * budget->strides[rate]);

		has_changed |= stride != budget->strides[rate];
		budget->strides[rate] = stride;
	}
	return has_changed;
}

bool tkp_budget_review(struct tkp_budget *budget, const struct tkp_cost_reading *now)
{
	bool has_changed;

	if (now->time_ns <= budget->last.time_ns)
		return false;
	update_balance(budget, now);
	if (now->time_ns < tkp_budget_due_ns(budget) && budget->balance_ns >= budget->floor_ns)
		return false;
	has_changed = choose_strides(budget);
	if (budget->balance_ns < -earned_in(budget, DEBT_MAX_NS)) {
		budget->balance_ns = -earned_in(budget, DEBT_MAX_NS);
		budget->is_out_of_reach |= !has_changed;
	}
	begin_judging(budget);
	return has_changed;
}

uint64_t tkp_budget_due_ns(const struct tkp_budget *budget)
{
	return budget->chosen.time_ns + judged_ns(budget);
}

uint64_t tkp_budget_slack_ns(const struct tkp_budget *budget)
{
	/* Only a part of the cost is charged as it arises, so this errs on the early side. */
	return tkp_max((uint64_t)(budget->balance_ns - budget->floor_ns) / 2,
		       (uint64_t)earned_in(budget, JUDGED_MIN_NS / 4));
}
