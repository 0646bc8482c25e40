/* Runs the command as a shell would, and passes on the signals that are sent to us alone. */
#ifndef TOOL_RECORD_CHILD_H
#define TOOL_RECORD_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/* Each is called with signals blocked, as they then stay. */
struct child_watcher {
	void (*prepare)(void);
	void (*follow)(pid_t child); /* before the child has done anything */
	void (*poll)(void);	     /* often, while it runs */
};

/* Returns its exit status, or 128 plus the signal that ended it. `watcher` may be NULL. */
int run_child(char *const *argv, const struct child_watcher *watcher, bool *started);

#endif
