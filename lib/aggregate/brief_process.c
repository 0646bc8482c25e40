#include "aggregate/brief_process.h"

void tkp_brief_process_cap_samples(struct tkp_estimator *estimator,
				   const struct tkp_window_end *end)
{
	uint64_t period_ns = tkp_max(estimator->cpu_period_ns, TKP_BRIEF_PERIOD_MIN_NS);
	uint64_t excess[TKP_METRICS] = { 0 };
	const struct tkp_thread *owner = NULL;
	struct tkp_sample *rest;

	if (!estimator->timer_period_ns ||
	    tkp_sat_sub(end->process_cpu_ns, end->own_cpu_ns) >= TKP_BRIEF_PERIODS * period_ns ||
	    !tkp_estimator_reserve(estimator))
		return;
	for (uint32_t at = 0; at < estimator->count; at++) {
		struct tkp_sample *sample = &estimator->samples[at];
		uint64_t worth_ns =
			sample->cpu_weight * estimator->cpu_period_ns / TKP_WEIGHT_OF_PERIOD;
		const struct tkp_thread *thread = tkp_thread_at(estimator->threads, sample->thread);

		if (!sample->count || !worth_ns || !tkp_times_of(estimator, thread)->is_pooled)
			continue;
		for (int metric = TKP_METRIC_CPU; metric <= TKP_METRIC_WALL; metric++) {
			uint64_t over_ns = tkp_sat_sub(sample->values[metric], worth_ns);

			sample->values[metric] -= over_ns;
			excess[metric] += over_ns;
		}
		owner = thread;
	}
	if (!excess[TKP_METRIC_CPU] && !excess[TKP_METRIC_WALL])
		return;
	rest = tkp_estimator_add_marker(estimator, owner, TKP_MARKER_TOO_BRIEF, end->time_ns,
					excess[TKP_METRIC_CPU]);
	rest->values[TKP_METRIC_WALL] = excess[TKP_METRIC_WALL];
}
