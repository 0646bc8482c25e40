/* A deferred start. Many processes end, or call exec, before their first tick. So in the preloaded
 * form our threads sleep until then, and only then map the estimator, read procfs and open modules.
 * CPU timers run from the first, and their captures wait in the queue.
 *
 * The threads themselves cannot wait to be made: a sleeping host would never make them, and
 * pthread_create() may be called neither in a signal handler nor on a thread of ours. */
#ifndef TKP_SESSION_DEFERRAL_H
#define TKP_SESSION_DEFERRAL_H

#include "util/util.h"

enum tkp_deferral {
	TKP_DEFERRAL_OVER, /* or there was none */
	TKP_DEFERRAL_ASLEEP,
	TKP_DEFERRAL_HELD,	/* by a thread that ends the process */
	TKP_DEFERRAL_CANCELLED, /* by the same, which had nothing for our threads to do */
	TKP_DEFERRAL_WAKING,	/* the timer is finishing the start */
	TKP_DEFERRAL_FAILED,
};

/* Before the run's threads are made. */
void tkp_deferral_reset(bool is_deferred);
/* Wakes the timer if it still sleeps. Async-signal-safe. */
void tkp_deferral_cut_short(void);

/* For the timer. Sleeps until the time or a request for a round. Returns true in the state WAKING,
 * which the caller must end, or false if the start was cancelled. */
bool tkp_deferral_sleep(uint64_t until_ns);
void tkp_deferral_set(enum tkp_deferral outcome);
/* For the flusher. Returns OVER, CANCELLED or FAILED. */
enum tkp_deferral tkp_deferral_await_outcome(void);

/* Keeps our threads asleep until the release. False if it is too late. Async-signal-safe. */
bool tkp_deferral_hold(void);
void tkp_deferral_release(bool cancels);

#endif
