/* The sampled blocks that are live, added up by their origin, and what happened to them in this
 * window. It belongs to the current flusher. It outlasts a run and passes to a forked child, so it
 * has a stack table of its own. */
#ifndef TKP_AGGREGATE_LIVE_HEAP_H
#define TKP_AGGREGATE_LIVE_HEAP_H

#include "aggregate/heap_estimate.h"
#include "aggregate/stack_table.h"
#include "thread/table.h"

/* A thread, a stack and a set of labels. */
struct tkp_heap_origin {
	pid_t tid;
	struct tkp_location location;
	uint32_t references; /* from blocks */
	uint32_t next;	     /* in its bucket, or among the unused */
	/* For when the thread has no row any more. */
	char thread_name[TKP_THREAD_NAME_SIZE];
	struct tkp_file_id written_thread;

	struct tkp_heap_values live;
	struct tkp_heap_values at_begin; /* of this window */
};

/* Stands for the origins that there was no room for. Its stack is [lost]. */
#define TKP_LOST_ORIGIN 0

struct tkp_heap_change {
	enum tickprof_heap_kind kind;
	uint32_t origin;
	uint64_t time_ns; /* never less than that of the one before */
	struct tkp_heap_values values;
};

struct tkp_live_heap {
	size_t memory;
	struct tkp_stack_table tables;
	struct tkp_buffer_map origins;
	struct tkp_buffer_map buckets;
	uint32_t origin_count; /* the unused included */
	uint32_t first_unused;
	struct tkp_heap_values live;

	/* This window. */
	uint64_t interval;
	uint64_t begin_ns;
	uint64_t last_ns;
	bool has_blocks; /* at any time */
	uint32_t allocations;
	struct tkp_buffer_map changes;
	uint32_t change_count;
};

/* For a zeroed struct. `memory` is the limit on the run's tables. False without memory. */
bool tkp_live_heap_init(struct tkp_live_heap *heap, size_t memory);
void tkp_live_heap_free(struct tkp_live_heap *heap);

static inline struct tkp_heap_origin *tkp_heap_origin_at(const struct tkp_live_heap *heap,
							 uint32_t number)
{
	return (struct tkp_heap_origin *)heap->origins.base + number;
}

static inline const struct tkp_heap_change *tkp_heap_change_at(const struct tkp_live_heap *heap,
							       uint32_t number)
{
	return (const struct tkp_heap_change *)heap->changes.base + number;
}

/* Makes room for one origin with its stack and labels. */
bool tkp_live_heap_reserve_origin(struct tkp_live_heap *heap);
/* Makes room for one change. It cannot fail in a new window. */
bool tkp_live_heap_reserve_change(struct tkp_live_heap *heap);

/* Returns the origin's number, which holds until the reference is given back. */
uint32_t tkp_live_heap_take_origin(struct tkp_live_heap *heap, pid_t tid,
				   struct tkp_location location);
void tkp_live_heap_give_back_origin(struct tkp_live_heap *heap, uint32_t origin);

/* Adds a change to the window, and applies it. */
void tkp_live_heap_record(struct tkp_live_heap *heap, struct tkp_heap_change change);

/* ---- Between two windows ---- */

/* Replaces values without a record, which the next window's first levels then show. */
void tkp_live_heap_replace(struct tkp_live_heap *heap, uint32_t origin,
			   const struct tkp_heap_values *before,
			   const struct tkp_heap_values *after);
/* Drops the stacks and labels that no block has. In a new run, the numbers of generated code's
 * sites have lost their meaning too. Returns whether the tables are now at most half full. */
bool tkp_live_heap_compact(struct tkp_live_heap *heap, bool is_new_run);
void tkp_live_heap_begin_window(struct tkp_live_heap *heap, uint64_t time_ns, uint64_t interval);

#endif
