/* What the page can filter by. A *facet* is the host, the thread, one key of a label and so on, and
 * a sample has at most one value of each. */
#ifndef TOOL_VIEW_PAGE_FACETS_H
#define TOOL_VIEW_PAGE_FACETS_H

#include "model/profile.h"

enum facet_kind {
	FACET_HOST,
	FACET_SERVICE,
	FACET_PROCESS,
	FACET_THREAD_NAME,
	FACET_THREAD,
	FACET_REQUEST,
	FACET_LABEL,
};

struct facet {
	uint32_t kind;
	string_id key; /* of a label */
};

/* The `id` of the value that stands for those that are folded. */
#define OTHER_VALUES UINT32_MAX

struct facet_value {
	uint32_t facet;
	uint32_t id;	/* the number of a process or a thread, or else a string */
	uint32_t other; /* the value that it is folded into */
};

/* Zeroed memory has none. */
struct facets {
	struct interner all;
	ARRAY(struct facet_value) values;
	struct map value_numbers; /* plus one */
};

/* Whose a weight is. It has no padding, and numbers that may be absent are plus one. */
struct origin {
	uint32_t process;
	uint32_t thread;
	uint32_t labels;
	uint32_t request_name;
	uint32_t latency_band;
	uint32_t is_in_request;
	/* For levels of the heap: its run, and the columns from which the run has ended, and has
	 * been replaced by another of its process. */
	uint32_t run;
	uint32_t ended;
	uint32_t replaced;
};

struct origin origin_of(const struct profile *profile, const struct sample *sample);
/* Replaces `values` with the origin's. */
void list_facet_values(struct facets *facets, const struct profile *profile,
		       const struct origin *origin, struct path *values);
void facets_free(struct facets *facets);

static inline const struct facet *facet_at(const struct facets *facets, uint32_t number)
{
	return interned(&facets->all, number);
}

#endif
