/* Chooses the rates at which sampling stays within its budget. Like the estimator it reads nothing
 * itself, and belongs to the flusher.
 *
 * The budget is paid into a balance as time passes, and costs are taken out. Rates are lowered only
 * when the balance is overdrawn, so a burst such as the start changes nothing. */
#ifndef TKP_AGGREGATE_BUDGET_H
#define TKP_AGGREGATE_BUDGET_H

#include "runtime/cost.h"
#include "util/util.h"

/* The balance starts with, and holds at most, the budget of so long. */
#define TKP_BUDGET_BURST_NS (5 * TKP_SECOND)

/* Running totals. */
struct tkp_cost_reading {
	uint64_t time_ns;
	uint64_t host_cpu_ns; /* without ours */
	uint64_t fixed_ns;    /* the cost that does not fall with any rate */
	uint64_t cost_ns[TKP_RATES];
};

struct tkp_budget {
	uint64_t ppm;
	uint64_t periods_ns[TKP_RATES]; /* at the full rate; 0 for a rate that is not in use */
	/* One sample is taken in so many of those periods; a power of two. */
	uint32_t strides[TKP_RATES];
	bool is_out_of_reach; /* lower rates cannot make up for what it costs */

	int64_t balance_ns;
	uint64_t earned_a_second_ns; /* lately */
	struct tkp_cost_reading last;

	/* Since rates were last chosen. */
	struct tkp_cost_reading chosen;
	uint64_t earned_ns;
	int64_t floor_ns; /* a lower balance calls for a new choice at once */
};

/* `ppm` and `periods_ns` must be set. */
void tkp_budget_begin(struct tkp_budget *budget, const struct tkp_cost_reading *now);
/* Returns whether the strides have changed. */
bool tkp_budget_review(struct tkp_budget *budget, const struct tkp_cost_reading *now);

/* The next review is due at this time, or once this much more has been spent. */
uint64_t tkp_budget_due_ns(const struct tkp_budget *budget);
uint64_t tkp_budget_slack_ns(const struct tkp_budget *budget);

#endif
