/* The profile by function name, which is how functions are matched across files and builds. */
#ifndef TOOL_MODEL_FUNCTIONS_H
#define TOOL_MODEL_FUNCTIONS_H

#include "model/profile.h"

struct row {
	string_id name;
	struct weight self;
	struct weight total; /* a recursive call counts once */
};

struct rows {
	struct row *items;
	size_t count;
	size_t capacity;
};

/* A linked tree, in which siblings may have the same name. */
struct named_tree {
	struct tree *tree;
	string_id *names; /* by key; NULL if the keys are names */
};

static inline string_id name_at(struct named_tree named, uint32_t node)
{
	uint32_t key = named.tree->nodes.items[node].key;

	return named.names ? named.names[key] : key;
}

/* A row for each name. */
void rows_from_tree(struct named_tree named, struct rows *rows);
void rows_sort(struct rows *rows, enum tkp_metric metric, bool by_total);

#endif
