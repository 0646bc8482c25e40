/* Work that goes on while the sink holds the flusher up, so that the rings overflow. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "host.h"

#define BRIEF_THREADS 3000

static atomic_bool holds_next_chunk;
static atomic_bool is_held;
static sem_t released;
static int saved;
static _Atomic uint64_t brief_cpu_ns;

static int save_chunk(void *context, const void *chunk, size_t size, unsigned flags)
{
	(void)context;
	(void)flags;
	if (atomic_exchange(&holds_next_chunk, false)) {
		is_held = true;
		CHECK(sem_wait(&released) == 0);
	}
	CHECK(write(saved, chunk, size) == (ssize_t)size);
	return 0;
}

static void start_and_hold_flusher(void)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;

	CHECK(sem_init(&released, 0, 0) == 0);
	saved = open("saved", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	opts.sink = save_chunk;
	opts.hz = 10000;
	opts.flush_ns = 100 * TKP_MS;
	holds_next_chunk = true;
	CHECK(tickprof_start(&opts) == 0);
	UNTIL (is_held)
		spin_in("before", TKP_MS);
}

static void release_flusher_and_stop(void)
{
	CHECK(sem_post(&released) == 0);
	CHECK(tickprof_stop() == 0);
}

static void *live_briefly(void *unused)
{
	uint64_t start_ns;

	tickprof_poll();
	start_ns = thread_cpu_ns();
	spin_in("brief", 150 * TKP_US);
	brief_cpu_ns += thread_cpu_ns() - start_ns;
	return unused;
}

SCENARIO(threads_end_with_a_full_ring)
{
	start_and_hold_flusher();
	for (int count = 0; count < BRIEF_THREADS; count++)
		CHECK(pthread_join(start_thread(live_briefly, NULL), NULL) == 0);
	release_flusher_and_stop();
	tell("brief_cpu_ns", brief_cpu_ns);
}

/* The last sample that it drops is of a sleep, unlike most of them. */
static void *overflow_and_sleep(void *unused)
{
	uint64_t start_ns;

	for (int count = 0; count < 2000; count++)
		spin_in("filling", 100 * TKP_US);
	start_ns = thread_cpu_ns();
	for (int count = 0; count < 2000; count++)
		spin_in("dropped", 100 * TKP_US);
	tell("dropped_cpu_ns", thread_cpu_ns() - start_ns);
	tell("cpu_ns", thread_cpu_ns());
	rest(5 * TKP_MS);
	return unused;
}

SCENARIO(thread_overflows_its_ring)
{
	start_and_hold_flusher();
	CHECK(pthread_join(start_thread(overflow_and_sleep, NULL), NULL) == 0);
	release_flusher_and_stop();
}
