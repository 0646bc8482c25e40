/* The timer thread: adds ticks to the lanes that are awake, parks those that have blocked, and
 * rests while none is awake. In native mode it does the watcher's rounds instead. */
#ifndef TKP_TIMER_TIMER_H
#define TKP_TIMER_TIMER_H

#include <stdatomic.h>

#include "capture/schedule.h"
#include "native/watcher.h"
#include "timer/median.h"
#include "timer/probe.h"

struct tkp_timer {
	/* Fixed before the thread starts. */
	struct tkp_schedule schedule;
	uint32_t perf;		     /* an enum tickprof_switch */
	struct tkp_watcher *watcher; /* in native mode, where it takes the place of the lanes */

	atomic_bool stopping;	  /* set by tkp_timer_stop(); sequentially consistent */
	struct tkp_median median; /* the timer thread's */
};

/* One tick with explicit frames. Returns how many lanes were awake. */
uint32_t tkp_timer_visit_lanes(struct tkp_tick *tick);

/* The thread's whole life. */
void tkp_timer_run(struct tkp_timer *timer);
void tkp_timer_stop(struct tkp_timer *timer);

#endif
