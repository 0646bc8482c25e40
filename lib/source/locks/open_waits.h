/* Looks at a thread that is waiting for a lock, without disturbing it. For the flusher. */
#ifndef TKP_SOURCE_LOCKS_OPEN_WAITS_H
#define TKP_SOURCE_LOCKS_OPEN_WAITS_H

#include "source/source.h"

struct tkp_open_wait {
	pid_t tid;
	pid_t holder_tid; /* 0 if unknown */
	uint64_t now_ns;
	uint64_t age_ns;
	uint64_t unwritten_ns; /* the part of that which is the caller's to write */
	struct tkp_lock_wait_start start;
	struct tkp_location location;
};

bool tkp_lock_waits_are_open(void);
/* False unless the thread has been in one wait for long enough. `item` has room for a capture, and
 * the estimator for a stack. */
bool tkp_open_wait_take(struct tkp_pipeline *pipeline, struct tkp_shadow_stack *shadow,
			struct tkp_item *item, struct tkp_open_wait *wait);

#endif
