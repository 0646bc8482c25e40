/* Scenarios about starting, flushing and stopping, and about sinks. */
#include <fcntl.h>

#include "host.h"

SCENARIO(lifecycle)
{
	TICKPROF_SCOPE("opened_before_start");
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	tickprof_method_id id = tickprof_method_register("both_runs", NULL, 0);
	uint64_t threads = status_field("Threads");

	CHECK(tickprof_flush() == -ESRCH && tickprof_stop() == -EALREADY);
	opts.hz = 500;
	opts.service = "from options";
	for (int run = 0; run < 2; run++) {
		uint64_t samples = stats().samples;

		CHECK(tickprof_start(&opts) == 0);
		CHECK(tickprof_start(NULL) == -EALREADY && stats().running);
		tickprof_push(id);
		spin(40 * TKP_MS);
		CHECK(tickprof_flush() == 0 && stats().samples >= samples + 19);
		tickprof_pop();
		CHECK(tickprof_stop() == 0 && !stats().running);
		/* ThreadSanitizer starts a thread of its own along with the first other one. */
		CHECK(status_field("Threads") <= threads + (*argument != '\0'));
		spin_in("while_off", 20 * TKP_MS);
	}
	tell("samples", stats().samples);
}

SCENARIO(median)
{
	TICKPROF_SCOPE("busy");

	CHECK(stats().median_interval_ns == 0);
	UNTIL (stats().ticks > 1000)
		tickprof_poll();
}

SCENARIO(silent)
{
	uint64_t chunks;

	spin_in("once", 10 * TKP_MS);
	CHECK(tickprof_flush() == 0);
	chunks = stats().chunks;
	rest(500 * TKP_MS);
	tell("chunks_while_idle", stats().chunks - chunks);
}

/* Keeps every chunk but each third, which it refuses if asked to. */
static int save_chunk(void *context, const void *chunk, size_t size, unsigned flags)
{
	static bool broken = true;
	static unsigned calls;

	CHECK(!broken || flags & TICKPROF_CHUNK_FIRST);
	CHECK(tickprof_flush() == -EDEADLK && tickprof_stop() == -EDEADLK);
	broken = strcmp(argument, "flaky") == 0 && ++calls % 3 == 0;
	if (broken)
		return -EIO;
	CHECK(write(*(int *)context, chunk, size) == (ssize_t)size);
	return 0;
}

SCENARIO(callback)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	int failures = 0;
	int fd;

	opts.sink = save_chunk;
	opts.sink_context = &fd;
	CHECK(tickprof_start(&opts) == 0);
	fd = open("saved", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	for (int round = 0; round < 9; round++) {
		spin_in("work", 10 * TKP_MS);
		failures += tickprof_flush() == -EIO;
	}
	CHECK(tickprof_stop() == 0);
	tell("failures", (uint64_t)failures);
	tell("samples", stats().samples);
	tell("dropped", stats().dropped_samples);
}

SCENARIO(many_flushes)
{
	for (int round = 0; round < 150; round++) {
		char name[32];

		snprintf(name, sizeof name, "round_%d", round);
		spin_in(name, 2 * TKP_MS);
		CHECK(tickprof_flush() == 0);
	}
}
