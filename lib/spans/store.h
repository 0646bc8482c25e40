/* Where a collector's spans go: a queue of entries, or a tree. Both have a fixed capacity. */
#ifndef TKP_SPANS_STORE_H
#define TKP_SPANS_STORE_H

#include "spans/metric_set.h"
#include "util/arena.h"

struct tkp_span_node {
	struct tickprof_span_node public;
	struct tkp_span_node *last_child;
	struct tkp_span_node *next_in_bucket;
	tickprof_method_id method;
	uint32_t bucket;
	bool has_results;
};

struct tkp_open_span {
	struct tkp_open_span *parent; /* NULL at the top */
	uint64_t id;
	uint64_t descendants;
	tickprof_method_id method;
	uint32_t depth;
	uint32_t frame; /* its place in the thread's stack */
	bool resumed;
	struct tkp_span_node *node;
	struct tkp_reading start;
};

struct tkp_store {
	const struct tkp_metric_set *set;
	size_t capacity;
	size_t count;
	int64_t *results; /* set->count values for each entry or node */

	struct tickprof_span_entry *entries; /* NULL in a tree */
	size_t oldest;

	struct tkp_span_node *nodes;
	struct tkp_span_node **buckets;
	struct tkp_span_node top; /* the root above all top-level nodes */
};

void tkp_store_layout(struct tkp_store *store, struct tkp_arena *arena, bool as_tree);

/* False if there is no room. The queue reserves room for the exit entries of all open spans. */
bool tkp_store_enter(struct tkp_store *store, struct tkp_open_span *span);
void tkp_store_exit(struct tkp_store *store, const struct tkp_open_span *span,
		    const int64_t *results);

/* Removes the oldest entry, or returns NULL. The entry is valid until the next call. */
const struct tickprof_span_entry *tkp_store_take(struct tkp_store *store);
void tkp_store_clear(struct tkp_store *store, struct tkp_open_span *open, size_t open_count);

#endif
