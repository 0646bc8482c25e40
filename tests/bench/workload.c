/* Workloads that measure their own frames with their own clocks, and print that truth as JSON.
 *
 *   workload NAME SECONDS SEED [dense]
 *
 * With "dense" the computing frames push and pop every microsecond, too often for a thread to keep
 * time itself, so the profile rests on the timer.
 *
 * Each frame is a function that is never inlined, so that native profilers see the same names. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <tickprof.h>

#include "util/util.h"

#define THREADS_MAX 8
#define FRAME __attribute__((noinline)) static void

enum frame {
	PARSE,
	RENDER,
	STORE,
	EMPTY,
	REST,
	CALLS,
	ACQUIRE,
	HOLDING,
	CHATTY,
	QUIET,
	FRAMES
};

static const char *const frame_names[FRAMES] = {
	"in_parse", "in_render",  "in_store",	"in_empty",  "in_rest",
	"in_calls", "in_acquire", "in_holding", "in_chatty", "in_quiet",
};

struct worker {
	void (*step)(struct worker *worker);
	pthread_t thread;
	unsigned index;
	pid_t tid;
	uint64_t random;
	uint64_t wake_ns;
	uint64_t wall_ns; /* the clocks when the last frame ended */
	uint64_t cpu_ns;
};

static _Atomic uint64_t wall_truth[FRAMES];
static _Atomic uint64_t cpu_truth[FRAMES];
static _Atomic uint64_t brief_truth; /* CPU time of the brief threads, from their first frame on */
static uint64_t end_ns;
static double rounds_per_ns;
static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;
static int zeros;
static bool dense;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * TKP_SECOND + (uint64_t)now.tv_nsec;
}

static void read_clocks(struct worker *worker)
{
	worker->cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
	worker->wall_ns = read_clock(CLOCK_MONOTONIC);
}

/* Called last thing in a frame: all time since the previous one ended was this one's. */
static void own_up(struct worker *worker, enum frame frame)
{
	struct worker before = *worker;

	read_clocks(worker);
	wall_truth[frame] += worker->wall_ns - before.wall_ns;
	cpu_truth[frame] += worker->cpu_ns - before.cpu_ns;
}

static inline __attribute__((always_inline)) void churn(uint64_t rounds)
{
	uint64_t value = rounds;

	while (rounds-- > 0) {
		value = value * 6364136223846793005U + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

static inline __attribute__((always_inline)) void compute(uint64_t ns)
{
	for (; dense && ns > TKP_US; ns -= TKP_US) {
		TICKPROF_SCOPE("step");
		churn((uint64_t)(TKP_US * rounds_per_ns));
	}
	churn((uint64_t)((double)ns * rounds_per_ns));
}

static void calibrate(void)
{
	const uint64_t rounds = 200000;

	for (int attempt = 0; attempt < 5; attempt++) {
		uint64_t start_ns = read_clock(CLOCK_MONOTONIC);
		double speed;

		churn(rounds);
		speed = (double)rounds / (double)(read_clock(CLOCK_MONOTONIC) - start_ns);
		rounds_per_ns = speed > rounds_per_ns ? speed : rounds_per_ns;
	}
}

static uint64_t draw(struct worker *worker, uint64_t bound)
{
	return tkp_mix(worker->random++) % bound;
}

#define COMPUTING_FRAME(name, frame)                                                               \
	FRAME name(struct worker *worker, uint64_t ns)                                             \
	{                                                                                          \
		TICKPROF_FUNCTION();                                                               \
		compute(ns);                                                                       \
		own_up(worker, frame);                                                             \
	}

COMPUTING_FRAME(in_parse, PARSE)
COMPUTING_FRAME(in_render, RENDER)
COMPUTING_FRAME(in_store, STORE)
COMPUTING_FRAME(in_quiet, QUIET)

FRAME in_empty(void)
{
	TICKPROF_FUNCTION();
}

FRAME in_rest(struct worker *worker, uint64_t until_ns)
{
	TICKPROF_FUNCTION();
	struct timespec until = { (time_t)(until_ns / TKP_SECOND), (long)(until_ns % TKP_SECOND) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	own_up(worker, REST);
}

FRAME in_calls(struct worker *worker)
{
	TICKPROF_FUNCTION();
	static char buffer[64 * TKP_KIB];

	for (int call = 0; call < 300; call++) {
		if (read(zeros, buffer, sizeof buffer) < 0)
			abort();
	}
	own_up(worker, CALLS);
}

FRAME in_acquire(struct worker *worker)
{
	TICKPROF_FUNCTION();

	pthread_mutex_lock(&contended);
	own_up(worker, ACQUIRE);
}

FRAME in_holding(struct worker *worker)
{
	TICKPROF_FUNCTION();

	compute(300 * TKP_US);
	pthread_mutex_unlock(&contended);
	own_up(worker, HOLDING);
}

FRAME in_chatty(uint64_t ns)
{
	TICKPROF_FUNCTION();

	compute(ns);
}

static void steady(struct worker *worker)
{
	in_parse(worker, 300 * TKP_US);
	in_empty();
	in_render(worker, 150 * TKP_US);
	in_store(worker, 50 * TKP_US);
}

static void burst_on_period(struct worker *worker, uint64_t period_ns)
{
	in_parse(worker, 110 * TKP_US);
	in_render(worker, 50 * TKP_US);
	worker->wake_ns = (worker->wall_ns / period_ns + 1) * period_ns;
	in_rest(worker, worker->wake_ns);
}

static void periodic(struct worker *worker)
{
	burst_on_period(worker, TKP_MS);
}

static void multiple(struct worker *worker)
{
	burst_on_period(worker, 4 * TKP_MS);
}

static void irregular(struct worker *worker)
{
	in_parse(worker, draw(worker, 400 * TKP_US));
	in_render(worker, draw(worker, 200 * TKP_US));
	in_rest(worker, worker->wall_ns + draw(worker, 3 * TKP_MS));
}

static void sleepy(struct worker *worker)
{
	in_parse(worker, 1400 * TKP_US);
	in_render(worker, 600 * TKP_US);
	in_rest(worker, worker->wall_ns + 50 * TKP_MS);
}

static void system_calls(struct worker *worker)
{
	in_calls(worker);
	in_parse(worker, 200 * TKP_US);
}

static void contention(struct worker *worker)
{
	in_acquire(worker);
	in_holding(worker);
	in_parse(worker, 100 * TKP_US);
}

static void unequal(struct worker *worker)
{
	if (worker->index == 0) {
		in_quiet(worker, 2 * TKP_MS);
		return;
	}
	for (int call = 0; call < 1000; call++)
		in_chatty(2 * TKP_US);
	own_up(worker, CHATTY);
}

static void *live_briefly(void *argument)
{
	struct worker *worker = argument;

	tickprof_poll();
	read_clocks(worker);
	brief_truth -= worker->cpu_ns;
	in_parse(worker, 200 * TKP_US);
	in_render(worker, 100 * TKP_US);
	brief_truth += worker->cpu_ns;
	return NULL;
}

static void brief(struct worker *worker)
{
	struct worker child = { .index = worker->index };

	if (pthread_create(&child.thread, NULL, live_briefly, &child) != 0)
		abort();
	pthread_join(child.thread, NULL);
	read_clocks(worker);
}

static const struct workload {
	const char *name;
	void (*step)(struct worker *worker);
	unsigned threads;
} workloads[] = {
	{ "steady", steady, 1 },	 { "periodic", periodic, 1 },
	{ "multiple", multiple, 1 },	 { "irregular", irregular, 1 },
	{ "sleepy", sleepy, 1 },	 { "syscalls", system_calls, 1 },
	{ "contention", contention, 3 }, { "unequal", unequal, 2 },
	{ "crowded", steady, 6 },	 { "brief", brief, 1 },
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	worker->tid = (pid_t)syscall(SYS_gettid);
	read_clocks(worker);
	while (worker->wall_ns < end_ns)
		worker->step(worker);
	return NULL;
}

static void print_truth(const struct worker *workers, unsigned count)
{
	fputs("{\"frames\": {", stdout);
	for (int frame = 0; frame < FRAMES; frame++)
		printf("%s\"%s\": {\"wall\": %" PRIu64 ", \"cpu\": %" PRIu64 "}", frame ? ", " : "",
		       frame_names[frame], (uint64_t)wall_truth[frame], (uint64_t)cpu_truth[frame]);
	fputs("}, \"threads\": {", stdout);
	for (unsigned at = 0; at < count; at++)
		printf("%s\"%d\": %" PRIu64, at ? ", " : "", workers[at].tid, workers[at].cpu_ns);
	printf("}, \"brief\": %" PRIu64 "}\n", (uint64_t)brief_truth);
}

int main(int argc, char **argv)
{
	struct worker workers[THREADS_MAX];
	const struct workload *workload = NULL;

	for (size_t at = 0; argc >= 4 && at < TKP_COUNT(workloads); at++) {
		if (strcmp(argv[1], workloads[at].name) == 0)
			workload = &workloads[at];
	}
	if (!workload) {
		fputs("usage: workload NAME SECONDS SEED [dense]\n", stderr);
		return 2;
	}
	zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	dense = argc > 4 && strcmp(argv[4], "dense") == 0;
	calibrate();
	end_ns = read_clock(CLOCK_MONOTONIC) + (uint64_t)(strtod(argv[2], NULL) * TKP_SECOND);
	for (unsigned at = 0; at < workload->threads; at++) {
		workers[at] =
			(struct worker){ .step = workload->step,
					 .index = at,
					 .random = tkp_mix(strtoull(argv[3], NULL, 10) + at) };
		if (pthread_create(&workers[at].thread, NULL, work, &workers[at]) != 0)
			abort();
	}
	for (unsigned at = 0; at < workload->threads; at++)
		pthread_join(workers[at].thread, NULL);
	print_truth(workers, workload->threads);
	return 0;
}
