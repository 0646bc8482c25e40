/* The report's views of a finished tree of names. */
#ifndef TOOL_VIEW_REPORT_H
#define TOOL_VIEW_REPORT_H

#include "model/functions.h"

struct view {
	const struct tree *named;
	const struct profile *profile; /* shares are of its total */
	enum tkp_metric metric;
	uint64_t limit; /* of rows; 0 for none */
};

void show_table(const struct view *view, const char *heading, bool by_total);
/* The tree's first level alone. */
void show_groups(const struct view *view, const char *heading);
void show_tree(const struct view *view, double least_percent);
/* The function with this name, or the only one that has it in its name. Otherwise the command ends.
 */
string_id find_function(const struct view *view, const char *name);
void show_neighbours(const struct view *view, string_id function, bool callers);

#endif
