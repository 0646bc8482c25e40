/* The list of report --leaks. */
#ifndef TOOL_VIEW_LEAKS_H
#define TOOL_VIEW_LEAKS_H

#include "model/leaks.h"

/* A limit of 0 shows every stack, and all of its frames. */
void show_leaks(const struct leaks *leaks, const struct profile *profile, uint64_t limit);

#endif
