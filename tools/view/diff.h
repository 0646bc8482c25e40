/* The table of tickprof diff. */
#ifndef TOOL_VIEW_DIFF_H
#define TOOL_VIEW_DIFF_H

#include "model/common_level.h"

/* A `limit` of 0 shows all rows. */
void show_diff(const struct side sides[SIDES], const struct common_level *level,
	       const struct comparisons *all, enum tkp_metric metric, uint64_t limit);

#endif
