/* The FIFO through which the command's processes send their notices, so that none is written to
 * their standard error. TICKPROF_RECORDER names it. There is one at a time. */
#ifndef TOOL_RECORD_FIFO_H
#define TOOL_RECORD_FIFO_H

#include "model/notices.h"

/* Makes it in TMPDIR, or else in `fallback`, which may be NULL, and sets the variable. Returns a
 * descriptor to poll, or -1 with the variable set to /dev/null. Call it with signals blocked, so
 * that none ends us before the FIFO is removed. */
int fifo_open(const char *fallback, struct notices *notices);
/* Takes in what has been written so far. It never waits. */
/* Returns whether there was some input, but far less than the FIFO holds. */
bool fifo_drain(void);
/* Drains it once more, and removes it. */
void fifo_close(void);

#endif
