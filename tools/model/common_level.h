/* Names the stacks of two profiles with only as much detail as both have. Otherwise a function that
 * one side cannot name would seem to have appeared from nothing on the other. */
#ifndef TOOL_MODEL_COMMON_LEVEL_H
#define TOOL_MODEL_COMMON_LEVEL_H

#include "model/compare.h"

/* What was given up. Zeroed memory is nothing. */
struct common_level {
	bool methods_differ;
	bool is_explicit_only;		 /* only one side has native stacks */
	struct interner without_inlines; /* names of modules */
	struct interner without_names;
};

/* Fills each side's tree of names, finishes it, and sets its hidden shares. Both sides must have
 * some of the metric. */
void name_at_common_level(struct side sides[SIDES], enum tkp_metric metric,
			  struct common_level *level);
void common_level_free(struct common_level *level);

#endif
