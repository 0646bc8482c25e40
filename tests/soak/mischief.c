/* Preloaded into the sample service: a thread that makes short threads and forks without end. At
 * exit it prints the library's counts, and how long its threads lived. */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <tickprof.h>

static _Atomic uint64_t lived_ns;
static atomic_bool ending;
static pthread_t troublemaker;
static pid_t service;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void *live_briefly(void *unused)
{
	TICKPROF_FUNCTION();

	lived_ns -= now_ns();
	usleep(2000);
	lived_ns += now_ns();
	return unused;
}

static void *make_trouble(void *unused)
{
	TICKPROF_FUNCTION();

	lived_ns -= now_ns();
	for (unsigned round = 1; !ending; round++) {
		pthread_t thread;
		pid_t child;

		if (pthread_create(&thread, NULL, live_briefly, NULL) != 0)
			abort();
		pthread_join(thread, NULL);
		if (round % 200)
			continue;
		child = fork();
		if (child == 0) {
			for (int turn = 0; turn < 15; turn++)
				live_briefly(NULL);
			tickprof_stop();
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
	lived_ns += now_ns();
	return unused;
}

__attribute__((constructor)) static void begin(void)
{
	sigset_t before;
	sigset_t all;

	service = getpid();
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (pthread_create(&troublemaker, NULL, make_trouble, NULL) != 0)
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

__attribute__((destructor)) static void end(void)
{
	struct tickprof_stats stats = TICKPROF_STATS_INIT;

	if (getpid() != service)
		return;
	ending = true;
	pthread_join(troublemaker, NULL);
	if (tickprof_stop() != 0 || tickprof_stats_get(&stats) != 0)
		abort();
	printf("{\"samples\": %" PRIu64 ", \"dropped_samples\": %" PRIu64 ", \"lived_ns\": %" PRIu64
	       "}\n",
	       stats.samples, stats.dropped_samples, (uint64_t)lived_ns);
}
