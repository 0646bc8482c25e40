/* Gives each distinct stack and label set a number. The flusher's alone. When the tables fill they
 * are cleared, between two windows, which bounds their memory. */
#ifndef TKP_AGGREGATE_STACK_TABLE_H
#define TKP_AGGREGATE_STACK_TABLE_H

#include "os/buffer.h"
#include "symbol/methods.h"

/* With markers at both ends and in the middle. */
#define TKP_STACK_NODES_MAX (TICKPROF_ABI_FRAMES + 3)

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

/* A stack and a set of labels, by their numbers in the table, and the request or 0. */
struct tkp_location {
	uint32_t stack;
	uint32_t labels;
	uint64_t request;
};

struct tkp_stack_table {
	struct tkp_node *nodes; /* in node_memory */
	struct tkp_buffer_map node_memory;
	struct tkp_buffer_map node_buckets;
	uint32_t node_count;
	uint32_t node_capacity; /* the most that it grows to */

	struct tkp_buffer_map label_memory;
	struct tkp_buffer_map label_buckets;
	uint32_t label_size;
	uint32_t label_capacity;
};

/* For zeroed tables. False without memory. */
bool tkp_stack_table_init(struct tkp_stack_table *tables, size_t memory);
/* The same, for tables that a forked child keeps. */
bool tkp_stack_table_init_inherited(struct tkp_stack_table *tables, size_t memory);
void tkp_stack_table_free(struct tkp_stack_table *tables);
void tkp_stack_table_clear(struct tkp_stack_table *tables);
/* Makes room for the largest sample, which the two calls after these rely on. Nodes and sets may
 * move. It cannot fail on cleared tables. */
bool tkp_stack_table_reserve(struct tkp_stack_table *tables);
bool tkp_stack_table_crowded(const struct tkp_stack_table *tables);

uint32_t tkp_stack_table_child(struct tkp_stack_table *tables, uint32_t parent,
			       tickprof_method_id method, uint32_t offset);
uint32_t tkp_stack_table_labels(struct tkp_stack_table *tables, const char *text, uint32_t size);

static inline uint32_t tkp_marker_stack(enum tkp_marker marker)
{
	return (uint32_t)marker + 1;
}

static inline struct tkp_label_set *tkp_stack_table_label_set(const struct tkp_stack_table *tables,
							      uint32_t number)
{
	return (struct tkp_label_set *)((char *)tables->label_memory.base + number);
}

#endif
