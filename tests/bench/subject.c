/* For overhead.py: programs that do one thing each.
 *
 *   subject chain       for each line of input, a fixed piece of work 20 calls deep
 *   subject gaps        for each line of input, spins for so many seconds 20 calls deep, and
 *                       prints the seconds that interruptions took
 *   subject parked N    N threads block in frames, until the input ends
 *   subject waking N    N threads work for a moment 10 times a second, until the input ends
 *   subject dense       pushes and pops every microsecond, until the input ends
 *   subject sparse      the same every 100 microseconds
 *   subject floor N     a thread sleeps and wakes N times a second beside a busy one
 *   subject start       prints the time at which main began */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include <tickprof.h>

/* A shorter gap between two readings of the clock is no interruption, and a longer one is another
 * program's turn. */
#define GAP_MIN_NS 500
#define GAP_MAX_NS 1000000

static atomic_bool is_over;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Each step waits for the last, so its speed does not depend on who shares the core. */
static void multiply(long steps)
{
	for (uint64_t value = 1; steps > 0; steps--) {
		value = value * 6364136223846793005U + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

static void do_fixed_work(const char *line)
{
	(void)line;
	multiply(25000000);
	puts("done");
}

static void add_up_gaps(const char *line)
{
	long last_ns = now_ns();
	long end_ns = last_ns + (long)(1e9 * strtod(line, NULL));
	long gaps_ns = 0;

	while (last_ns < end_ns) {
		long gap_ns = now_ns() - last_ns;

		gaps_ns += gap_ns >= GAP_MIN_NS && gap_ns < GAP_MAX_NS ? gap_ns : 0;
		last_ns += gap_ns;
	}
	printf("%.9f\n", (double)gaps_ns / 1e9);
}

__attribute__((noinline)) static void descend(int depth, void (*work)(const char *),
					      const char *line)
{
	volatile char room[100] = "";

	if (depth > 0)
		descend(depth - 1, work, line);
	else
		work(line);
	room[1] = room[0];
}

static void *park(void *unused)
{
	TICKPROF_FUNCTION();

	pause();
	return unused;
}

static void *wake_often(void *number)
{
	usleep((useconds_t)((long)number * 7919 % 100000));
	while (!is_over) {
		{
			TICKPROF_SCOPE("work");

			multiply(10000);
		}
		TICKPROF_SCOPE("wait");

		usleep(100000);
	}
	return NULL;
}

static void *keep_busy(void *steps)
{
	while (!is_over) {
		TICKPROF_SCOPE("step");

		multiply((long)steps);
	}
	return NULL;
}

static void *sleep_and_wake(void *hz)
{
	long period_ns = 1000000000 / (long)hz;
	struct timespec due;

	prctl(PR_SET_NAME, "tickprof-floor");
	prctl(PR_SET_TIMERSLACK, 1);
	clock_gettime(CLOCK_MONOTONIC, &due);
	while (!is_over) {
		due.tv_sec += (due.tv_nsec + period_ns) / 1000000000;
		due.tv_nsec = (due.tv_nsec + period_ns) % 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return NULL;
}

static void start(void *(*run)(void *), long argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, (void *)argument) != 0)
		exit(1);
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	char line[16];

	if (strcmp(kind, "start") == 0)
		return printf("%ld\n", now_ns()) < 0;
	if (strcmp(kind, "parked") == 0 || strcmp(kind, "waking") == 0) {
		while (number-- > 0)
			start(*kind == 'p' ? park : wake_often, number);
	} else if (strcmp(kind, "chain") != 0 && strcmp(kind, "gaps") != 0) {
		start(keep_busy, strcmp(kind, "sparse") == 0 ? 80000 : 800);
	}
	if (strcmp(kind, "floor") == 0)
		start(sleep_and_wake, number);
	printf("%d\n", getpid());
	while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin))
		descend(20, strcmp(kind, "gaps") == 0 ? add_up_gaps : do_fixed_work, line);
	is_over = 1;
	return 0;
}
