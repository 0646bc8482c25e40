/* The server adds up the profiles of a window, so a process's live heap may go into each window
 * only once, though the window's flushes may be read in several rounds. */
#ifndef TOOL_UPLOAD_LEVELS_H
#define TOOL_UPLOAD_LEVELS_H

#include "model/profile.h"
#include "upload/outbox.h"

/* Whether the run's level is to be sent for the window. If so, the outbox remembers that it was. */
bool claim_level(struct outbox *outbox, const struct process *process, const struct heap_run *run,
		 struct span window);

#endif
