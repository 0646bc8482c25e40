/* The wait for a lock that a thread is in. The flusher reads it, so that a wait shows before its
 * end.
 */
#ifndef TKP_THREAD_LOCK_WAIT_H
#define TKP_THREAD_LOCK_WAIT_H

#include <stdatomic.h>

#include "unwind/registers.h"

enum tkp_lock_type {
	TKP_LOCK_MUTEX,
	TKP_LOCK_RWLOCK,
	TKP_LOCK_OF_HOST,
};

struct tkp_lock_wait {
	/* When it began, or 0. The owner's release of this publishes the rest to the flusher's
	 * acquire, and the flusher checks it again after reading them. */
	_Atomic uint64_t since_ns;
	/* The time before this has been written. Whoever moves it writes the time between; it is 0
	 * after the end. Sequentially consistent. */
	_Atomic uint64_t written_ns;

	/* The owner's. A wait inside this one, as for a mutex within the host's own lock or in a
	 * signal handler, is part of it. */
	uintptr_t begun_at; /* a stack address, or 0 outside a wait */
	unsigned nested;    /* the host's own waits inside it */
	/* Ends it when the thread leaves its stack, or has left it for good. */
	void (*give_up)(bool has_stack);

	struct tkp_lock_wait_start {
		uint64_t lock;
		enum tkp_lock_type type;
		bool has_timeout;
		bool has_account;
		uint64_t return_address; /* in the function that wants the lock */
		/* Of a call that has returned since, with the part of the stack that it used. */
		struct tkp_registers registers;
		size_t top_words;
		uint64_t top[48];
	} start;
};

static inline void tkp_lock_wait_abandon(const struct tkp_lock_wait *wait, bool has_stack)
{
	if (wait->begun_at)
		wait->give_up(has_stack);
}

#endif
