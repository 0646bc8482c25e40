/* Scenarios that make the session's calls in every state. */
#include <stdatomic.h>

#include <tickprof/spans.h>

#include "host.h"

static atomic_bool callbacks_are_void;

static int take_chunk(void *context, const void *chunk, size_t size, unsigned flags)
{
	CHECK(!callbacks_are_void);
	return discard_chunk(context, chunk, size, flags);
}

static void take_message(void *context, const char *message)
{
	(void)context;
	CHECK(!callbacks_are_void);
	printf("logged: %s\n", message);
}

static int start_with(uint64_t delay_ns, uint32_t hz)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;

	opts.sink = take_chunk;
	opts.log = take_message;
	opts.delay_ns = delay_ns;
	opts.hz = hz;
	return tickprof_start(&opts);
}

static void provoke_message(void)
{
	struct tickprof_collector_opts opts = TICKPROF_COLLECTOR_OPTS_INIT;
	struct tickprof_collector *collector;

	opts.metrics = "absent";
	CHECK(tickprof_collector_create(&opts, &collector) == -EINVAL);
}

/* The child goes on with the scenario. */
static int fork_and_wait(void)
{
	pid_t child = fork();

	if (child != 0)
		_exit(wait_for(child));
	return 0;
}

static int make_call(const char *name)
{
	int result = 0;

	if (strcmp(name, "start") == 0 || strcmp(name, "delay") == 0) {
		callbacks_are_void = false;
		return start_with(*name == 'd' ? 3600 * TKP_SECOND : 0, 0);
	}
	if (strcmp(name, "flush") == 0)
		return tickprof_flush();
	if (strcmp(name, "suspend") == 0)
		return tickprof_suspend();
	if (strcmp(name, "resume") == 0)
		return tickprof_resume();
	if (strcmp(name, "fork") == 0)
		return fork_and_wait();
	if (strcmp(name, "bad-start") == 0) {
		result = start_with(0, UINT32_MAX);
	} else {
		CHECK(strcmp(name, "stop") == 0);
		result = tickprof_stop();
	}
	/* After a failed start, those of a suspended session still hold. */
	callbacks_are_void = *name == 's';
	if (callbacks_are_void)
		provoke_message();
	return result;
}

SCENARIO(fails_to_start)
{
	CHECK(start_with(0, UINT32_MAX) == -EINVAL);
	callbacks_are_void = true;
	provoke_message();
}

/* "calls - NAME..." prints, for each call, its errno, whether it then runs, and its threads. */
SCENARIO(calls)
{
	for (char **name = more_arguments; *name; name++) {
		int result = make_call(*name);
		uint64_t threads = status_field("Threads") - 1;

		printf("outcome: %d %u %u\n", -result, stats().running, threads > 0);
		fflush(stdout);
	}
}
