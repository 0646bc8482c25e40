/* Runs of the whole library, for the parts that need one. */
#ifndef TOOL_INTERNALS_OUTPUT_H
#define TOOL_INTERNALS_OUTPUT_H

#include <tickprof.h>

#include "internals/timing.h"

/* Chunks go to `fd`, or nowhere if it is -1. A failure ends the program. */
void start_sampling(uint32_t hz, enum tickprof_switch native, int fd);

#endif
