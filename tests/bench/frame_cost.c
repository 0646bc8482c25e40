/* What a frame adds to a call that is not inlined, with sampling off and on.
 *
 * The variants take turns, and each ratio is taken within one turn, so that the machine's moods
 * fall on all alike. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <tickprof.h>

#define CALLS 2000000
#define TURNS 101
#define CALLEE __attribute__((noinline, aligned(64))) static unsigned
#define OPAQUE(value) __asm__ volatile("" : "+r"(value) : : "memory")

static tickprof_method_id method;

CALLEE bare(unsigned value)
{
	OPAQUE(value);
	return value + 1;
}

CALLEE scoped(unsigned value)
{
	TICKPROF_FUNCTION();

	OPAQUE(value);
	return value + 1;
}

CALLEE pushed(unsigned value)
{
	tickprof_push(method);
	OPAQUE(value);
	tickprof_pop();
	return value + 1;
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIMER(callee)                                                                              \
	__attribute__((noinline, aligned(64))) static double time_##callee(void)                   \
	{                                                                                          \
		double start_ns = now_ns();                                                        \
		unsigned value = 0;                                                                \
                                                                                                   \
		while (value < CALLS)                                                              \
			value = callee(value);                                                     \
		return (now_ns() - start_ns) / CALLS;                                              \
	}

TIMER(bare)
TIMER(scoped)
TIMER(pushed)

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
	qsort(values, TURNS, sizeof *values, ascending);
	return values[TURNS / 2];
}

static void measure(const char *state)
{
	double bare_ns[TURNS];
	double scope_ratios[TURNS];
	double push_ratios[TURNS];

	for (int turn = 0; turn < TURNS; turn++) {
		bare_ns[turn] = time_bare();
		scope_ratios[turn] = time_scoped() / bare_ns[turn];
		push_ratios[turn] = time_pushed() / bare_ns[turn];
	}
	printf("sampling %-3s  bare call %.2f ns   with TICKPROF_FUNCTION %.2fx   with push and pop %.2fx\n",
	       state, median(bare_ns), median(scope_ratios), median(push_ratios));
}

static int discard(void *context, const void *chunk, size_t size, unsigned flags)
{
	(void)context;
	(void)chunk;
	(void)size;
	(void)flags;
	return 0;
}

int main(void)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;

	method = tickprof_method_register("pushed", NULL, 0);
	measure("off");
	opts.sink = discard;
	opts.hz = 1000;
	if (tickprof_start(&opts) != 0)
		return 1;
	measure("on");
	return tickprof_stop() != 0;
}
