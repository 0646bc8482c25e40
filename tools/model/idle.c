#include "model/idle.h"

/* A thread is idle if it was on a CPU for less than one part in this many, had no label and was in
 * no request. */
#define IDLE_PARTS 500
/* The most frames that libc has from the call that locks down to its wait. */
#define LOCKING_DEPTH 6

void thread_waits_add(struct thread_waits *waits, struct profile *profile,
		      const struct sample *sample)
{
	struct thread *thread = &profile->threads.items[sample->thread];
	uint32_t *place;
	uint64_t *wall_ns;

	if (thread->labelled || !is_mostly_waiting(&sample->weight))
		return;
	place = map_at(&waits->places, pair_key(sample->thread, sample->stack));
	*place = *place ? *place : (uint32_t)waits->places.count;
	wall_ns = &ARRAY_AT(&waits->wall_ns, *place - 1);
	*wall_ns += sample->weight.values[TKP_METRIC_WALL];
	if (*wall_ns > thread->main_wait_ns) {
		thread->main_wait_ns = *wall_ns;
		thread->main_wait = sample->stack;
	}
}

void thread_waits_free(struct thread_waits *waits)
{
	map_free(&waits->places);
	free(waits->wall_ns.items);
}

/* Wall time is an estimate, and so may come to more than the thread's life. */
bool cannot_be_idle(const struct thread *thread, uint64_t life_ns)
{
	return thread->labelled || thread->weight.values[TKP_METRIC_CPU] / 2 > life_ns / IDLE_PARTS;
}

/* It may be stuck, so it is never taken for idle. */
static bool waits_for_lock(const struct profile *profile, const struct thread *thread)
{
	uint32_t stack = thread->main_wait;

	for (int depth = 0; stack && depth < LOCKING_DEPTH; depth++) {
		const char *name = string_text(stack_frame(profile, stack)->name);

		if (strstr(name, "pthread_mutex_lock") || strstr(name, "pthread_rwlock_"))
			return true;
		stack = profile->stacks.nodes.items[stack].parent;
	}
	return thread->has_open_wait;
}

/* A thread that is stuck alone may be what the user is looking for, so only those that wait in
 * the same place as another make a pool. */
void find_idle_threads(struct profile *profile)
{
	struct thread *end =
		profile->threads.count ? profile->threads.items + profile->threads.count : NULL;
	struct map waiting = { 0 };
	bool any_busy = false;

	for (struct thread *thread = profile->threads.items; thread < end; thread++) {
		const struct weight *weight = &thread->weight;

		thread->idle = !thread->labelled && !thread->is_surely_busy &&
			       !waits_for_lock(profile, thread) &&
			       weight->values[TKP_METRIC_CPU] <
				       weight->values[TKP_METRIC_WALL] / IDLE_PARTS;
		any_busy |= !thread->idle && thread->tid && weight_has_value(weight);
		if (thread->idle)
			++*map_at(&waiting, thread->main_wait);
	}
	for (struct thread *thread = profile->threads.items; thread < end; thread++)
		thread->in_idle_pool =
			any_busy && thread->idle && *map_at(&waiting, thread->main_wait) > 1;
	map_free(&waiting);
}
