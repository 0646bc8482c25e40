/* Scenarios about the host's threads and their state. */
#include <fenv.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "host.h"

int discard_chunk(void *context, const void *chunk, size_t size, unsigned flags)
{
	(void)chunk;
	(void)size;
	(void)flags;
	return context ? -EIO : 0;
}

static void ignore_message(void *context, const char *message)
{
	(void)context;
	(void)message;
}

SCENARIO(restarts)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	unsigned long rounds = strtoul(argument, NULL, 10);
	uint64_t resident = 0;
	sigset_t all;

	opts.sink = discard_chunk;
	opts.log = ignore_message;
	start_load(1);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (unsigned long round = 0; round < rounds; round++) {
		CHECK(tickprof_start(&opts) == 0);
		if (round % 100 == 0)
			spin_in("between", 5 * TKP_MS);
		CHECK(tickprof_stop() == 0);
		if (round == rounds / 10)
			resident = status_field("VmRSS");
	}
	tell("growth_kib", tkp_sat_sub(status_field("VmRSS"), resident));
	tell("descriptors", count_descriptors());
	stop_load();
}

static void *push_until_cancelled(void *progress)
{
	for (unsigned round = 0;; round++) {
		TICKPROF_SCOPE("cancellable");

		*(_Atomic int *)progress = 1;
		tickprof_label_set("key", "value");
		if (round % 2048 == 0 && tickprof_flush() == -EALREADY)
			return NULL;
		*(_Atomic int *)progress = 2;
		pthread_testcancel();
	}
}

SCENARIO(cancels)
{
	for (int round = 0; round < 200; round++) {
		_Atomic int progress = 0;
		pthread_t thread = start_thread(push_until_cancelled, (void *)&progress);
		void *result;

		rest((uint64_t)round * 5 * TKP_US);
		CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
		CHECK(result == PTHREAD_CANCELED && progress == 2);
	}
	CHECK(tickprof_flush() == 0 && tickprof_stop() == 0);
}

static double mix_numbers(bool framed)
{
	double values[8] = { 1, 2, 3, 4, 5, 6, 7, 8 };

	for (int round = 0; round < 3000000; round++) {
		errno = round;
		if (framed) {
			TICKPROF_SCOPE("arithmetic");

			if (round % 100000 == 0)
				tickprof_flush();
		}
		for (int at = 0; at < 8; at++)
			values[at] = values[at] / 2 + values[(at + 1) % 8] / 2 + at % 2;
		CHECK(*(volatile int *)&errno == round);
	}
	return values[0] + values[5];
}

SCENARIO(keeps_registers)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	volatile double expected = mix_numbers(false);

	opts.sink = discard_chunk;
	opts.sink_context = &opts;
	opts.hz = 10000;
	CHECK(tickprof_start(&opts) == 0);
	CHECK(mix_numbers(true) == expected);
	feclearexcept(FE_ALL_EXCEPT);
	UNTIL (stats().dropped_samples > 2000) {
		spin_in("integers", TKP_MS);
		tickprof_flush();
	}
	CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
	tickprof_stop();
}

static void *live_briefly(void *unused)
{
	TICKPROF_SCOPE("brief");

	return unused;
}

/* A leak shows in every quarter. Buffers grow only when the flusher is held up for longer than
 * before. */
SCENARIO(short_threads)
{
	unsigned long count = strtoul(argument, NULL, 10);
	uint64_t least_kib = UINT64_MAX;

	for (int quarter = 0; quarter < 4; quarter++) {
		uint64_t before_kib = status_field("VmHWM");

		for (unsigned long made = 0; made < count / 4; made++)
			pthread_join(start_thread(live_briefly, NULL), NULL);
		least_kib = tkp_min(least_kib, tkp_sat_sub(status_field("VmHWM"), before_kib));
	}
	tell("least_growth_kib", least_kib);
}

static sem_t parked;
static sem_t released;

static void *park(void *switches)
{
	TICKPROF_SCOPE("parked");
	struct rusage before;
	struct rusage after;

	sem_post(&parked);
	getrusage(RUSAGE_THREAD, &before);
	CHECK(sem_wait(&released) == 0);
	getrusage(RUSAGE_THREAD, &after);
	*(long *)switches = after.ru_nvcsw - before.ru_nvcsw;
	return NULL;
}

SCENARIO(parks_threads)
{
	static pthread_t threads[1000];
	static long switches[TKP_COUNT(threads)];
	uint64_t woken = 0;
	uint64_t chunks;

	sem_init(&parked, 0, 0);
	sem_init(&released, 0, 0);
	for (size_t at = 0; at < TKP_COUNT(threads); at++) {
		threads[at] = start_thread(park, &switches[at]);
		sem_wait(&parked);
	}
	chunks = stats().chunks;
	UNTIL (stats().chunks > chunks + 5)
		rest(10 * TKP_MS);
	for (size_t at = 0; at < TKP_COUNT(threads); at++)
		sem_post(&released);
	for (size_t at = 0; at < TKP_COUNT(threads); at++) {
		pthread_join(threads[at], NULL);
		woken += switches[at] > 3;
	}
	tell("woken", woken);
}

static unsigned count_perf_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned count = 0;
	char line[512];

	while (maps && fgets(line, sizeof line, maps))
		count += strstr(line, "[perf_event]") != NULL;
	CHECK(maps && fclose(maps) == 0);
	return count;
}

/* Too many frames to keep time itself. */
static void push_densely(uint64_t ns)
{
	for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;) {
		TICKPROF_SCOPE("dense");
	}
}

/* The flusher holds one ring, and this thread is given the second. */
SCENARIO(switches_often)
{
	uint64_t end_ns;

	UNTIL (count_perf_rings() == 2)
		push_densely(TKP_MS);
	end_ns = now_ns() + (*argument ? 300 * TKP_MS : 20 * TKP_SECOND);
	while (count_perf_rings() == 2 && now_ns() < end_ns) {
		for (int round = 0; round < 100; round++) {
			push_densely(20 * TKP_US);
			rest(TKP_US);
		}
	}
	tell("rings", count_perf_rings());
}

static atomic_bool is_quiet;

static void *wake_often(void *unused)
{
	while (!is_quiet) {
		spin_in("brief", TKP_US);
		rest(2 * TKP_MS);
	}
	return unused;
}

/* Many threads wake often until a line of input. Then one works lightly until the input ends. */
SCENARIO(wakes_until_told)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	pthread_t threads[20];

	for (size_t at = 0; at < TKP_COUNT(threads); at++)
		threads[at] = start_thread(wake_often, NULL);
	CHECK(getchar() == '\n');
	is_quiet = true;
	for (size_t at = 0; at < TKP_COUNT(threads); at++)
		CHECK(pthread_join(threads[at], NULL) == 0);
	while (poll(&input, 1, 700) == 0)
		spin_in("light", TKP_MS);
}
