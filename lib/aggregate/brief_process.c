#include "aggregate/brief_process.h"

static void cap_sample(struct tkp_estimator *estimator, struct tkp_sample *sample, uint64_t end_ns)
{
	uint64_t worth_ns = sample->cpu_weight * estimator->cpu_period_ns / TKP_WEIGHT_OF_PERIOD;
	const struct tkp_thread *thread = tkp_thread_at(estimator->threads, sample->thread);
	struct tkp_sample *rest;

	if (!sample->count || !worth_ns || !tkp_times_of(estimator, thread)->is_pooled ||
	    tkp_max(sample->values[TKP_METRIC_CPU], sample->values[TKP_METRIC_WALL]) <= worth_ns)
		return;
	rest = tkp_estimator_add_marker(estimator, thread, TKP_MARKER_TOO_BRIEF, end_ns, 0);
	for (int metric = TKP_METRIC_CPU; metric <= TKP_METRIC_WALL; metric++) {
		rest->values[metric] = tkp_sat_sub(sample->values[metric], worth_ns);
		sample->values[metric] -= rest->values[metric];
	}
}

void tkp_brief_process_cap_samples(struct tkp_estimator *estimator,
				   const struct tkp_window_end *end)
{
	uint64_t period_ns = tkp_max(estimator->cpu_period_ns, TKP_BRIEF_PERIOD_MIN_NS);
	uint32_t count = estimator->count;

	if (!estimator->timer_period_ns ||
	    tkp_sat_sub(end->process_cpu_ns, end->own_cpu_ns) >= TKP_BRIEF_PERIODS * period_ns)
		return;
	for (uint32_t at = 0; at < count && tkp_estimator_reserve(estimator); at++)
		cap_sample(estimator, &estimator->samples[at], end->time_ns);
}
