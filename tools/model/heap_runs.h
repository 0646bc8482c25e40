/* Finds the runs that belong to one process of the system. They have the same host and PID, and
 * follow each other. Runs that overlap are different processes, as in containers that share a host
 * name. */
#ifndef TOOL_MODEL_HEAP_RUNS_H
#define TOOL_MODEL_HEAP_RUNS_H

#include "model/heap.h"

/* Whether a run with the same host and PID as one that last flushed at that time comes after it. */
bool run_follows(const struct heap_run *run, uint64_t last_flush_ns);
/* Sets each run's `first_run` and `next_run`. */
void link_heap_runs(struct heap_run *runs, size_t count);

#endif
