/* The table of report --waits. */
#ifndef TOOL_REPORT_WAITS_H
#define TOOL_REPORT_WAITS_H

#include "waits/blame.h"

/* A `limit` of 0 shows all rows. */
void show_waits(const struct blame *blame, uint64_t limit);

#endif
