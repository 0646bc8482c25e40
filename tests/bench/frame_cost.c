/* What a frame adds to a call that is not inlined, with sampling off and on. The time
 * depends much on the processor, so the instructions are counted too.
 *
 * The variants take turns, and each ratio is taken within one turn, so that the machine's moods
 * fall on all alike. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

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

static void name_processor(void)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char facts[3][128] = { "unknown", "?", "?" };
	char line[256];

	/* A virtual machine may hide the name, but not the family and the model. */
	while (file && fgets(line, sizeof line, file) && *line != '\n') {
		if (sscanf(line, "model name : %127[^\n]", facts[0]) != 1 &&
		    sscanf(line, "cpu family : %127s", facts[1]) != 1 &&
		    sscanf(line, "CPU implementer : %127s", facts[1]) != 1 &&
		    sscanf(line, "model : %127s", facts[2]) != 1)
			sscanf(line, "CPU part : %127s", facts[2]);
	}
	if (file)
		fclose(file);
	printf("processor     %s (family %s, model %s)\n", facts[0], facts[1], facts[2]);
}

/* The child of steps_with(). A thread's first calls take the slow path. */
static _Noreturn void call_between_stops(unsigned (*callee)(unsigned))
{
	pid_t self = getpid();

	for (unsigned value = 0; value < 100;)
		value = callee(value);
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && kill(self, SIGSTOP) == 0) {
		callee(0);
		kill(self, SIGSTOP);
	}
	_exit(1);
}

/* The instructions of one call, and a fixed number around it; -1 where tracing is forbidden. */
static int steps_with(unsigned (*callee)(unsigned))
{
	pid_t child = fork();
	int status = 0;
	int steps = 0;

	OPAQUE(callee);
	if (child == 0)
		call_between_stops(callee);
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		return -1;
	do {
		steps++;
		if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) < 0 ||
		    waitpid(child, &status, 0) < 0)
			steps = -1;
		else if (!WIFSTOPPED(status))
			return -1;
	} while (steps > 0 && WSTOPSIG(status) == SIGTRAP);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return steps;
}

static void count_instructions(void)
{
	int bare_steps = steps_with(bare);
	int scope_steps = steps_with(scoped);
	int push_steps = steps_with(pushed);

	if (bare_steps < 0 || scope_steps < 0 || push_steps < 0)
		puts("instructions  not counted: a child cannot be traced");
	else
		printf("instructions  added by TICKPROF_FUNCTION %d   by push and pop %d\n",
		       scope_steps - bare_steps, push_steps - bare_steps);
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
	name_processor();
	count_instructions();
	measure("off");
	opts.sink = discard;
	opts.hz = 1000;
	if (tickprof_start(&opts) != 0)
		return 1;
	measure("on");
	return tickprof_stop() != 0;
}
