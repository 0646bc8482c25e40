/* Plays invented threads to the estimator, and keeps what they really did beside what it made of
 * that. No clock is read: time is a number here. */
#ifndef TESTS_SCHEDULE_H
#define TESTS_SCHEDULE_H

#include "aggregate/states.h"
#include "thread/mark.h"
#include "unit.h"

#define PERIOD_NS TKP_MS
#define ACTORS 8
/* The markers come first, by their own numbers. */
#define FUNCTIONS (TKP_MARKERS + 4)
#define FUNCTION(number) (TKP_MARKERS + (number))

/* How the estimator gets to hear of a thread. */
enum method {
	NO_FRAMES,
	SELF_TIMED,
	TIMER_TICKS,
	CAPTURES,
};

struct actor {
	enum method method;
	struct tkp_mark mark; /* its clocks, in time_ns and cpu_ns */
	bool is_alive;
	bool drops_samples;
	bool drops_captures;	/* without a trace */
	unsigned looks_to_miss; /* so many of the coming ticks, the timer does not run */
	int seen_in;		/* the function that it was last seen blocked in; 0 if running */
};

struct stage {
	struct tkp_thread_table threads;
	struct tkp_estimator estimator;
	struct actor actors[ACTORS];
	uint64_t now_ns;
	uint64_t process_cpu_ns;
	uint64_t seed;
	uint64_t ticks_lived; /* by all threads that have samples */
	uint64_t truth[FUNCTIONS][TKP_TIME_METRICS];
	uint64_t found[FUNCTIONS][TKP_TIME_METRICS];
	uint64_t found_count;
};

struct stage *stage_make(uint64_t seed);
void stage_free(struct stage *stage);

struct actor *be_born(struct stage *stage, size_t number, enum method method);
/* The thread stays in a function, and is on a CPU for part of that time. With none, it is blocked.
 */
void stay(struct stage *stage, struct actor *actor, int function, uint64_t wall_ns,
	  uint64_t cpu_ns);
void end_life(struct stage *stage, struct actor *actor);
void close_window(struct stage *stage, bool is_last);

uint64_t total_of(const uint64_t times[FUNCTIONS][TKP_TIME_METRICS], enum tkp_metric metric);
/* The worst function's error, in points of share. */
double worst_error(const struct stage *stage, enum tkp_metric metric);

#endif
