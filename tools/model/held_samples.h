/* Lets one pass leave out idle threads, although they are known only at its end. A thread's samples
 * are held back until it is sure not to be idle. If too many are held, their threads are
 * *deferred*: all of their samples are dropped, and a second pass reads them again. */
#ifndef TOOL_MODEL_HELD_SAMPLES_H
#define TOOL_MODEL_HELD_SAMPLES_H

#include "model/profile.h"

struct held_sample {
	struct sample sample;
	uint64_t start_ns;
};

struct held_samples {
	/* The caller sets these, and zeroes the rest. */
	struct profile *profile;
	void (*release)(void *context, const struct held_sample *held);
	void *context;

	ARRAY(struct held_sample) all;
	bool has_deferred;
};

/* Its thread's activity includes it already. It is released at once if it need not be held. */
void hold_sample(struct held_samples *held, struct held_sample sample);
/* Once idle threads are known: releases what is held of the others, and frees the rest. */
void release_samples(struct held_samples *held);

#endif
