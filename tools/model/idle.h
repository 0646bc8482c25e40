/* Finds the threads that only wait. tools/page/idle.js does the same for what the page shows. */
#ifndef TOOL_MODEL_IDLE_H
#define TOOL_MODEL_IDLE_H

#include "model/profile.h"

/* The wall time of each thread in each of the stacks that it waits in. Zeroed memory has none. */
struct thread_waits {
	struct map places; /* by thread and stack; plus one */
	ARRAY(uint64_t) wall_ns;
};

static inline bool is_mostly_waiting(const struct weight *weight)
{
	return weight->values[TKP_METRIC_CPU] < weight->values[TKP_METRIC_WALL] / 2;
}

void note_activity(struct thread_waits *waits, const struct profile *profile,
		   const struct sample *sample, uint64_t start_ns);
void thread_waits_free(struct thread_waits *waits);

/* By its activity so far, however long it waits until `end_ns`. */
bool cannot_be_idle(const struct thread_activity *activity, uint64_t end_ns);
/* Sets each thread's `idle` and `in_idle_pool` from its activity. */
void find_idle_threads(struct profile *profile);

static inline bool is_left_out(const struct profile *profile, const struct thread *thread)
{
	const struct filter_options *options = &profile->query->filter;

	return options->no_idle ? thread->idle : options->no_idle_pools && thread->in_idle_pool;
}

#endif
