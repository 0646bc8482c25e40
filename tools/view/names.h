/* Names on a terminal, and what a profile's names lack. */
#ifndef TOOL_VIEW_NAMES_H
#define TOOL_VIEW_NAMES_H

#include "model/profile.h"

/* The names that one table shows. */
struct shown_names {
	string_id *items;
	size_t count;
	size_t capacity;
};

/* Like print_line_end(). If the cut would make the name read like another of the table, it also
 * shows where the two differ, and a hash of the whole. */
void print_name_end(string_id name, int used, const struct shown_names *table);

/* A sentence on the modules that have a large share and no debug information, or NULL if there are
 * none. The caller frees it, and must escape it. */
char *explain_missing_names(const struct profile *profile);

#endif
