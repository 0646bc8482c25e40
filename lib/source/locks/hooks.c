/* A lock that has been found taken since the last flush is tried first, and only a failure reads
 * the clock. Whatever the try cannot settle goes to the function that the host called, which so
 * gives every result and error itself.
 *
 * Other locks only get a look, which is cheaper, but misses the wait of a thread that loses a race
 * for a free lock. So do those for which a try would not be the same to the host. */
#include "source/locks/hooks.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>

#include "source/locks/accounts.h"
#include "source/locks/sampler.h"

#define SLOW_HALF __attribute__((noinline)) static
#define LIST(...) __VA_ARGS__
#define CALLER __builtin_return_address(0)

/* glibc's bits for a robust, a priority-inheriting and a priority-protected mutex. Trying one of
 * those is not quite the same as locking it. */
#define UNUSUAL_KINDS 0x70
/* In glibc's word for the readers of a read-write lock. */
#define IN_WRITE_PHASE 1
#define HAS_WRITER 2
#define READERS_SHIFT 3

/* By the hash of a lock's address. Anyone sets them, and the flusher clears them. Relaxed, since
 * they guard no data. */
static atomic_bool contended[1 << TKP_LOCK_HASH_BITS];

static int (*real_pthread_mutex_trylock)(pthread_mutex_t *mutex);
static int (*real_pthread_rwlock_tryrdlock)(pthread_rwlock_t *lock);
static int (*real_pthread_rwlock_trywrlock)(pthread_rwlock_t *lock);

/* Relaxed: it is only a hint whether a wait will follow. */
static bool looks_taken(const pthread_mutex_t *mutex)
{
	return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

static unsigned readers_word(const pthread_rwlock_t *lock)
{
	return __atomic_load_n(&lock->__data.__readers, __ATOMIC_RELAXED);
}

static bool looks_written(const pthread_rwlock_t *lock)
{
	return readers_word(lock) & HAS_WRITER;
}

static bool looks_used(const pthread_rwlock_t *lock)
{
	return looks_written(lock) || readers_word(lock) >> READERS_SHIFT;
}

static bool was_contended(const void *lock)
{
	return atomic_load_explicit(&contended[tkp_lock_hash((uint64_t)lock)],
				    memory_order_relaxed);
}

static void note_contention(const void *lock)
{
	if (!was_contended(lock))
		atomic_store_explicit(&contended[tkp_lock_hash((uint64_t)lock)], true,
				      memory_order_relaxed);
}

static bool is_unusual(const pthread_mutex_t *mutex)
{
	return __builtin_expect(
		__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & UNUSUAL_KINDS, 0);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are lists in their own parentheses */
#define WAITS(name, parameters, arguments, type, has_timeout)                                      \
	static int(*real_##name) parameters;                                                       \
	SLOW_HALF int tkp_wait_in_##name(LIST parameters, const void *caller)                      \
	{                                                                                          \
		bool has_begun = tkp_lock_wait_begin((uint64_t)lock, type, has_timeout, caller);   \
		int error = real_##name arguments;                                                 \
                                                                                                   \
		if (has_begun)                                                                     \
			tkp_lock_wait_end(!error || error == EOWNERDEAD);                          \
		return error;                                                                      \
	}

#define TRY(name, lock) atomic_load_explicit(&try_##name, memory_order_relaxed)(lock)

/* `try_NAME` is the look until tkp_lock_hooks_allow_tries(). Relaxed: either is safe. A call that
 * fails has changed nothing, and is made again. */
#define TRIES(name, lock_type, type, may_wait, may_try)                                            \
	WAITS(name, (lock_type * lock), (lock), type, false)                                       \
	static int tkp_look_in_##name(lock_type *lock)                                             \
	{                                                                                          \
		return may_wait(lock) ? EBUSY : real_##name(lock);                                 \
	}                                                                                          \
	static int (*_Atomic try_##name)(lock_type *) = tkp_look_in_##name;                        \
	SLOW_HALF int tkp_retry_in_##name(lock_type *lock, const void *caller)                     \
	{                                                                                          \
		note_contention(lock);                                                             \
		if ((may_try) && TRY(name, lock) == 0)                                             \
			return 0;                                                                  \
		return tkp_wait_in_##name(lock, caller);                                           \
	}                                                                                          \
	static int tkp_hook_##name(lock_type *lock)                                                \
	{                                                                                          \
		if (__builtin_expect(was_contended(lock), 0) && (may_try))                         \
			return TRY(name, lock) == 0 ? 0 : tkp_wait_in_##name(lock, CALLER);        \
		return __builtin_expect(may_wait(lock), 0) ? tkp_retry_in_##name(lock, CALLER)     \
							   : real_##name(lock);                    \
	}

/* A timed call may refuse its arguments even when the lock is free, so there is no try. */
#define TIMED(name, parameters, arguments, type, may_wait)                                         \
	WAITS(name, parameters, arguments, type, true)                                             \
	static int tkp_hook_##name parameters                                                      \
	{                                                                                          \
		return may_wait ? tkp_wait_in_##name(LIST arguments, CALLER)                       \
				: real_##name arguments;                                           \
	}

#define RELEASES(name, parameters, arguments)                                                      \
	static int(*real_##name) parameters;                                                       \
	SLOW_HALF int tkp_release_in_##name(LIST parameters, const void *caller)                   \
	{                                                                                          \
		tkp_lock_release((uint64_t)lock, caller);                                          \
		return real_##name arguments;                                                      \
	}                                                                                          \
	static int tkp_hook_##name parameters                                                      \
	{                                                                                          \
		if (tkp_lock_has_account((uint64_t)lock) && is_last_release(lock))                 \
			return tkp_release_in_##name(LIST arguments, CALLER);                      \
		return real_##name arguments;                                                      \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* A recursive mutex is still held after its inner releases. */
static bool is_last_release_of_mutex(const pthread_mutex_t *mutex)
{
	return __atomic_load_n(&mutex->__data.__count, __ATOMIC_RELAXED) <= 1;
}

/* Of several readers, the last one to leave is the one that a writer has waited for. */
static bool is_last_release_of_rwlock(const pthread_rwlock_t *lock)
{
	return readers_word(lock) & IN_WRITE_PHASE || readers_word(lock) >> READERS_SHIFT <= 1;
}

/* clang-format off */
#define is_last_release(lock) \
	_Generic(lock, pthread_mutex_t *: is_last_release_of_mutex, default: is_last_release_of_rwlock)(lock)

#define UNTIL const struct timespec *until

TRIES(pthread_mutex_lock, pthread_mutex_t, TKP_LOCK_MUTEX, looks_taken, !is_unusual(lock))
TIMED(pthread_mutex_timedlock, (pthread_mutex_t *lock, UNTIL), (lock, until), TKP_LOCK_MUTEX,
      looks_taken(lock))
TIMED(pthread_mutex_clocklock, (pthread_mutex_t *lock, clockid_t clock, UNTIL),
      (lock, clock, until), TKP_LOCK_MUTEX, looks_taken(lock))
RELEASES(pthread_mutex_unlock, (pthread_mutex_t *lock), (lock))

/* The wait itself is idleness, but it begins with a release. */
RELEASES(pthread_cond_wait, (pthread_cond_t *condition, pthread_mutex_t *lock), (condition, lock))
RELEASES(pthread_cond_timedwait, (pthread_cond_t *condition, pthread_mutex_t *lock, UNTIL),
	 (condition, lock, until))
RELEASES(pthread_cond_clockwait,
	 (pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock, UNTIL),
	 (condition, lock, clock, until))

TRIES(pthread_rwlock_rdlock, pthread_rwlock_t, TKP_LOCK_RWLOCK, looks_written, true)
TRIES(pthread_rwlock_wrlock, pthread_rwlock_t, TKP_LOCK_RWLOCK, looks_used, true)
TIMED(pthread_rwlock_timedrdlock, (pthread_rwlock_t *lock, UNTIL), (lock, until), TKP_LOCK_RWLOCK,
      looks_written(lock))
TIMED(pthread_rwlock_timedwrlock, (pthread_rwlock_t *lock, UNTIL), (lock, until), TKP_LOCK_RWLOCK,
      looks_used(lock))
TIMED(pthread_rwlock_clockrdlock, (pthread_rwlock_t *lock, clockid_t clock, UNTIL),
      (lock, clock, until), TKP_LOCK_RWLOCK, looks_written(lock))
TIMED(pthread_rwlock_clockwrlock, (pthread_rwlock_t *lock, clockid_t clock, UNTIL),
      (lock, clock, until), TKP_LOCK_RWLOCK, looks_used(lock))
RELEASES(pthread_rwlock_unlock, (pthread_rwlock_t *lock), (lock))
/* clang-format on */

#define HOOK(name)                                                                                 \
	{                                                                                          \
		"pthread_" #name, (tkp_any_fn *)tkp_hook_pthread_##name,                           \
			(tkp_any_fn **)&real_pthread_##name, false                                 \
	}
#define NEEDED(name)                                                                               \
	{                                                                                          \
		"pthread_" #name, NULL, (tkp_any_fn **)&real_pthread_##name, false                 \
	}

static const struct tkp_hook hooks[] = {
	NEEDED(mutex_trylock),	  NEEDED(rwlock_tryrdlock), NEEDED(rwlock_trywrlock),
	HOOK(mutex_lock),	  HOOK(mutex_timedlock),    HOOK(mutex_clocklock),
	HOOK(mutex_unlock),	  HOOK(cond_wait),	    HOOK(cond_timedwait),
	HOOK(cond_clockwait),	  HOOK(rwlock_rdlock),	    HOOK(rwlock_wrlock),
	HOOK(rwlock_timedrdlock), HOOK(rwlock_timedwrlock), HOOK(rwlock_clockrdlock),
	HOOK(rwlock_clockwrlock), HOOK(rwlock_unlock),
};

struct tkp_hook_set tkp_lock_hooks = { .hooks = hooks, .count = TKP_COUNT(hooks) };

void tkp_lock_hooks_forget_contention(void)
{
	for (size_t at = 0; at < TKP_COUNT(contended); at++) {
		if (atomic_load_explicit(&contended[at], memory_order_relaxed))
			atomic_store_explicit(&contended[at], false, memory_order_relaxed);
	}
}

static bool is_glibcs(tkp_any_fn *function)
{
	Dl_info found;

	return function && dladdr((void *)function, &found) &&
	       (strstr(found.dli_fname, "/libc.so.") || strstr(found.dli_fname, "/libpthread.so."));
}

/* Another library that wraps the locks, such as a sanitizer, must see the call that the host made.
 * Before glibc 2.30, which brought the calls that take a clock, trying a read-write lock could
 * leave other threads asleep (its bug 23844). */
void tkp_lock_hooks_allow_tries(void)
{
	for (const struct tkp_hook *hook = hooks; hook < hooks + TKP_COUNT(hooks); hook++) {
		if (*hook->real && !is_glibcs(*hook->real))
			return;
	}
	if (real_pthread_mutex_trylock)
		try_pthread_mutex_lock = real_pthread_mutex_trylock;
	if (real_pthread_rwlock_clockrdlock) {
		try_pthread_rwlock_rdlock = real_pthread_rwlock_tryrdlock;
		try_pthread_rwlock_wrlock = real_pthread_rwlock_trywrlock;
	}
}
