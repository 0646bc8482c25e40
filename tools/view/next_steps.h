/* What else a profile can answer, and the commands that ask it. */
#ifndef TOOL_VIEW_NEXT_STEPS_H
#define TOOL_VIEW_NEXT_STEPS_H

#include "view/report.h"

/* For the table of functions by CPU time. */
void show_next_steps(const struct view *view);

#endif
