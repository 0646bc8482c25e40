/* A tree of paths, with the weight of the paths that end at each node. */
#ifndef TOOL_MODEL_TREE_H
#define TOOL_MODEL_TREE_H

#include "common/containers.h"
#include "model/weight.h"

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
/* Sums up totals and links children, the largest by `metric` first. Nodes without any value are
 * left out. */
void tree_finish(struct tree *tree, enum tkp_metric metric);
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
