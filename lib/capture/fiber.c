/* A switch copies the lane's frames and labels out to one fiber and in from another. */
#include <stdlib.h>

#include "capture/methods.h"
#include "capture/thread.h"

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
	return 0;
}

static void copy_labels(struct tkp_labels *to, const struct tkp_labels *from)
{
	to->size = from->size;
	memcpy(to->text, from->text, from->size);
}

static void suspend(struct tkp_lane *lane)
{
	struct tickprof_fiber *fiber = lane->fiber;

	if (!fiber) {
		fiber = &lane->home;
		fiber->capacity = TKP_COUNT(lane->home_frames);
		fiber->frames = lane->home_frames;
	}
	fiber->depth = lane->abi.depth;
	memcpy(fiber->frames, lane->abi.frames,
	       tkp_min(fiber->depth, fiber->capacity) * sizeof(uint64_t));
	copy_labels(&fiber->labels, &lane->labels);
}

static void resume(struct tkp_lane *lane, const struct tickprof_fiber *fiber)
{
	/* Relaxed: the flusher reads these under the sequence count. */
	for (uint32_t at = 0; at < tkp_min(fiber->depth, TICKPROF_ABI_FRAMES); at++)
		__atomic_store_n(&lane->abi.frames[at],
				 at < fiber->capacity ? fiber->frames[at] : TKP_MARKER_TRUNCATED,
				 __ATOMIC_RELAXED);
	__atomic_store_n(&lane->abi.depth, fiber->depth, __ATOMIC_RELAXED);
	tkp_labels_announce_change(lane, true);
	copy_labels(&lane->labels, &fiber->labels);
	tkp_labels_announce_change(lane, false);
}

void tickprof_fiber_switch(struct tickprof_fiber *to)
{
	TKP_KEEP_ERRNO();
	struct tkp_lane *lane = tkp_self();
	struct tkp_observer *observer = lane ? tkp_lane_observer(lane) : NULL;

	if (!lane || lane->fiber == to)
		return;
	if (observer)
		observer->around_switch(observer, false);
	if (tkp_lane_lock(lane)) {
		suspend(lane);
		resume(lane, to ? to : &lane->home);
		lane->fiber = to;
		tkp_lane_unlock(lane);
	}
	if (observer)
		observer->around_switch(observer, true);
}

void tickprof_fiber_destroy(struct tickprof_fiber *fiber)
{
	TKP_KEEP_ERRNO();
	struct tkp_lane *lane = tkp_self_if_attached();

	if (lane && fiber && lane->fiber == fiber)
		tickprof_fiber_switch(NULL);
	free(fiber);
}
