/* An eventcount. Signalling never blocks, and is async-signal-safe. The waiter reads the count,
 * checks its condition, and waits with the value that it read, so no wake-up is missed. */
#ifndef TKP_OS_EVENTCOUNT_H
#define TKP_OS_EVENTCOUNT_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <time.h>

#include "os/sys.h"

#define TKP_NEVER UINT64_MAX

struct tkp_eventcount {
	atomic_uint count;
};

static inline unsigned tkp_eventcount_read(struct tkp_eventcount *wakeup)
{
	/* Pairs with the release in tkp_eventcount_signal(). */
	return atomic_load_explicit(&wakeup->count, memory_order_acquire);
}

static inline void tkp_eventcount_signal(struct tkp_eventcount *wakeup)
{
	/* Hands the signaller's earlier stores to the acquire in tkp_eventcount_read(). */
	atomic_fetch_add_explicit(&wakeup->count, 1, memory_order_release);
	TKP_SYS(SYS_futex, &wakeup->count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* May return early. False means that the deadline, on the monotonic clock, has passed. */
static inline bool tkp_eventcount_wait(struct tkp_eventcount *wakeup, unsigned read,
				       uint64_t deadline_ns)
{
	struct timespec deadline = tkp_timespec(deadline_ns);

	TKP_SYS(SYS_futex, &wakeup->count, FUTEX_WAIT_BITSET_PRIVATE, read,
		deadline_ns == TKP_NEVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
	return tkp_now_ns() < deadline_ns;
}

/* Waits until the condition holds or the deadline passes, and gives the condition's last value. */
#define TKP_AWAIT(wakeup, condition, deadline_ns)                                                  \
	({                                                                                         \
		bool holds_;                                                                       \
                                                                                                   \
		for (bool in_time_ = true;;) {                                                     \
			unsigned read_ = tkp_eventcount_read(wakeup);                              \
                                                                                                   \
			holds_ = (condition);                                                      \
			if (holds_ || !in_time_)                                                   \
				break;                                                             \
			in_time_ = tkp_eventcount_wait(wakeup, read_, deadline_ns);                \
		}                                                                                  \
		holds_;                                                                            \
	})

static inline void tkp_sleep(uint64_t duration_ns)
{
	struct tkp_eventcount never_signalled = { 0 };

	tkp_eventcount_wait(&never_signalled, 0, tkp_now_ns() + duration_ns);
}

#endif
