/* The table of report --waits. */
#ifndef TOOL_VIEW_WAITS_H
#define TOOL_VIEW_WAITS_H

#include "model/blame.h"

/* A `limit` of 0 shows all rows. */
void show_waits(const struct blame *blame, uint64_t limit);

#endif
