/* The frames that several workloads use, and the clocks that measure them. */
#include "workload.h"

_Atomic uint64_t wall_truth[FRAMES];
_Atomic uint64_t cpu_truth[FRAMES];
double rounds_per_ns;
bool dense;

uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * TKP_SECOND + (uint64_t)now.tv_nsec;
}

void read_clocks(struct worker *worker)
{
	worker->cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
	worker->wall_ns = read_clock(CLOCK_MONOTONIC);
}

void own_up(struct worker *worker, enum frame frame)
{
	struct worker before = *worker;

	read_clocks(worker);
	wall_truth[frame] += worker->wall_ns - before.wall_ns;
	cpu_truth[frame] += worker->cpu_ns - before.cpu_ns;
}

void calibrate(void)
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

uint64_t draw(struct worker *worker, uint64_t bound)
{
	return tkp_mix(worker->random++) % bound;
}

#define COMPUTING_FRAME(name, frame)                                                               \
	SHARED_FRAME name(struct worker *worker, uint64_t ns)                                      \
	{                                                                                          \
		TICKPROF_FUNCTION();                                                               \
		compute(ns);                                                                       \
		own_up(worker, frame);                                                             \
	}

COMPUTING_FRAME(in_parse, PARSE)
COMPUTING_FRAME(in_render, RENDER)
COMPUTING_FRAME(in_store, STORE)
COMPUTING_FRAME(in_quiet, QUIET)

SHARED_FRAME in_rest(struct worker *worker, uint64_t until_ns)
{
	TICKPROF_FUNCTION();
	struct timespec until = { (time_t)(until_ns / TKP_SECOND), (long)(until_ns % TKP_SECOND) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	own_up(worker, REST);
}
