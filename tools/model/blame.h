/* Assigns the scheduler's waits to stacks. Events give each wait's length, and samples its stack.
 *
 * A wait of two wall periods or more holds a tick, and goes whole to that sample's stack. A
 * thread's shorter sleeps are shared among the ticks that fell in such sleeps. What is left of its
 * time waiting for a CPU goes to its next sample that shows it running or runnable. */
#ifndef TOOL_MODEL_BLAME_H
#define TOOL_MODEL_BLAME_H

#include "model/scheduler.h"

struct waker_share {
	string_id name;
	double ns; /* of the sleeps that it ended */
};

struct waiting {
	double ns[WAIT_STATES];
	ARRAY(struct waker_share) wakers; /* the greatest first */
};

struct blame {
	struct tree named;		/* stacks of names */
	ARRAY(struct waiting) by_stack; /* by its nodes */
};

/* profile_load() into a zeroed blame. A profile without scheduler events is a failure. */
bool blame_waits(struct blame *blame, struct profile *profile, struct error *error);
void blame_free(struct blame *blame);

#endif
