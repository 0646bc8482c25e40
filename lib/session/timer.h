/* The timer thread: adds ticks to the shadow stacks that are awake, parks those that have blocked,
 * and rests while none is awake. In native mode it does the sampler's rounds instead. */
#ifndef TKP_SESSION_TIMER_H
#define TKP_SESSION_TIMER_H

#include <stdatomic.h>

#include "session/median.h"
#include "source/frames/probe.h"
#include "source/native/sampler.h"
#include "thread/schedule.h"

struct tkp_timer {
	/* Fixed before the thread starts. */
	struct tkp_schedule schedule;
	uint32_t perf; /* an enum tickprof_switch */
	struct tkp_native_sampler
		*sampler; /* in native mode, where it takes the place of the shadow stacks */

	atomic_bool stopping;	  /* set by tkp_timer_stop(); sequentially consistent */
	struct tkp_median median; /* the timer thread's */
};

/* One tick with explicit frames. Returns how many shadow stacks were awake. */
uint32_t tkp_timer_visit_shadows(struct tkp_tick *tick);

/* The thread's whole life. */
void tkp_timer_run(struct tkp_timer *timer);
void tkp_timer_stop(struct tkp_timer *timer);

#endif
