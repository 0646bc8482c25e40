#include "model/tree.h"

#include "common/fail.h"

/* Unlike ARRAY_RESERVE(), it leaves the spare items untouched, so that they take no memory. */
#define MAKE_ROOM(array)                                                                           \
	((array)->items = with_room((array)->items, (array)->count, &(array)->capacity,            \
				    sizeof *(array)->items))

static void *with_room(void *items, size_t count, size_t *capacity, size_t size)
{
	if (count < *capacity)
		return items;
	*capacity = tkp_max(2 * count, 8);
	items = count < UINT32_MAX / 2 ? reallocarray(items, *capacity, size) : NULL;
	if (!items)
		fail("out of memory");
	return items;
}

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t key)
{
	MAKE_ROOM(&tree->nodes);
	tree->nodes.items[tree->nodes.count] = (struct node){ .parent = parent, .key = key };
	return (uint32_t)tree->nodes.count++;
}

static void add_root(struct tree *tree)
{
	if (tree->nodes.count == 0)
		add_node(tree, 0, 0);
}

static uint32_t *find_slot(const struct tree *tree, uint32_t parent, uint32_t key)
{
	for (size_t at = tkp_mix(pair_key(parent, key));; at++) {
		uint32_t *slot = &tree->index[at & (tree->index_capacity - 1)];
		const struct node *node = &tree->nodes.items[*slot];

		if (!*slot || (node->parent == parent && node->key == key))
			return slot;
	}
}

static void enlarge_index(struct tree *tree)
{
	free(tree->index);
	tree->index_capacity = tkp_max(2 * tree->index_capacity, 16);
	tree->index = allocate(tree->index_capacity, sizeof *tree->index);
	for (uint32_t at = 1; at < tree->nodes.count; at++)
		*find_slot(tree, tree->nodes.items[at].parent, tree->nodes.items[at].key) = at;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t key)
{
	uint32_t *slot;

	add_root(tree);
	if (2 * tree->nodes.count >= tree->index_capacity)
		enlarge_index(tree);
	slot = find_slot(tree, parent, key);
	if (!*slot)
		*slot = add_node(tree, parent, key);
	return *slot;
}

void tree_add(struct tree *tree, uint32_t node, const struct weight *weight)
{
	uint32_t *place;

	add_root(tree);
	place = &tree->nodes.items[node].weight;
	if (*place) {
		weight_add(&tree->weights.items[*place - 1], weight);
	} else if (weight->samples || weight_has_value(weight)) {
		MAKE_ROOM(&tree->weights);
		tree->weights.items[tree->weights.count++] = *weight;
		*place = (uint32_t)tree->weights.count;
	}
}

static void clear_links(struct tree *tree)
{
	add_root(tree);
	free(tree->links);
	tree->links = allocate(tree->nodes.count, sizeof *tree->links);
}

static void link_first(struct tree *tree, uint32_t node)
{
	struct node_links *parent = &tree->links[tree->nodes.items[node].parent];

	tree->links[node].next_sibling = parent->first_child;
	parent->first_child = node;
}

void tree_link(struct tree *tree)
{
	clear_links(tree);
	for (uint32_t at = (uint32_t)tree->nodes.count - 1; at > 0; at--) {
		if (tree->links[at].first_child || weight_has_value(tree_self(tree, at)))
			link_first(tree, at);
	}
}

struct ranking {
	const struct weight *totals;
	int slot;
};

static int lightest_first(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;

	for (int turn = 0; turn < TKP_SLOTS; turn++) {
		int slot = (ranking->slot + turn) % TKP_SLOTS;
		int order = compare_descending(ranking->totals[b].values[slot],
					       ranking->totals[a].values[slot]);

		if (order)
			return order;
	}
	return compare_descending(a, b);
}

void tree_sum_up(struct tree *tree)
{
	add_root(tree);
	free(tree->totals);
	tree->totals = allocate(tree->nodes.count, sizeof *tree->totals);
	for (uint32_t at = (uint32_t)tree->nodes.count - 1; at > 0; at--) {
		weight_add(&tree->totals[at], tree_self(tree, at));
		weight_add(&tree->totals[tree->nodes.items[at].parent], &tree->totals[at]);
	}
	weight_add(&tree->totals[0], tree_self(tree, 0));
}

void tree_finish(struct tree *tree, enum tkp_metric metric)
{
	uint32_t *order;
	size_t count = 0;

	clear_links(tree);
	tree_sum_up(tree);
	order = allocate(tree->nodes.count, sizeof *order);
	for (uint32_t at = 1; at < tree->nodes.count; at++) {
		if (weight_has_value(&tree->totals[at]))
			order[count++] = at;
	}
	qsort_r(order, count, sizeof *order, lightest_first,
		&(struct ranking){ tree->totals, slot_of(metric) });
	for (size_t at = 0; at < count; at++)
		link_first(tree, order[at]);
	free(order);
}

void tree_free(struct tree *tree)
{
	free(tree->nodes.items);
	free(tree->weights.items);
	free(tree->index);
	free(tree->links);
	free(tree->totals);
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
	const struct node_links *links = tree->links;
	uint32_t node = links[0].first_child;
	size_t depth = 0;

	while (node) {
		if (visitor->enter(visitor->context, node, depth) && links[node].first_child) {
			node = links[node].first_child;
			depth++;
			continue;
		}
		for (; node; node = tree->nodes.items[node].parent, depth--) {
			if (visitor->leave)
				visitor->leave(visitor->context, node);
			if (links[node].next_sibling)
				break;
		}
		node = node ? links[node].next_sibling : 0;
	}
}
