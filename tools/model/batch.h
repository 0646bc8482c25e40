/* Records of one stream that a thread has decoded, and that wait to be added to the profile. Like
 * samples may be summed here, which leaves less to do for the one thread that may add. */
#ifndef TOOL_MODEL_BATCH_H
#define TOOL_MODEL_BATCH_H

#include "model/import.h"

enum summing {
	SUM_NOTHING,
	SUM_BY_STACK,
	SUM_BY_THREAD, /* only waits keep their stacks; any one stands for the rest */
};

/* Both return false to stop the reading. */
struct batch_visitor {
	bool (*samples)(void *context, const struct decoded_samples *samples);
	bool (*record)(void *context, const struct tickprof_record *record); /* of any other kind */
	void *context;
};

struct batch {
	/* The caller sets these two, and zeroes the rest. */
	enum summing summing;
	struct span range; /* only samples that lie wholly within it are summed */

	ARRAY(struct decoded_samples) samples;
	ARRAY(struct saved_record) records;
	ARRAY(void *) copies; /* of what those point to */
	uint32_t *sums;	      /* a hash table of places among the samples, plus one */
	bool has_sums;
	struct tickprof_process *process; /* a copy, as of the chunk with this number */
	uint64_t chunk;
	struct process timing;
	uint64_t cpu_ns; /* of the stream so far */
};

void batch_begin_stream(struct batch *batch);
/* Returns whether there is room for more. */
bool batch_add(struct batch *batch, const struct tickprof_record *record);
/* Visits the records in their order, with a sum in the place of its first sample, and forgets them.
 * Their stream must still be open. `visitor` may be NULL. False if it stopped the reading. */
bool batch_empty(struct batch *batch, const struct batch_visitor *visitor);
void batch_free(struct batch *batch);

#endif
