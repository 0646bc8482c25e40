/* Is another process's thread running or blocked, and if blocked, where? procfs says so without
 * waking it. A thread that stands still is looked at less often: once in each stretch, at a random
 * tick that stands for the whole stretch. */
#ifndef TOOL_ATTACH_LOOKS_H
#define TOOL_ATTACH_LOOKS_H

#include "attach/process.h"

/* Looks at the threads whose turn has come. False if it stopped at the deadline. */
bool looks_take(struct attached_process *process, uint64_t due, uint64_t deadline_ns);
/* A random tick in the block from `start`, which is a multiple of `length`, a power of two. */
uint64_t looks_shared_tick(const struct recording *recording, uint64_t start, uint64_t length);

#endif
