/* Gives each distinct stack and label set a number. The flusher's alone. When the tables fill they
 * are cleared, between two windows, which bounds their memory. */
#ifndef TKP_FLUSH_TABLES_H
#define TKP_FLUSH_TABLES_H

#include "base/arena.h"
#include "capture/methods.h"

/* Stacks form a tree. Number 0 is the empty stack, and the stack of a lone marker is the
 * marker's ID plus one. */
struct tkp_node {
	uint32_t parent;
	tickprof_method_id method;
	uint32_t offset; /* into a native function */
	uint32_t next;	 /* in its bucket */
	struct tkp_file_id written;
};

/* A set's number is its offset; 0 is the empty set. */
struct tkp_label_set {
	uint32_t next;
	uint32_t size;
	struct tkp_file_id written;
	char text[];
};

struct tkp_tables {
	struct tkp_node *nodes;
	uint32_t *node_buckets;
	uint32_t node_count;
	uint32_t node_capacity;
	uint32_t node_bucket_count;
	char *label_bytes;
	uint32_t *label_buckets;
	uint32_t label_size;
	uint32_t label_capacity;
	uint32_t label_bucket_count;
};

void tkp_tables_layout(struct tkp_tables *tables, struct tkp_arena *arena, size_t memory);
/* Also makes new tables ready for use. */
void tkp_tables_clear(struct tkp_tables *tables);

/* Whether the largest sample would fit, which the two calls after these rely on. */
bool tkp_tables_have_room(const struct tkp_tables *tables);
bool tkp_tables_crowded(const struct tkp_tables *tables);

uint32_t tkp_tables_child(struct tkp_tables *tables, uint32_t parent, tickprof_method_id method,
			  uint32_t offset);
uint32_t tkp_tables_labels(struct tkp_tables *tables, const char *text, uint32_t size);

static inline uint32_t tkp_marker_stack(enum tkp_marker marker)
{
	return (uint32_t)marker + 1;
}

static inline struct tkp_label_set *tkp_tables_label_set(const struct tkp_tables *tables,
							 uint32_t number)
{
	return (struct tkp_label_set *)(tables->label_bytes + number);
}

#endif
