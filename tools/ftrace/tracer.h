/* Records the kernel's events for one process and its descendants, into a profile file. */
#ifndef TOOL_FTRACE_TRACER_H
#define TOOL_FTRACE_TRACER_H

#include <sys/types.h>

#include "common/options.h"

/* Returns why tracing is impossible and the remedy, or NULL. The functions below may be called only
 * after NULL. */
const char *tracer_obstacle(void);

/* Each of `events` is SYSTEM:NAME. Ends the command on failure. The instance is removed by an exit
 * handler, so the caller must block signals. */
void tracer_open(const struct words *events, const char *directory);
/* The process must not have threads or children yet. */
void tracer_follow(pid_t pid);
/* In its place, for processes that are running. */
void tracer_follow_running(const pid_t *pids, size_t count);
void tracer_poll(void);
/* Says how many events were recorded and lost. */
void tracer_close(void);

#endif
