/* The stacks whose live bytes kept growing over the range. Each run of a process is judged alone.
 */
#ifndef TOOL_MODEL_LEAKS_H
#define TOOL_MODEL_LEAKS_H

#include "model/growth.h"
#include "model/profile.h"

struct leak {
	uint32_t process;
	uint32_t stack;
	uint64_t live_bytes; /* at the end */
	struct growth growth;
};

/* Zeroed memory is an empty one. */
struct leaks {
	ARRAY(struct leak) growing; /* the largest growth first */
	/* The other stacks that ended higher than they began, beyond their noise. */
	size_t stopped_count;
	uint64_t stopped_bytes;
};

/* profile_load() for the live bytes. */
bool find_leaks(struct leaks *leaks, struct profile *profile, struct error *error);
void leaks_free(struct leaks *leaks);

#endif
