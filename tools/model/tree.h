/* A tree of paths, with the time that ended at each node. */
#ifndef TOOL_MODEL_TREE_H
#define TOOL_MODEL_TREE_H

#include "common/containers.h"

enum clock {
	CLOCK_CPU,
	CLOCK_WALL,
	CLOCKS
};

extern const char *const clock_names[];

struct weight {
	uint64_t ns[CLOCKS];
	uint64_t samples;
	/* The sum of each sample's time squared, from which a share's sampling error follows. */
	double squares[CLOCKS];
};

static inline void weight_add(struct weight *sum, const struct weight *weight)
{
	sum->samples += weight->samples;
	for (int clock = 0; clock < CLOCKS; clock++) {
		sum->ns[clock] += weight->ns[clock];
		sum->squares[clock] += weight->squares[clock];
	}
}

static inline bool weight_has_time(const struct weight *weight)
{
	return weight->ns[CLOCK_CPU] || weight->ns[CLOCK_WALL];
}

/* The variance of `part`'s share of `whole`, as a fraction. */
double share_variance(const struct weight *part, const struct weight *whole, enum clock clock);
/* The margin of error, in points at 95% confidence, of the least certain share: a half. */
double widest_margin(const struct weight *whole, enum clock clock);

struct node {
	uint32_t parent;
	uint32_t key;
	struct weight self;
	/* Set by tree_finish(). */
	struct weight total;
	uint32_t first_child;
	uint32_t next_sibling;
};

/* Zeroed memory is an empty tree. Node 0 is the root, and parents come before their children. */
struct tree {
	ARRAY(struct node) nodes;
	struct map children;
};

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t key);
/* Sums up totals and links children, those with the most time on `clock` first. Nodes without any
 * time are left out. */
void tree_finish(struct tree *tree, enum clock clock);
void tree_free(struct tree *tree);

struct path {
	uint32_t *items;
	size_t count;
	size_t capacity;
};

/* Replaces `path` with the nodes from below the root down to `node`. */
void tree_path(const struct tree *tree, uint32_t node, struct path *path);

/* Depth first through a finished tree. Children are passed over if `enter` returns false, and
 * `leave`, which may be NULL, follows either way. Depth is 0 for the root's children. */
struct tree_visitor {
	bool (*enter)(void *context, uint32_t node, size_t depth);
	void (*leave)(void *context, uint32_t node);
	void *context;
};

void tree_walk(const struct tree *tree, const struct tree_visitor *visitor);

#endif
