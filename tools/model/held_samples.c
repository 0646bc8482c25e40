#include "model/held_samples.h"

#include "model/idle.h"

#define HELD_MAX (1 << 18)

static void release_where(struct held_samples *held, bool is_final)
{
	size_t kept = 0;

	for (size_t at = 0; at < held->all.count; at++) {
		const struct thread *thread =
			first_entry(held->profile, held->all.items[at].sample.thread);

		if (is_final ? !is_left_out(held->profile, thread)
			     : thread->activity.is_surely_busy)
			held->release(held->context, &held->all.items[at]);
		else
			held->all.items[kept++] = held->all.items[at];
	}
	held->all.count = kept;
}

static void make_room(struct held_samples *held)
{
	release_where(held, false);
	if (held->all.count <= HELD_MAX / 2)
		return;
	for (size_t at = 0; at < held->all.count; at++)
		first_entry(held->profile, held->all.items[at].sample.thread)
			->activity.is_deferred = true;
	held->all.count = 0;
	held->has_deferred = true;
}

void hold_sample(struct held_samples *held, struct held_sample sample)
{
	struct thread_activity *activity =
		&first_entry(held->profile, sample.sample.thread)->activity;

	if (activity->is_deferred)
		return;
	activity->is_surely_busy |= cannot_be_idle(activity, held->profile->range.end_ns);
	if (activity->is_surely_busy) {
		held->release(held->context, &sample);
		return;
	}
	ARRAY_PUSH(&held->all) = sample;
	if (held->all.count == HELD_MAX)
		make_room(held);
}

void release_samples(struct held_samples *held)
{
	release_where(held, true);
	free(held->all.items);
}
