/* Something that follows every change of one thread's stack, on that thread. It is called outside
 * the shadow stack's lock, as near to the host's own code as can be. Depths count frames from 0. */
#ifndef TKP_THREAD_OBSERVER_H
#define TKP_THREAD_OBSERVER_H

#include <stdbool.h>

#include <tickprof.h>

enum tkp_detach_reason {
	TKP_THREAD_ENDS,
	TKP_THREAD_HAS_FORKED,	/* this is the child */
	TKP_THREAD_LEFT_BEHIND, /* in the child, for a thread that only the parent has */
};

struct tkp_observer {
	bool is_paused;
	void (*after_push)(struct tkp_observer *observer, unsigned depth,
			   tickprof_method_id method);
	void (*before_pop_to)(struct tkp_observer *observer, unsigned depth);
	void (*around_switch)(struct tkp_observer *observer, bool is_over);
	/* Detaches the observer, even a paused one. A call of the other functions may be in
	 * progress, or about to begin. */
	void (*detach)(struct tkp_observer *observer, enum tkp_detach_reason why);
};

#endif
