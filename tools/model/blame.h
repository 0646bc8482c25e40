/* Gives the scheduler's waits to stacks. Their lengths are exact, and samples say whose they are.
 *
 * A wait of two periods or more holds a tick, and goes whole to that sample's stack. A thread's
 * shorter sleeps are shared among the ticks that fell in such sleeps. What is left of its time
 * waiting for a CPU goes to its next sample that shows it at work. */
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

/* Scans the paths into a zeroed blame. Ends the command if they have no scheduler events. */
void blame_waits(struct blame *blame, struct profile *profile, const struct words *paths);
void blame_free(struct blame *blame);

#endif
