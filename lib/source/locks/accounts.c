/* The waiters' time at an instant t is n t + offset, where n is their number. Both are kept in one
 * word, so that a single addition lets a waiter come or go. */
#include "source/locks/accounts.h"

#define ACCOUNTS (1 << TKP_LOCK_HASH_BITS)
#define USERS_MAX ((1U << TKP_LOCK_USER_BITS) - 1)
/* The offset counts in these, modulo 2^48, so an account holds a year of waiting. */
#define UNIT_NS 256

_Atomic uint64_t tkp_lock_keys[ACCOUNTS];

static struct {
	_Atomic uint64_t balance; /* the offset, and below it the number of waiters */
	_Atomic uint64_t release;
} accounts[ACCOUNTS];

static uint64_t units_above_count(uint64_t now_ns)
{
	return now_ns / UNIT_NS << TKP_LOCK_USER_BITS;
}

bool tkp_lock_account_join(uint64_t lock, uint64_t now_ns)
{
	size_t at = tkp_lock_hash(lock);
	uint64_t key = atomic_load(&tkp_lock_keys[at]);
	uint64_t ours = lock << TKP_LOCK_USER_BITS;
	bool is_ours;

	do {
		uint64_t users = key & USERS_MAX;

		is_ours = key - users == ours;
		if (users == USERS_MAX || (users && !is_ours))
			return false;
	} while (!atomic_compare_exchange_weak(&tkp_lock_keys[at], &key,
					       (is_ours ? key : ours) + 1));
	/* What is left is from waits that gave up, for a lock that has not been released since. */
	if (!is_ours) {
		atomic_store(&accounts[at].release, 0);
		tkp_lock_account_take(lock, now_ns);
	}
	atomic_fetch_add(&accounts[at].balance, 1 - units_above_count(now_ns));
	return true;
}

void tkp_lock_account_stop_waiting(uint64_t lock, uint64_t now_ns)
{
	atomic_fetch_add(&accounts[tkp_lock_hash(lock)].balance, units_above_count(now_ns) - 1);
}

void tkp_lock_account_leave(uint64_t lock)
{
	atomic_fetch_sub(&tkp_lock_keys[tkp_lock_hash(lock)], 1);
	tkp_lock_account_tidy(lock);
}

uint64_t tkp_lock_account_take(uint64_t lock, uint64_t now_ns)
{
	_Atomic uint64_t *word = &accounts[tkp_lock_hash(lock)].balance;
	uint64_t balance = atomic_load(word);
	uint64_t owed;

	do {
		uint64_t waiters = balance & USERS_MAX;

		owed = balance - waiters + waiters * units_above_count(now_ns);
		/* Another thread may have read the clock later, and been quicker. */
		if ((int64_t)owed < 0 && waiters)
			return 0;
	} while (!atomic_compare_exchange_weak(word, &balance, balance - owed));
	return (int64_t)owed > 0 ? (owed >> TKP_LOCK_USER_BITS) * UNIT_NS : 0;
}

void tkp_lock_account_tidy(uint64_t lock)
{
	size_t at = tkp_lock_hash(lock);
	uint64_t without_users = lock << TKP_LOCK_USER_BITS;

	if (atomic_load(&accounts[at].balance) == 0)
		atomic_compare_exchange_strong(&tkp_lock_keys[at], &without_users, 0);
}

_Atomic uint64_t *tkp_lock_account_release(uint64_t lock)
{
	return &accounts[tkp_lock_hash(lock)].release;
}

void tkp_lock_accounts_after_fork(void)
{
	for (size_t at = 0; at < ACCOUNTS; at++) {
		if (atomic_load(&tkp_lock_keys[at])) {
			atomic_store(&tkp_lock_keys[at], 0);
			atomic_store(&accounts[at].balance, 0);
		}
	}
}
