/* Scenarios with locks. Those that contend time their own waits, and tell them in microseconds. */
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "host.h"

#define FUNCTION __attribute__((noinline))
#define WAITERS 3

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;
static atomic_bool own_lock;

static _Atomic uint64_t waited_ns;
static atomic_int round_begun;
static atomic_int waiters_arrived;
static atomic_int waiters_done;
static uint64_t hold_ns;
static int rounds;

static struct timespec after(clockid_t clock, uint64_t ns)
{
	struct timespec time;

	clock_gettime(clock, &time);
	ns += (uint64_t)time.tv_nsec;
	return (struct timespec){ time.tv_sec + (time_t)(ns / TKP_SECOND),
				  (long)(ns % TKP_SECOND) };
}

__attribute__((always_inline)) static inline void take(char kind, bool is_holder)
{
	if (kind == 'm' || kind == 'c') {
		CHECK(pthread_mutex_lock(&table_lock) == 0);
	} else if (kind == 'r') {
		CHECK((is_holder ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&index_lock) ==
		      0);
	} else if (atomic_exchange(&own_lock, true)) {
		tickprof_lock_wait_begin(&own_lock);
		while (atomic_exchange(&own_lock, true))
			usleep(20);
		tickprof_lock_wait_end(true);
	}
}

__attribute__((always_inline)) static inline void give_back(char kind)
{
	if (kind == 'm' || kind == 'c') {
		CHECK(pthread_mutex_unlock(&table_lock) == 0);
	} else if (kind == 'r') {
		CHECK(pthread_rwlock_unlock(&index_lock) == 0);
	} else {
		tickprof_lock_release(&own_lock);
		own_lock = false;
	}
}

FUNCTION static void waits_for_lock(void)
{
	TICKPROF_FUNCTION();
	uint64_t began_ns = now_ns();

	take(*argument, false);
	waited_ns += now_ns() - began_ns;
	give_back(*argument);
}

static void *wait_each_round(void *unused)
{
	for (int round = 1; round <= rounds; round++) {
		UNTIL (round_begun == round)
			sched_yield();
		waiters_arrived++;
		waits_for_lock();
		waiters_done++;
	}
	return unused;
}

FUNCTION static void holds_lock(int round)
{
	TICKPROF_FUNCTION();

	take(*argument, true);
	round_begun = round;
	UNTIL (waiters_arrived == WAITERS * round)
		sched_yield();
	rest(hold_ns);
	if (*argument == 'c') {
		struct timespec until = after(CLOCK_REALTIME, hold_ns);

		pthread_cond_timedwait(&never_signalled, &table_lock, &until);
	}
	give_back(*argument);
}

/* "contends mutex|rwlock|condition|own ROUNDS MICROSECONDS" */
SCENARIO(contends)
{
	pthread_t threads[WAITERS];

	rounds = (int)strtol(more_arguments[0], NULL, 10);
	hold_ns = strtoul(more_arguments[1], NULL, 10) * TKP_US;
	for (int at = 0; at < WAITERS; at++)
		threads[at] = start_thread(wait_each_round, NULL);
	for (int round = 1; round <= rounds; round++) {
		holds_lock(round);
		UNTIL (waiters_done == WAITERS * round)
			sched_yield();
	}
	for (int at = 0; at < WAITERS; at++)
		pthread_join(threads[at], NULL);
	tell("waited_us", waited_ns / TKP_US);
}

static void *wait_for_own_lock_and_inside_it(void *unused)
{
	uint64_t began_ns = now_ns();

	TICKPROF_SCOPE("outer");
	tickprof_lock_wait_begin(&own_lock);
	rest(20 * TKP_MS);
	waiters_arrived++;
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	rest(20 * TKP_MS);
	tickprof_lock_wait_end(true);
	tell("waited_us", (now_ns() - began_ns) / TKP_US);
	return unused;
}

SCENARIO(nests_waits)
{
	pthread_t thread;

	pthread_mutex_lock(&table_lock);
	thread = start_thread(wait_for_own_lock_and_inside_it, NULL);
	UNTIL (waiters_arrived)
		sched_yield();
	rest(5 * TKP_MS);
	pthread_mutex_unlock(&table_lock);
	pthread_join(thread, NULL);
}

static void *end_in_a_wait(void *unused)
{
	tickprof_lock_wait_begin(&own_lock);
	rest(10 * TKP_MS);
	pthread_exit(unused);
}

SCENARIO(ends_a_thread_in_a_wait)
{
	uint64_t began_ns = now_ns();

	pthread_join(start_thread(end_in_a_wait, NULL), NULL);
	tell("most_us", (now_ns() - began_ns) / TKP_US);
	rest(200 * TKP_MS);
	tickprof_lock_release(&own_lock);
}

FUNCTION static void *reads_briefly(void *unused)
{
	TICKPROF_FUNCTION();

	while (!waiters_done) {
		pthread_rwlock_rdlock(&index_lock);
		pthread_rwlock_unlock(&index_lock);
		round_begun++;
		rest(TKP_MS);
	}
	return unused;
}

static void *write_once(void *unused)
{
	waiters_arrived++;
	pthread_rwlock_wrlock(&index_lock);
	pthread_rwlock_unlock(&index_lock);
	return unused;
}

FUNCTION static void reads_for_long(void)
{
	TICKPROF_FUNCTION();
	pthread_t writer;
	pthread_t reader;

	pthread_rwlock_rdlock(&index_lock);
	writer = start_thread(write_once, NULL);
	reader = start_thread(reads_briefly, NULL);
	UNTIL (waiters_arrived &&round_begun > 50)
		rest(TKP_MS);
	waiters_done++;
	pthread_join(reader, NULL);
	pthread_rwlock_unlock(&index_lock);
	pthread_join(writer, NULL);
}

SCENARIO(has_two_readers)
{
	reads_for_long();
}

SCENARIO(takes_free_locks)
{
	struct timespec until = after(CLOCK_REALTIME, 3600 * TKP_SECOND);

	for (int round = 0; round < 100000; round++) {
		CHECK(pthread_rwlock_timedrdlock(&index_lock, &until) == 0);
		pthread_rwlock_unlock(&index_lock);
		CHECK(pthread_rwlock_timedwrlock(&index_lock, &until) == 0);
		pthread_rwlock_unlock(&index_lock);
		pthread_mutex_lock(&table_lock);
		pthread_mutex_unlock(&table_lock);
	}
}

static pthread_mutex_t accounts[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };

FUNCTION static void *transfer(void *from)
{
	TICKPROF_FUNCTION();
	pthread_mutex_t *other = from == accounts ? accounts + 1 : accounts;
	struct timespec until = after(CLOCK_REALTIME, 3600 * TKP_SECOND);

	pthread_mutex_lock(from);
	waiters_arrived++;
	UNTIL (waiters_arrived == 2)
		sched_yield();
	CHECK((*argument ? pthread_mutex_timedlock(other, &until) : pthread_mutex_lock(other)) ==
	      0);
	return NULL;
}

/* With an argument the waits have a timeout. It works until it is killed. */
SCENARIO(deadlocks)
{
	start_thread(transfer, accounts);
	start_thread(transfer, accounts + 1);
	for (;;) {
		spin_in("works", TKP_MS);
		rest(TKP_MS);
	}
}

/* ---- Results and errors, to be compared with a bare run ---- */

static void make_mutex(pthread_mutex_t *mutex, int type, int robustness, int protocol)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}

static void note(int result)
{
	printf(" %d", result);
	CHECK(errno == EDOM);
}

static void *contend_for(void *mutex)
{
	struct timespec soon = after(CLOCK_REALTIME, TKP_MS);
	struct timespec invalid = { 0, -1 };

	errno = EDOM;
	note(pthread_mutex_trylock(mutex));
	note(pthread_mutex_timedlock(mutex, &soon));
	note(pthread_mutex_timedlock(mutex, &invalid));
	return NULL;
}

static void *lock_and_leave(void *mutex)
{
	pthread_mutex_lock(mutex);
	return NULL;
}

static void try_mutex(int type, int protocol)
{
	pthread_mutex_t mutex;

	make_mutex(&mutex, type, PTHREAD_MUTEX_STALLED, protocol);
	errno = EDOM;
	note(pthread_mutex_lock(&mutex));
	note(pthread_mutex_lock(&mutex));
	pthread_join(start_thread(contend_for, &mutex), NULL);
	errno = EDOM;
	for (int again = 0; again < 3; again++)
		note(pthread_mutex_unlock(&mutex));
	note(pthread_mutex_destroy(&mutex));
}

static void try_robust_mutex(bool recovers)
{
	pthread_mutex_t mutex;

	make_mutex(&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
	pthread_join(start_thread(lock_and_leave, &mutex), NULL);
	errno = EDOM;
	note(pthread_mutex_lock(&mutex));
	if (recovers)
		note(pthread_mutex_consistent(&mutex));
	for (int again = 0; again < 3; again++) {
		note(pthread_mutex_unlock(&mutex));
		note(pthread_mutex_lock(&mutex));
	}
	note(pthread_mutex_unlock(&mutex));
}

static void try_rwlock(void)
{
	struct timespec soon = after(CLOCK_REALTIME, TKP_MS);
	struct timespec invalid = { 0, -1 };

	errno = EDOM;
	note(pthread_rwlock_timedrdlock(&index_lock, &invalid));
	note(pthread_rwlock_wrlock(&index_lock));
	note(pthread_rwlock_wrlock(&index_lock));
	note(pthread_rwlock_rdlock(&index_lock));
	note(pthread_rwlock_unlock(&index_lock));
	note(pthread_rwlock_rdlock(&index_lock));
	note(pthread_rwlock_timedwrlock(&index_lock, &soon));
	note(pthread_rwlock_unlock(&index_lock));
}

static void unlock_when_cancelled(void *mutex)
{
	printf(" %d", pthread_mutex_unlock(mutex));
}

static void *wait_until_cancelled(void *mutex)
{
	pthread_mutex_lock(mutex);
	pthread_cleanup_push(unlock_when_cancelled, mutex);
	for (;;)
		pthread_cond_wait(&never_signalled, mutex);
	pthread_cleanup_pop(false);
}

/* The request comes while it waits for the mutex, and takes effect only in the next wait. */
static void try_cancellation(void)
{
	pthread_mutex_t mutex;
	pthread_t thread;
	void *result;

	make_mutex(&mutex, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
	pthread_mutex_lock(&mutex);
	thread = start_thread(wait_until_cancelled, &mutex);
	rest(20 * TKP_MS);
	pthread_cancel(thread);
	pthread_mutex_unlock(&mutex);
	pthread_join(thread, &result);
	printf(" %d", result == PTHREAD_CANCELED);
}

static void try_between_processes(void)
{
	pthread_mutex_t *mutex = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	make_mutex(mutex, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
	pthread_mutex_lock(mutex);
	fflush(stdout);
	child = fork();
	if (child == 0)
		_exit(pthread_mutex_lock(mutex) + pthread_mutex_unlock(mutex));
	rest(20 * TKP_MS);
	pthread_mutex_unlock(mutex);
	printf(" %d", wait_for(child));
}

SCENARIO(locks_of_every_kind)
{
	for (int inherits = 0; inherits < 2; inherits++) {
		int protocol = inherits ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE;

		try_mutex(PTHREAD_MUTEX_RECURSIVE, protocol);
		try_mutex(PTHREAD_MUTEX_ERRORCHECK, protocol);
		try_robust_mutex(inherits);
	}
	try_rwlock();
	try_cancellation();
	try_between_processes();
}
