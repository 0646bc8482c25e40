#include "internals/pipeline.h"

#include <signal.h>

#include "common/fail.h"
#include "os/descriptors.h"
#include "os/safe_read.h"
#include "session/modes.h"
#include "session/pipeline.h"

#define MEMORY (16 * TKP_MIB)

struct tkp_pipeline *pipeline;
struct tkp_encoder encoder;

static struct tkp_settings settings = { .opts = { .hz = 100,
						  .perf = TICKPROF_OFF,
						  .signal = SIGURG,
						  .max_depth = TICKPROF_ABI_FRAMES } };
static struct tkp_arena arena;

bool native_is_possible(const char *name)
{
	const char *obstacle = tkp_can_leave_host_descriptors() ? NULL : TKP_NO_CLOSE_RANGE;

	if (obstacle)
		skip_part(name, obstacle);
	return !obstacle;
}

static void begin(enum tickprof_switch native)
{
	settings.opts.native = native;
	arena = (struct tkp_arena){ .base = tkp_map(MEMORY), .size = MEMORY };
	pipeline = arena.base ? tkp_arena_take(&arena, 1, sizeof *pipeline) : NULL;
	if (!pipeline ||
	    !tkp_pipeline_init(pipeline, &arena, &settings, &tkp_this_process, MEMORY, false))
		fail("out of memory");
	encoder = (struct tkp_encoder){ 0 };
	tkp_encoder_layout(&encoder, &arena, &pipeline->threads);
	if (!tkp_estimator_open(&pipeline->estimator))
		fail("out of memory");
	pipeline->schedule =
		(struct tkp_schedule){ tkp_now_ns(), TKP_SECOND / settings.opts.hz, 0 };
	tkp_safe_read_allow_direct(!tkp_may_be_filtered());
	pipeline->estimator.schedule = pipeline->schedule;
	TKP_CALL_SOURCES(pipeline, start, true);
	TKP_CALL_SOURCES(pipeline, begin_ticks);
}

void begin_with_frames(struct timing *timing)
{
	(void)timing;
	begin(TICKPROF_OFF);
}

void begin_with_native_stacks(struct timing *timing)
{
	(void)timing;
	begin(TICKPROF_ON);
}

void end_pipeline(struct timing *timing)
{
	(void)timing;
	tkp_sources_disarm();
	TKP_CALL_SOURCES(pipeline, end_ticks);
	if (pipeline->captures)
		tkp_unwinder_free(&pipeline->captures->unwinder);
	tkp_pipeline_free(pipeline);
	tkp_unmap(arena.base, arena.size);
}

void find_modules(void)
{
	pipeline->captures->module_watch.loads = 0;
	tkp_captures_publish(pipeline->captures, tkp_now_ns());
	tkp_captures_read_modules(pipeline->captures);
	tkp_queue_consume(tkp_queue_head());
}
