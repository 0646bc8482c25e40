/* The timer thread: calls the sources at each tick, and sleeps through the ticks that none needs.
 */
#ifndef TKP_SESSION_TIMER_H
#define TKP_SESSION_TIMER_H

#include "os/eventcount.h"
#include "session/median.h"
#include "source/source.h"

struct tkp_timer {
	struct tkp_pipeline *pipeline; /* fixed before the thread starts */

	/* Set by the flusher; sequentially consistent. */
	atomic_bool stopping;
	atomic_bool wants_round;
	struct tkp_eventcount round_done;

	struct tkp_median median; /* the timer thread's */
};

/* For the timer thread, before its first sleep: sees to it that it wakes on time. */
void tkp_timer_prepare(struct tkp_timer *timer);
/* Its main loop, which returns after tkp_timer_stop(). After a deferred start, the first tick may
 * have fallen already, and still gets its round. */
void tkp_timer_run(struct tkp_timer *timer, bool was_deferred);
/* For the flusher: has the timer call the sources now, and waits a little for that. */
void tkp_timer_catch_up(struct tkp_timer *timer);
void tkp_timer_stop(struct tkp_timer *timer);

#endif
