/* Which functions' shares differ between two profiles by more than the noise of sampling. */
#ifndef TOOL_MODEL_COMPARE_H
#define TOOL_MODEL_COMPARE_H

#include "model/functions.h"

#define SIDES 2

struct side {
	const char *path;
	struct query query;
	struct profile profile;
	struct tree named;
	/* The shares of the stacks that end in, and that hold, a marker which hides functions. */
	double hidden_self;
	double hidden_total;
};

#define NO_FRAME_MARKER "[no frame]"

/* True for a marker that stands where a better recording would have named functions. */
bool hides_functions(string_id name, bool methods_differ);

/* In percentage points. */
struct change {
	double shares[SIDES];
	double points;
	double noise; /* of sampling, plus what unknown time can explain */
};

struct comparison {
	string_id name;
	struct row sides[SIDES];
	struct change self;
	struct change total;
};

struct comparisons {
	struct comparison *items;
	size_t count;
	size_t capacity;
};

/* Adds a comparison for each function, the clearest change first. Both trees must be finished. */
void compare_sides(struct side sides[SIDES], enum tkp_metric metric, bool methods_differ,
		   struct comparisons *all);
bool is_significant(const struct change *change);
/* The Bonferroni threshold, in standard deviations, for this many tests. */
double critical_deviations(size_t tests);
/* The part of the whole that a stack may lack on that side, for unknown time and hidden frames. */
double allowance_where_lower(const struct side sides[SIDES], int lower, enum tkp_metric metric);

#endif
