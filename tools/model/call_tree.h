/* The call tree by name, from the roots down or from functions up through their callers. Only the
 * branches that are large enough to show are ever made, so a million stacks need no second tree. */
#ifndef TOOL_MODEL_CALL_TREE_H
#define TOOL_MODEL_CALL_TREE_H

#include "model/functions.h"

struct branch {
	struct row row; /* going up, `self` is that of the first level only */
	uint32_t depth;
	uint64_t parent_value;
};

struct call_tree {
	/* The caller sets these, and zeroes the rest. */
	enum tkp_metric metric;
	bool is_inverted;
	string_id function; /* start from its outermost calls; 0 for the roots, or inverted the
			       leaves */
	double least_value;

	ARRAY(struct branch) branches; /* depth first, the largest first */
	size_t hidden;
};

/* The caller frees the branches. */
void build_call_tree(struct call_tree *calls, struct named_tree named);

#endif
