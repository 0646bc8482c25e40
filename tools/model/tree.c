#include "model/tree.h"

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t key)
{
	uint32_t *child = map_at(&tree->children, pair_key(parent, key));

	if (!*child) {
		*child = (uint32_t)tkp_max(tree->nodes.count, 1);
		ARRAY_AT(&tree->nodes, *child) = (struct node){ .parent = parent, .key = key };
	}
	return *child;
}

struct ranking {
	const struct node *nodes;
	int slot;
};

static int lightest_first(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;

	for (int turn = 0; turn < TKP_SLOTS; turn++) {
		int slot = (ranking->slot + turn) % TKP_SLOTS;
		int order = compare_descending(ranking->nodes[b].total.values[slot],
					       ranking->nodes[a].total.values[slot]);

		if (order)
			return order;
	}
	return compare_descending(a, b);
}

void tree_finish(struct tree *tree, enum tkp_metric metric)
{
	struct node *nodes = &ARRAY_AT(&tree->nodes, 0);
	struct ranking ranking = { nodes, slot_of(metric) };
	uint32_t *order = allocate(tree->nodes.count, sizeof *order);
	size_t count = 0;

	for (size_t at = 0; at < tree->nodes.count; at++) {
		nodes[at].total = nodes[at].self;
		nodes[at].first_child = 0;
	}
	for (uint32_t at = (uint32_t)tree->nodes.count - 1; at > 0; at--) {
		weight_add(&nodes[nodes[at].parent].total, &nodes[at].total);
		if (weight_has_value(&nodes[at].total))
			order[count++] = at;
	}
	qsort_r(order, count, sizeof *order, lightest_first, &ranking);
	for (size_t at = 0; at < count; at++) {
		struct node *parent = &nodes[nodes[order[at]].parent];

		nodes[order[at]].next_sibling = parent->first_child;
		parent->first_child = order[at];
	}
	free(order);
}

void tree_free(struct tree *tree)
{
	free(tree->nodes.items);
	map_free(&tree->children);
	*tree = (struct tree){ 0 };
}

void tree_path(const struct tree *tree, uint32_t node, struct path *path)
{
	size_t depth = 0;

	for (uint32_t at = node; at; at = tree->nodes.items[at].parent)
		depth++;
	ARRAY_RESERVE(path, depth);
	path->count = depth;
	for (; node; node = tree->nodes.items[node].parent)
		path->items[--depth] = node;
}

void tree_walk(const struct tree *tree, const struct tree_visitor *visitor)
{
	const struct node *nodes = tree->nodes.items;
	uint32_t node = nodes[0].first_child;
	size_t depth = 0;

	while (node) {
		if (visitor->enter(visitor->context, node, depth) && nodes[node].first_child) {
			node = nodes[node].first_child;
			depth++;
			continue;
		}
		for (; node; node = nodes[node].parent, depth--) {
			if (visitor->leave)
				visitor->leave(visitor->context, node);
			if (nodes[node].next_sibling)
				break;
		}
		node = node ? nodes[node].next_sibling : 0;
	}
}
