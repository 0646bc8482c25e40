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

/* A row for each key in a finished tree of names. */
void rows_from_tree(const struct tree *named, struct rows *rows);
void rows_sort(struct rows *rows, enum tkp_metric metric, bool by_total);

#endif
