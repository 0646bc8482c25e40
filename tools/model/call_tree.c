#include "model/call_tree.h"

/* A part of a branch: the node that it has reached, and the weight that it carries. */
struct part {
	string_id name;
	uint32_t node;
	const struct weight *weight;
};

struct parts {
	struct part *items;
	size_t count;
	size_t capacity;
};

/* The parts of one name. */
struct merged {
	struct row row;
	const struct part *first;
	size_t count;
};

struct builder {
	struct call_tree *calls;
	struct named_tree named;
};

static void add_part(const struct builder *builder, struct parts *parts, uint32_t node,
		     const struct weight *weight)
{
	ARRAY_PUSH(parts) = (struct part){ name_at(builder->named, node), node, weight };
}

static int by_name(const void *left, const void *right)
{
	const struct part *a = left;
	const struct part *b = right;

	return compare_descending(pair_key(b->name, b->node), pair_key(a->name, a->node));
}

static int largest_first(const void *left, const void *right, void *context)
{
	const struct call_tree *calls = context;
	const struct merged *a = left;
	const struct merged *b = right;

	for (int turn = 0; turn < TKP_SLOTS; turn++) {
		int slot = (slot_of(calls->metric) + turn) % TKP_SLOTS;
		int order =
			compare_descending(a->row.total.values[slot], b->row.total.values[slot]);

		if (order)
			return order;
	}
	return compare_descending(b->first->node, a->first->node);
}

static struct merged merge_parts(const struct builder *builder, const struct part *first,
				 const struct part *end, uint32_t depth)
{
	struct merged merged = { .row.name = first->name, .first = first };

	for (const struct part *part = first; part < end && part->name == first->name; part++) {
		weight_add(&merged.row.total, part->weight);
		if (!builder->calls->is_inverted || depth == 0)
			weight_add(&merged.row.self, tree_self(builder->named.tree, part->node));
		merged.count++;
	}
	return merged;
}

static struct parts follow(const struct builder *builder, const struct merged *merged)
{
	const struct tree *tree = builder->named.tree;
	struct parts next = { 0 };

	for (const struct part *part = merged->first; part < merged->first + merged->count;
	     part++) {
		uint32_t parent = tree->nodes.items[part->node].parent;

		if (!builder->calls->is_inverted) {
			TREE_EACH_CHILD (child, tree, part->node)
				add_part(builder, &next, child, tree_total(tree, child));
		} else if (parent) {
			add_part(builder, &next, parent, part->weight);
		}
	}
	return next;
}

/* Frees the parts. The reader limits depth, and so this recursion. */
static void add_branches(const struct builder *builder, struct parts parts, uint32_t depth,
			 uint64_t parent_value)
{
	struct call_tree *calls = builder->calls;
	int slot = slot_of(calls->metric);
	ARRAY(struct merged) siblings = { 0 };

	ARRAY_SORT(&parts, by_name);
	for (size_t at = 0; at < parts.count;) {
		struct merged merged =
			merge_parts(builder, &parts.items[at], parts.items + parts.count, depth);

		at += merged.count;
		if ((double)merged.row.total.values[slot] >= calls->least_value)
			ARRAY_PUSH(&siblings) = merged;
		else
			calls->hidden++;
	}
	if (siblings.count)
		qsort_r(siblings.items, siblings.count, sizeof *siblings.items, largest_first,
			calls);
	for (size_t at = 0; at < siblings.count; at++) {
		const struct merged *merged = &siblings.items[at];

		ARRAY_PUSH(&calls->branches) = (struct branch){ merged->row, depth, parent_value };
		add_branches(builder, follow(builder, merged), depth + 1,
			     merged->row.total.values[slot]);
	}
	free(siblings.items);
	free(parts.items);
}

static struct parts outermost_calls(const struct builder *builder)
{
	const struct tree *tree = builder->named.tree;
	bool *is_inside = allocate(tree->nodes.count, sizeof *is_inside);
	struct parts parts = { 0 };

	for (uint32_t at = 1; at < tree->nodes.count; at++) {
		is_inside[at] = is_inside[tree->nodes.items[at].parent];
		if (is_inside[at] || name_at(builder->named, at) != builder->calls->function)
			continue;
		is_inside[at] = true;
		if (weight_has_value(tree_total(tree, at)))
			add_part(builder, &parts, at, tree_total(tree, at));
	}
	free(is_inside);
	return parts;
}

void build_call_tree(struct call_tree *calls, struct named_tree named)
{
	const struct builder builder = { calls, named };
	struct parts first = { 0 };
	uint64_t whole = 0;

	if (calls->function || !calls->is_inverted)
		tree_sum_up(named.tree);
	for (uint32_t at = 1; at < named.tree->nodes.count; at++) {
		const struct weight *self = tree_self(named.tree, at);

		whole += self->values[slot_of(calls->metric)];
		if (!calls->function && calls->is_inverted && weight_has_value(self))
			add_part(&builder, &first, at, self);
	}
	if (calls->function) {
		first = outermost_calls(&builder);
	} else if (!calls->is_inverted) {
		TREE_EACH_CHILD (root, named.tree, 0)
			add_part(&builder, &first, root, tree_total(named.tree, root));
	}
	add_branches(&builder, first, 0, whole);
}
