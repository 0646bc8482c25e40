/* Where threads wait for a CPU, which procfs does not show. With the privilege for it, a thread
 * that waits much gets a sample at each of its context switches, if those are few enough. */
#ifndef TOOL_ATTACH_SWITCHES_H
#define TOOL_ATTACH_SWITCHES_H

#include "attach/process.h"

/* Starts or stops that, by the readings that process_read_clock() has just taken. */
void switches_review(struct watched_thread *thread, pid_t tid, uint64_t now_ns);
void switches_stop(struct watched_thread *thread);

#endif
