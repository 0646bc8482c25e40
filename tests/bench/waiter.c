/* Threads that wait in known ways, and measure it themselves.
 *
 *   waiter mixed MILLISECONDS WAIT_US   prints "FUNCTION STATE NANOSECONDS" lines
 *   waiter relay ROUNDS                 two threads wake each other that many times */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <tickprof.h>

#define APART __attribute__((noinline)) static

struct tally {
	long blocked_ns;
	long queued_ns;
};

static useconds_t wait_us;
static atomic_bool is_over;
static atomic_bool taker_is_done;
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static sem_t turns[2];
static long rounds;

static long read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Time off a CPU is on a run queue, which the kernel counts, or else blocked. */
static struct tally tally_so_far(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	char text[128];
	long queued_ns;

	if (!file || !fgets(text, sizeof text, file))
		exit(77);
	fclose(file);
	queued_ns = strtol(strchr(text, ' '), NULL, 10);
	return (struct tally){ read_clock(CLOCK_MONOTONIC) - read_clock(CLOCK_THREAD_CPUTIME_ID) -
				       queued_ns,
			       queued_ns };
}

static void add_wait(struct tally *sum, void (*wait)(void))
{
	struct tally before = tally_so_far();
	struct tally after;

	wait();
	after = tally_so_far();
	sum->blocked_ns += after.blocked_ns - before.blocked_ns;
	sum->queued_ns += after.queued_ns - before.queued_ns;
}

static void tell(const char *function, const char *state, struct tally sum)
{
	printf("%s %s %ld\n%s runnable %ld\n", function, state, sum.blocked_ns, function,
	       sum.queued_ns);
}

APART void nap(void)
{
	TICKPROF_FUNCTION();

	usleep(wait_us);
}

/* The holder always has the lock that comes next, and lets go of it after a while. */
APART void take_lock(void)
{
	TICKPROF_FUNCTION();
	static int next;

	sem_post(&turns[0]);
	pthread_mutex_lock(&locks[next]);
	pthread_mutex_unlock(&locks[next]);
	next = !next;
}

APART void hold_locks(void)
{
	TICKPROF_FUNCTION();

	pthread_mutex_lock(&locks[0]);
	sem_post(&turns[1]);
	for (int held = 0; sem_wait(&turns[0]) == 0 && !taker_is_done; held = !held) {
		pthread_mutex_lock(&locks[!held]);
		usleep(2 * wait_us);
		pthread_mutex_unlock(&locks[held]);
	}
}

APART void starve(void)
{
	TICKPROF_FUNCTION();

	while (!is_over)
		continue;
}

/* vfork holds its caller in an uninterruptible wait until the child has ended. */
APART void await_child(void)
{
	TICKPROF_FUNCTION();
	struct timespec length = { 0, 20000000 };
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t child = vfork();

	if (child == 0) {
		nanosleep(&length, NULL);
		syscall(SYS_exit, 0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	waitpid(child, NULL, 0);
}

/* One thread waits in two ways by turns, so that only its stacks can tell them apart. */
static void *run_taker(void *unused)
{
	struct tally naps = { 0 };
	struct tally takes = { 0 };

	sem_wait(&turns[1]);
	while (!is_over) {
		add_wait(&naps, nap);
		add_wait(&takes, take_lock);
	}
	tell("nap", "asleep", naps);
	tell("take_lock", "asleep", takes);
	taker_is_done = 1;
	sem_post(&turns[0]);
	return unused;
}

static void *run_holder(void *unused)
{
	struct tally sum = { 0 };

	pthread_setname_np(pthread_self(), "holder");
	add_wait(&sum, hold_locks);
	tell("hold_locks", "asleep", sum);
	return unused;
}

static void *run_starver(void *cpu)
{
	struct tally sum = { 0 };

	sched_setaffinity(0, sizeof(cpu_set_t), cpu);
	add_wait(&sum, starve);
	tell("starve", "asleep", sum);
	return NULL;
}

static void wait_in_every_way(long length_ms)
{
	void *(*const mains[])(void *) = { run_holder, run_taker, run_starver, run_starver,
					   run_starver };
	long end_ns = read_clock(CLOCK_MONOTONIC) + length_ms * 1000000;
	pthread_t threads[sizeof mains / sizeof *mains];
	struct tally sum = { 0 };
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET((size_t)sched_getcpu(), &cpu);
	for (size_t at = 0; at < sizeof mains / sizeof *mains; at++)
		pthread_create(&threads[at], NULL, mains[at], &cpu);
	while (read_clock(CLOCK_MONOTONIC) < end_ns)
		add_wait(&sum, await_child);
	is_over = 1;
	for (size_t at = 0; at < sizeof mains / sizeof *mains; at++)
		pthread_join(threads[at], NULL);
	tell("await_child", "uninterruptible", sum);
}

static void *relay(void *second)
{
	for (long round = 0; round < rounds; round++) {
		sem_wait(&turns[second != NULL]);
		sem_post(&turns[second == NULL]);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t partner;

	sem_init(&turns[0], 0, 0);
	sem_init(&turns[1], 0, 0);
	if (argc == 4 && strcmp(argv[1], "mixed") == 0) {
		wait_us = (useconds_t)strtol(argv[3], NULL, 10);
		wait_in_every_way(strtol(argv[2], NULL, 10));
		return 0;
	}
	if (argc != 3 || strcmp(argv[1], "relay") != 0)
		return 2;
	rounds = strtol(argv[2], NULL, 10);
	pthread_create(&partner, NULL, relay, turns);
	sem_post(&turns[0]);
	relay(NULL);
	return pthread_join(partner, NULL);
}
