/* A tree of paths, with the weight of the paths that end at each node. A profile may have millions
 * of nodes, and no path ends at most of them, so weights, links and totals are kept apart. */
#ifndef TOOL_MODEL_TREE_H
#define TOOL_MODEL_TREE_H

#include "common/containers.h"
#include "model/weight.h"

struct node {
	uint32_t parent;
	uint32_t key;
	uint32_t weight; /* its place among the tree's weights, plus one; 0 if it has none */
};

struct node_links {
	uint32_t first_child;
	uint32_t next_sibling;
};

/* Zeroed memory is an empty tree. Node 0 is the root, and parents come before their children. */
struct tree {
	ARRAY(struct node) nodes;
	ARRAY(struct weight) weights;
	uint32_t *index; /* a hash table of nodes, by parent and key */
	size_t index_capacity;
	struct node_links *links; /* by node, after tree_link() or tree_finish() */
	struct weight *totals;	  /* by node, after tree_sum_up() or tree_finish() */
};

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t key);
void tree_add(struct tree *tree, uint32_t node, const struct weight *weight);
/* Links children, in the order in which they were made. Nodes without any value are left out. */
void tree_link(struct tree *tree);
void tree_sum_up(struct tree *tree);
/* Both of those, with the largest child by `metric` first. */
void tree_finish(struct tree *tree, enum tkp_metric metric);
void tree_free(struct tree *tree);

static inline const struct weight *tree_self(const struct tree *tree, uint32_t node)
{
	static const struct weight none;
	uint32_t place = tree->nodes.items[node].weight;

	return place ? &tree->weights.items[place - 1] : &none;
}

static inline const struct weight *tree_total(const struct tree *tree, uint32_t node)
{
	return &tree->totals[node];
}

#define TREE_EACH_CHILD(child, tree, parent)                                                       \
	for (uint32_t(child) = (tree)->links[parent].first_child; (child);                         \
	     (child) = (tree)->links[child].next_sibling)

struct path {
	uint32_t *items;
	size_t count;
	size_t capacity;
};

/* Replaces `path` with the nodes from below the root down to `node`. */
void tree_path(const struct tree *tree, uint32_t node, struct path *path);

/* Depth first through a linked tree. Children are passed over if `enter` returns false, and
 * `leave`, which may be NULL, follows either way. Depth is 0 for the root's children. */
struct tree_visitor {
	bool (*enter)(void *context, uint32_t node, size_t depth);
	void (*leave)(void *context, uint32_t node);
	void *context;
};

void tree_walk(const struct tree *tree, const struct tree_visitor *visitor);

#endif
