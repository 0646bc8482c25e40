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

#include "workload.h"

#define THREADS_MAX 128

static const char *const frame_names[FRAMES] = {
	"in_parse",   "in_render", "in_store", "in_empty",  "in_rest",	"in_calls",  "in_acquire",
	"in_holding", "in_chatty", "in_quiet", "in_kernel", "in_reply", "in_parked",
};

static _Atomic uint64_t brief_truth; /* CPU time of the brief threads, from their first frame on */
static uint64_t end_ns;
static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;
static int zeros;

FRAME in_empty(void)
{
	TICKPROF_FUNCTION();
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

static const struct workload workloads[] = {
	{ "steady", steady, .threads = 1 },
	{ "periodic", periodic, .threads = 1 },
	{ "multiple", multiple, .threads = 1 },
	{ "irregular", irregular, .threads = 1 },
	{ "sleepy", sleepy, .threads = 1 },
	{ "syscalls", system_calls, .threads = 1 },
	{ "contention", contention, .threads = 3 },
	{ "unequal", unequal, .threads = 2 },
	{ "crowded", steady, .threads = 6 },
	{ "brief", brief, .threads = 1 },
	{ 0 },
};

static const struct workload *find_workload(const struct workload *table, const char *name)
{
	for (; table->name; table++) {
		if (strcmp(name, table->name) == 0)
			return table;
	}
	return NULL;
}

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

	if (argc == 3 && strcmp(argv[1], "--child") == 0)
		return run_as_child(argv[2]);
	if (argc >= 4)
		workload = find_workload(workloads, argv[1]);
	if (argc >= 4 && !workload)
		workload = find_workload(native_workloads, argv[1]);
	if (!workload) {
		fputs("usage: workload NAME SECONDS SEED [dense]\n", stderr);
		return 2;
	}
	zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	dense = argc > 4 && strcmp(argv[4], "dense") == 0;
	calibrate();
	if (workload->set_up)
		workload->set_up();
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
	if (workload->tear_down)
		workload->tear_down();
	print_truth(workers, workload->threads);
	return 0;
}
