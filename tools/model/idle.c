#include "model/idle.h"

/* A thread is idle if it was on a CPU for less than one part in this many, had no label and was in
 * no request. */
#define IDLE_PARTS 500
/* The most frames that libc has from the call that locks down to its wait. */
#define LOCKING_DEPTH 6

void note_activity(struct thread_waits *waits, const struct profile *profile,
		   const struct sample *sample, uint64_t start_ns)
{
	struct thread_activity *activity = &first_entry(profile, sample->thread)->activity;
	const struct label *labels;
	uint32_t *place;
	uint64_t *wall_ns;

	activity->first_ns = activity->first_ns ? activity->first_ns : start_ns;
	activity->cpu_ns += sample->weight.values[TKP_METRIC_CPU];
	activity->wall_ns += sample->weight.values[TKP_METRIC_WALL];
	activity->labelled |=
		sample->request || profile_labels(profile, sample->labels, &labels) > 0;
	if (activity->labelled || !is_mostly_waiting(&sample->weight))
		return;
	place = map_at(&waits->places,
		       pair_key(profile->threads.items[sample->thread].first, sample->stack));
	*place = *place ? *place : (uint32_t)waits->places.count;
	wall_ns = &ARRAY_AT(&waits->wall_ns, *place - 1);
	*wall_ns += sample->weight.values[TKP_METRIC_WALL];
	if (*wall_ns > activity->main_wait_ns) {
		activity->main_wait_ns = *wall_ns;
		activity->main_wait = sample->stack;
	}
}

void thread_waits_free(struct thread_waits *waits)
{
	map_free(&waits->places);
	free(waits->wall_ns.items);
}

/* Wall time is an estimate, and so may come to more than the thread's life. */
bool cannot_be_idle(const struct thread_activity *activity, uint64_t end_ns)
{
	return activity->labelled ||
	       activity->cpu_ns / 2 > tkp_sat_sub(end_ns, activity->first_ns) / IDLE_PARTS;
}

/* It may be stuck, so it is never taken for idle. */
static bool waits_for_lock(const struct profile *profile, const struct thread_activity *activity)
{
	uint32_t stack = activity->main_wait;

	for (int depth = 0; stack && depth < LOCKING_DEPTH; depth++) {
		const char *name = string_text(stack_frame(profile, stack)->name);

		if (strstr(name, "pthread_mutex_lock") || strstr(name, "pthread_rwlock_"))
			return true;
		stack = profile->stacks.nodes.items[stack].parent;
	}
	return activity->has_open_wait;
}

/* A thread that is stuck alone may be what the user is looking for, so only those that wait in
 * the same place as another make a pool. */
void find_idle_threads(struct profile *profile)
{
	struct thread *threads = profile->threads.items;
	struct map waiting = { 0 };
	bool any_busy = false;

	for (uint32_t at = 0; at < profile->threads.count; at++) {
		const struct thread_activity *activity = &threads[at].activity;

		if (threads[at].first != at)
			continue;
		threads[at].idle = !activity->labelled && !activity->is_surely_busy &&
				   !waits_for_lock(profile, activity) &&
				   activity->cpu_ns < activity->wall_ns / IDLE_PARTS;
		any_busy |= !threads[at].idle && threads[at].tid &&
			    (activity->cpu_ns || activity->wall_ns);
		if (threads[at].idle)
			++*map_at(&waiting, activity->main_wait);
	}
	for (uint32_t at = 0; at < profile->threads.count; at++) {
		const struct thread *first = first_entry(profile, at);

		threads[at].idle = first->idle;
		threads[at].in_idle_pool =
			any_busy && first->idle && map_get(&waiting, first->activity.main_wait) > 1;
	}
	map_free(&waiting);
}
