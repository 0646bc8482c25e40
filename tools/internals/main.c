/* tickprof-internals ITERATIONS [PART...], as `tickprof bench internals` runs it. */
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/fail.h"
#include "common/options.h"
#include "common/units.h"
#include "internals/timing.h"
#include "os/descriptors.h"
#include "os/procfs.h"
#include "runtime/workers.h"

#define NAME_COLUMNS 52

/* Synthesis comes before the parts that leave a thousand threads' mappings behind. */
static const char *const part_names[] = { "frames", "sample", "unwind", "synthesis",
					  "tick",   "flush",  "start",	NULL };
static void (*const parts[])(void) = { time_frames, time_samples, time_unwinding, time_synthesis,
				       time_ticks,  time_output,  time_start };

static uint64_t iterations;

static void iterate(void *argument)
{
	struct timing *timing = argument;

	if (timing->as_our_thread) {
		tkp_leave_host_descriptors();
		tkp_tasks_hold();
	}
	if (timing->begin)
		timing->begin(timing);
	timing->once(timing);
	while (timing->results.count < iterations) {
		double ns = timing->once(timing);

		ARRAY_PUSH(&timing->results) = ns;
	}
	if (timing->end)
		timing->end(timing);
}

static struct phrase say_time(double ns)
{
	struct phrase phrase;

	if (ns >= TKP_US)
		return say_duration((uint64_t)ns);
	snprintf(phrase.text, sizeof phrase.text, "%.*f ns", fabs(ns) < 10 ? 2 : fabs(ns) < 100,
		 ns);
	return phrase;
}

void time_part(struct timing timing, const char *format, ...)
{
	va_list arguments;
	pthread_t thread;
	double mean;
	int used;

	if (!timing.as_our_thread)
		iterate(&timing);
	else if (tkp_worker_start(TKP_TIMER, iterate, &timing, &thread) == 0)
		tkp_worker_join(TKP_TIMER, thread);
	else
		fail("cannot start a thread");
	mean = mean_of(&timing.results);
	va_start(arguments, format);
	used = vprintf(format, arguments);
	va_end(arguments);
	printf("%*s %9s %9s", used < NAME_COLUMNS ? NAME_COLUMNS - used : 0, "",
	       say_time(mean).text, say_time(deviation_of(&timing.results)).text);
	if (timing.units)
		printf("  %s for each of %s %s", say_time(mean / (double)timing.units).text,
		       say_count(timing.units).text, timing.unit);
	putchar('\n');
	fflush(stdout);
	free(timing.results.items);
}

void skip_part(const char *name, const char *reason)
{
	printf("%-*s unavailable: %s\n", NAME_COLUMNS, name, reason);
}

int main(int argc, char **argv)
{
	unsigned wanted = argc > 2 ? 0 : ~0U;

	if (argc == 2 && strcmp(argv[1], ONLY_START) == 0) {
		printf("%llu\n", (unsigned long long)tkp_now_ns());
		return STATUS_OK;
	}
	if (argc < 2)
		fail_usage("this program is run by tickprof bench internals");
	iterations = parse_count("--iterations", argv[1]);
	if (iterations < 2)
		fail_usage("--iterations takes 2 or more");
	for (int at = 2; at < argc; at++)
		wanted |= 1U << choose("bench internals", argv[at], part_names);
	printf("%-*s %9s %9s\n", NAME_COLUMNS, "PART", "MEAN", "STD DEV");
	for (size_t at = 0; at < TKP_COUNT(parts); at++) {
		if (wanted >> at & 1)
			parts[at]();
	}
	return STATUS_OK;
}
