/* An account for each lock that is being waited for. It adds up the waiters' time, which the next
 * release takes as the wait that it caused. A lock's account is found by its address alone, and one
 * that finds its place taken by another has none. Nothing here waits; the atomics are sequentially
 * consistent unless they say otherwise. */
#ifndef TKP_SOURCE_LOCKS_ACCOUNTS_H
#define TKP_SOURCE_LOCKS_ACCOUNTS_H

#include <stdatomic.h>

#include "util/util.h"

#define TKP_LOCK_HASH_BITS 12
#define TKP_LOCK_USER_BITS 16

/* The lock's address, and below it the number of the account's users; or 0. */
extern _Atomic uint64_t tkp_lock_keys[1 << TKP_LOCK_HASH_BITS]
	__attribute__((visibility("hidden")));

static inline size_t tkp_lock_hash(uint64_t lock)
{
	return lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TKP_LOCK_HASH_BITS);
}

/* Relaxed: a waiter that is missed here takes its own time when it gets the lock. */
static inline bool tkp_lock_has_account(uint64_t lock)
{
	uint64_t key =
		atomic_load_explicit(&tkp_lock_keys[tkp_lock_hash(lock)], memory_order_relaxed);

	return __builtin_expect(key != 0, 0) &&
	       (key ^ lock << TKP_LOCK_USER_BITS) >> TKP_LOCK_USER_BITS == 0;
}

/* For a thread that begins to wait. False if the lock can have no account. */
bool tkp_lock_account_join(uint64_t lock, uint64_t now_ns);
void tkp_lock_account_stop_waiting(uint64_t lock, uint64_t now_ns);
void tkp_lock_account_leave(uint64_t lock);

/* The waiters' time since it was last taken. */
uint64_t tkp_lock_account_take(uint64_t lock, uint64_t now_ns);
/* Closes it if it has neither users nor time. */
void tkp_lock_account_tidy(uint64_t lock);
/* A word that stands for the last release, and is 0 while the account has seen none. */
_Atomic uint64_t *tkp_lock_account_release(uint64_t lock);

void tkp_lock_accounts_after_fork(void);

#endif
