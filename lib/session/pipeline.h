/* Puts a mode's sources together with what they share. */
#ifndef TKP_SESSION_PIPELINE_H
#define TKP_SESSION_PIPELINE_H

#include "source/source.h"
#include "util/arena.h"

/* What tkp_pipeline_init() takes of the arena. */
size_t tkp_pipeline_memory(const struct tkp_settings *settings);
/* For a zeroed pipeline, whose tables may then grow to `memory` bytes. False without memory; it
 * must be freed either way. */
bool tkp_pipeline_init(struct tkp_pipeline *pipeline, struct tkp_arena *arena,
		       const struct tkp_settings *settings, const struct tkp_target *target,
		       size_t memory);
/* Before the timer and the flusher begin. Earlier CPU time is left out, unless `since_fork`. */
void tkp_pipeline_start(struct tkp_pipeline *pipeline, const struct tkp_schedule *schedule,
			bool since_fork);
/* After the timer and the flusher have ended. */
void tkp_pipeline_free(struct tkp_pipeline *pipeline);

#endif
