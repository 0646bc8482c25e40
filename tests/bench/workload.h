/* What the workloads share: their clocks, their totals and the common frames. */
#ifndef TKP_WORKLOAD_H
#define TKP_WORKLOAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include <tickprof.h>

#include "util/util.h"

#define SHARED_FRAME __attribute__((noinline)) void
#define FRAME static SHARED_FRAME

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
	KERNEL,
	REPLY,
	PARKED,
	FRAMES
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

struct workload {
	const char *name;
	void (*step)(struct worker *worker);
	unsigned threads;
	/* Optional. The main thread calls them before the workers start and after they end. */
	void (*set_up)(void);
	void (*tear_down)(void);
};

/* ---- workload_frames.c ---- */

extern _Atomic uint64_t wall_truth[FRAMES];
extern _Atomic uint64_t cpu_truth[FRAMES];
/* Both are fixed before any thread starts. */
extern double rounds_per_ns;
extern bool dense;

uint64_t read_clock(clockid_t clock);
void read_clocks(struct worker *worker);
/* Called last thing in a frame: all time since the previous one ended was this one's. */
void own_up(struct worker *worker, enum frame frame);
void calibrate(void);
uint64_t draw(struct worker *worker, uint64_t bound);

void in_parse(struct worker *worker, uint64_t ns);
void in_render(struct worker *worker, uint64_t ns);
void in_store(struct worker *worker, uint64_t ns);
void in_quiet(struct worker *worker, uint64_t ns);
void in_rest(struct worker *worker, uint64_t until_ns);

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

/* ---- workload_native.c ---- */

/* Ends with an entry that has no name. */
extern const struct workload native_workloads[];

/* The program that the "execs" workload starts: workload --child ROUNDS_PER_NS. */
int run_as_child(const char *speed);

#endif
