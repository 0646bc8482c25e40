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

void thread_waits_add(struct thread_waits *waits, struct profile *profile,
		      const struct sample *sample);
void thread_waits_free(struct thread_waits *waits);

/* By its weight so far, if it can last for this long in all. */
bool cannot_be_idle(const struct thread *thread, uint64_t life_ns);
/* Sets each thread's `idle` and `in_idle_pool` from its weight and its waits. */
void find_idle_threads(struct profile *profile);

static inline bool is_left_out(const struct profile *profile, const struct thread *thread)
{
	const struct filter_options *options = &profile->query->filter;

	return options->no_idle ? thread->idle : options->no_idle_pools && thread->in_idle_pool;
}

#endif
