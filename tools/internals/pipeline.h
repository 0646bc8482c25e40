/* A pipeline without its threads, for the parts that drive it themselves. */
#ifndef TOOL_INTERNALS_PIPELINE_H
#define TOOL_INTERNALS_PIPELINE_H

#include "internals/timing.h"
#include "source/source.h"
#include "tprof/encoder.h"

extern struct tkp_pipeline *pipeline;
extern struct tkp_encoder encoder;

/* False, after saying why under `name`, if this machine has no native stacks. */
bool native_is_possible(const char *name);
/* For a timing's `begin` and `end`. */
void begin_with_frames(struct timing *timing);
void begin_with_native_stacks(struct timing *timing);
void end_pipeline(struct timing *timing);
/* Takes the list of modules, as the timer and then the flusher do. */
void find_modules(void);

#endif
