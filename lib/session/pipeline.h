/* Puts a mode's sources together with what they share. */
#ifndef TKP_SESSION_PIPELINE_H
#define TKP_SESSION_PIPELINE_H

#include "source/source.h"
#include "util/arena.h"

/* The thread that starts a run goes on while the flusher is still waking, so its clock is read at
 * once. */
struct tkp_starter {
	pid_t tid; /* 0 if all of its time counts, or it is one of ours */
	uint64_t cpu_ns;
};

/* What tkp_pipeline_init() takes of the arena. */
size_t tkp_pipeline_memory(const struct tkp_settings *settings);
/* For a zeroed pipeline, whose tables may then grow to `memory` bytes. False without memory; it
 * must be freed either way. With `is_deferred`, tkp_estimator_init() is left to the caller, and the
 * sources must not use the estimator's tables until then. */
bool tkp_pipeline_init(struct tkp_pipeline *pipeline, struct tkp_arena *arena,
		       const struct tkp_settings *settings, const struct tkp_target *target,
		       size_t memory, bool is_deferred);
/* Before the timer and the flusher begin. Earlier CPU time is left out, unless `since_fork`. */
struct tkp_starter tkp_pipeline_start(struct tkp_pipeline *pipeline,
				      const struct tkp_schedule *schedule, bool since_fork);
/* Once the estimator is open, and before the flusher begins. */
void tkp_pipeline_adopt(struct tkp_pipeline *pipeline, const struct tkp_starter *starter);
/* After the timer and the flusher have ended. */
void tkp_pipeline_free(struct tkp_pipeline *pipeline);

#endif
