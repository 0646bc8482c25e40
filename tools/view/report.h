/* The report's views of a tree of names. */
#ifndef TOOL_VIEW_REPORT_H
#define TOOL_VIEW_REPORT_H

#include "model/functions.h"

struct view {
	struct named_tree named;
	const struct profile *profile; /* shares are of its total */
	enum tkp_metric metric;
	uint64_t limit; /* of rows; 0 for none */
};

void show_table(const struct view *view, const char *heading, bool by_total);
/* For a tree of one level. */
void show_groups(const struct view *view, const char *heading);
/* Starts from `function`, unless that is 0. */
void show_tree(const struct view *view, double least_percent, bool is_inverted, string_id function);
/* The function with this name, or the only one that has it in its name. Otherwise the command ends.
 */
string_id find_function(const struct view *view, const char *name);
void show_neighbours(const struct view *view, string_id function, bool callers);

#endif
