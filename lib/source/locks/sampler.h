/* The part of recording locks that runs on the host's threads. A wait is sampled with a chance in
 * proportion to its length, and a release in proportion to the wait that it caused. Nothing here
 * waits, allocates or changes errno. */
#ifndef TKP_SOURCE_LOCKS_SAMPLER_H
#define TKP_SOURCE_LOCKS_SAMPLER_H

#include "capture/queue.h"
#include "thread/lock_wait.h"

/* Anything that lasts `period_ns` is sampled for sure. With 0, no wait is followed from now on. */
void tkp_lock_sampler_set_period(uint64_t period_ns);
void tkp_lock_sampler_set_explicit(bool prefers_explicit);
bool tkp_lock_sampler_is_on(void);

/* The caller's frame must stay until the end. `return_address` lies in the function that wants the
 * lock. If it returns false, there is no wait to end. */
bool tkp_lock_wait_begin(uint64_t lock, enum tkp_lock_type type, bool has_timeout,
			 const void *return_address);
void tkp_lock_wait_end(bool acquired);
/* For a lock that has an account. */
void tkp_lock_release(uint64_t lock, const void *return_address);
void tkp_lock_sampler_after_fork(void);

/* What an item carries: a capture, whose value is 1, in `for_source`; any other in its body. */
struct tkp_lock_item {
	uint64_t lock;
	uint64_t ns;
	uint64_t return_address;
	/* A release's number, which may be 0; and below that one over the chance of the sample, in
	 * units of TKP_LOCK_WEIGHT_ONE. */
	uint64_t release;
};

#define TKP_LOCK_WEIGHT_ONE 256

/* In source.c. */
tkp_item_fn tkp_on_lock_wait;
tkp_item_fn tkp_on_lock_release;
/* The time from a release until a waiter had the lock. It is that release's too. */
tkp_item_fn tkp_on_lock_handover;

#endif
