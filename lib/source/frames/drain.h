/* The flusher's part: moves samples from the threads' rings to the estimator. */
#ifndef TKP_SOURCE_FRAMES_DRAIN_H
#define TKP_SOURCE_FRAMES_DRAIN_H

#include "source/source.h"
#include "thread/frame_sample.h"

struct tkp_frame_drain {
	struct tkp_pipeline *pipeline;
	struct tkp_raw_sample sample; /* too large for the stack */
};

/* Before the threads start: parks every shadow stack, and notes its thread's clocks. */
void tkp_frames_adopt_threads(struct tkp_pipeline *pipeline);
void tkp_frames_drain(struct tkp_frame_drain *drain, enum tkp_drain_reason reason);

#endif
