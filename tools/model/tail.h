/* Reads only the chunks that an earlier reading has not seen. No filter applies. */
#ifndef TOOL_MODEL_TAIL_H
#define TOOL_MODEL_TAIL_H

#include "model/profile.h"

struct tail {
	/* The caller sets these. */
	uint64_t (*chunks_done)(void *context, uint64_t stream_id);
	/* Called for every record, with the new count of its stream's chunks. */
	void (*advance)(void *context, uint64_t stream_id, uint64_t chunks, uint64_t time_ns);
	/* Returns false to skip a sample or an entry, before its stack is named. The weight is
	 * what it adds to the group's sums. */
	bool (*wants)(void *context, uint64_t time_ns, enum tkp_metric_group group,
		      const struct weight *weight);
	void (*visit)(void *context, const struct sample *sample, uint64_t period_ns);
	void (*visit_heap)(void *context, const struct heap_entry *entry);
	void (*visit_lock)(void *context, const struct sample *sample,
			   const struct lock_entry *entry);
	void *context;

	bool is_empty; /* the paths had no chunks */
	bool has_unopened_files;
};

/* Reads exactly the query's paths: none is not the default directory. */
bool profile_tail(struct profile *profile, struct tail *tail, struct error *error);

#endif
