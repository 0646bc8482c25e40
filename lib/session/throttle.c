#include "session/throttle.h"

#include "runtime/counters.h"
#include "runtime/log.h"

/* Reading the process's clock takes time for each of its threads. */
#define REVIEW_GAP_NS (500 * TKP_MS)

static struct tkp_cost_reading read_costs(const struct tkp_throttle *throttle,
					  const struct tkp_target *target)
{
	uint64_t ours_ns = target->profiler_cpu_ns(target) + tkp_counter(TKP_COST_IN_HOST_NS);
	struct tkp_cost_reading reading = {
		.time_ns = tkp_now_ns(),
		.host_cpu_ns = tkp_sat_sub(target->process_cpu_ns(target), ours_ns),
		.fixed_ns = throttle->flushes_ns,
		.cost_ns[TKP_RATE_TICKS] = ours_ns - throttle->flushes_ns,
	};

	/* Only differences are used, so these may wrap. */
	for (enum tkp_rate rate = TKP_RATE_TICKS + 1; rate < TKP_RATES; rate++) {
		reading.cost_ns[rate] = tkp_cost_of(rate);
		reading.cost_ns[TKP_RATE_TICKS] -= reading.cost_ns[rate];
	}
	return reading;
}

static void await_next_review(struct tkp_throttle *throttle)
{
	throttle->reviewed_ns = throttle->budget.last.time_ns;
	tkp_cost_review_after(tkp_budget_slack_ns(&throttle->budget));
}

void tkp_throttle_begin(struct tkp_throttle *throttle, const struct tkp_pipeline *pipeline)
{
	struct tkp_budget *budget = &throttle->budget;
	struct tkp_cost_reading reading;

	tkp_cost_review_after(TKP_NO_REVIEW);
	if (pipeline->settings->opts.budget_ppm == TICKPROF_NO_BUDGET)
		return;
	budget->ppm = pipeline->settings->opts.budget_ppm;
	memcpy(budget->periods_ns, pipeline->periods_ns, sizeof budget->periods_ns);
	reading = read_costs(throttle, pipeline->target);
	tkp_budget_begin(budget, &reading);
	await_next_review(throttle);
}

static bool holds_back(const struct tkp_pipeline *pipeline)
{
	for (enum tkp_rate rate = 0; rate < TKP_RATES; rate++) {
		if (pipeline->estimator.strides[rate] > 1)
			return true;
	}
	return false;
}

bool tkp_throttle_review(struct tkp_throttle *throttle, const struct tkp_pipeline *pipeline)
{
	struct tkp_budget *budget = &throttle->budget;
	uint64_t now_ns = tkp_now_ns();
	struct tkp_cost_reading reading;
	bool has_changed;

	if (!budget->ppm || (now_ns < throttle->reviewed_ns + REVIEW_GAP_NS &&
			     now_ns < tkp_budget_due_ns(budget) && !tkp_cost_awaits_review()))
		return false;
	reading = read_costs(throttle, pipeline->target);
	has_changed = tkp_budget_review(budget, &reading);
	if (has_changed)
		TKP_CALL_SOURCES(pipeline, set_strides, budget->strides);
	await_next_review(throttle);
	if (budget->is_out_of_reach && !throttle->has_given_notice)
		tkp_log("sampling costs more than TICKPROF_BUDGET even at its lowest rates; a longer TICKPROF_FLUSH costs less");
	throttle->has_given_notice = budget->is_out_of_reach;
	return has_changed;
}

void tkp_throttle_count_time(struct tkp_throttle *throttle, const struct tkp_pipeline *pipeline)
{
	uint64_t now_ns = tkp_now_ns();

	if (holds_back(pipeline))
		tkp_count(TKP_HELD_BACK_NS, now_ns - throttle->counted_ns);
	throttle->counted_ns = now_ns;
}

void tkp_throttle_apply(const struct tkp_throttle *throttle, struct tkp_pipeline *pipeline)
{
	memcpy(pipeline->estimator.strides, throttle->budget.strides,
	       sizeof pipeline->estimator.strides);
	TKP_CALL_SOURCES(pipeline, strides_changed);
}

uint64_t tkp_throttle_due_ns(const struct tkp_throttle *throttle,
			     const struct tkp_pipeline *pipeline)
{
	return holds_back(pipeline) ? tkp_budget_due_ns(&throttle->budget) : TKP_NEVER;
}
