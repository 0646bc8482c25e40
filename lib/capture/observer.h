/* Something that follows every change of one thread's stack, on that thread. It is called outside
 * the lane's lock, as near to the host's own code as can be. Depths count frames from 0. */
#ifndef TKP_CAPTURE_OBSERVER_H
#define TKP_CAPTURE_OBSERVER_H

#include <stdbool.h>

#include <tickprof.h>

struct tkp_observer {
	bool is_paused;
	void (*after_push)(struct tkp_observer *observer, unsigned depth,
			   tickprof_method_id method);
	void (*before_pop_to)(struct tkp_observer *observer, unsigned depth);
	/* These two are called even while it is paused. */
	void (*around_switch)(struct tkp_observer *observer, bool is_over);
	void (*thread_is_gone)(struct tkp_observer *observer);
};

#endif
