/* A switch copies the shadow stack's frames, requests and labels out to one fiber and in from
 * another. */
#include <stdlib.h>

#include "symbol/methods.h"
#include "thread/self.h"

/* Deeper frames come back from a switch as "[truncated]". */
#define FIBER_FRAMES 256

int tickprof_fiber_create(struct tickprof_fiber **out)
{
	TKP_KEEP_ERRNO();
	struct tickprof_fiber *fiber = malloc(sizeof *fiber + FIBER_FRAMES * sizeof(uint64_t));

	*out = fiber;
	if (!fiber)
		return -ENOMEM;
	fiber->depth = 0;
	fiber->capacity = FIBER_FRAMES;
	fiber->frames = (uint64_t *)(fiber + 1);
	fiber->labels.size = 0;
	tkp_request_nest_copy(&fiber->requests, NULL);
	return 0;
}

static void copy_labels(struct tkp_labels *to, const struct tkp_labels *from)
{
	to->size = from->size;
	memcpy(to->text, from->text, from->size);
}

static void suspend(struct tkp_shadow_stack *shadow)
{
	struct tickprof_fiber *fiber = shadow->fiber;

	if (!fiber) {
		fiber = &shadow->home;
		fiber->capacity = TKP_COUNT(shadow->home_frames);
		fiber->frames = shadow->home_frames;
	}
	fiber->depth = shadow->abi.depth;
	memcpy(fiber->frames, shadow->abi.frames,
	       tkp_min(fiber->depth, fiber->capacity) * sizeof(uint64_t));
	copy_labels(&fiber->labels, &shadow->labels);
	tkp_request_nest_copy(&fiber->requests, &shadow->requests);
}

static void resume(struct tkp_shadow_stack *shadow, const struct tickprof_fiber *fiber)
{
	/* Relaxed: the flusher reads these under the sequence count. */
	for (uint32_t at = 0; at < tkp_min(fiber->depth, TICKPROF_ABI_FRAMES); at++)
		__atomic_store_n(&shadow->abi.frames[at],
				 at < fiber->capacity ? fiber->frames[at] : TKP_MARKER_TRUNCATED,
				 __ATOMIC_RELAXED);
	__atomic_store_n(&shadow->abi.depth, fiber->depth, __ATOMIC_RELAXED);
	tkp_request_nest_copy(&shadow->requests, &fiber->requests);
	tkp_labels_announce_change(shadow, true);
	copy_labels(&shadow->labels, &fiber->labels);
	tkp_labels_announce_change(shadow, false);
}

void tickprof_fiber_switch(struct tickprof_fiber *to)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self();
	struct tkp_observer *observer = shadow ? tkp_shadow_observer(shadow) : NULL;

	if (!shadow || shadow->fiber == to)
		return;
	tkp_lock_wait_abandon(&shadow->lock_wait, true);
	if (observer)
		observer->around_switch(observer, false);
	if (tkp_shadow_lock(shadow)) {
		suspend(shadow);
		resume(shadow, to ? to : &shadow->home);
		shadow->fiber = to;
		tkp_shadow_unlock(shadow);
	}
	if (observer)
		observer->around_switch(observer, true);
}

void tickprof_fiber_destroy(struct tickprof_fiber *fiber)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	if (shadow && fiber && shadow->fiber == fiber)
		tickprof_fiber_switch(NULL);
	free(fiber);
}
