/* Runs the command as a shell would, and passes on the signals that are sent to us alone. */
#ifndef TOOL_RECORD_CHILD_H
#define TOOL_RECORD_CHILD_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each is called with signals blocked, and they stay blocked afterwards. The last two may be NULL.
 */
struct child_hooks {
	int (*prepare)(void); /* before the fork; returns a descriptor, or -1 */
	bool (*read)(void); /* soon after that has input; returns whether there was only a little */
	void (*follow)(pid_t child); /* before the child has done anything */
	void (*poll)(void);	     /* often, while it runs */
};

struct child_end {
	bool started;
	int status; /* its exit status, or 128 plus the signal */
	int signal; /* that killed it, or 0 */
	uint64_t elapsed_ns;
	uint64_t cpu_ns; /* with the descendants that were waited for */
};

struct child_end run_child(char *const *argv, const struct child_hooks *hooks);

#endif
