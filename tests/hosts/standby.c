/* Hosts for tickprof ctl. Each works until its standard input closes. */
#include <poll.h>
#include <sched.h>

#include "host.h"

static void *serve(void *unused)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	tell("pid", (uint64_t)getpid());
	while (poll(&input, 1, 1) == 0)
		spin_in("serve", TKP_MS);
	return unused;
}

SCENARIO(stands_by)
{
	serve(NULL);
}

SCENARIO(stands_by_and_closes_descriptors)
{
	closefrom(3);
	CHECK(count_descriptors() == 3);
	serve(NULL);
	CHECK(count_descriptors() == 3);
}

SCENARIO(stands_by_as_nobody)
{
	CHECK(setgid(65534) == 0 && setuid(65534) == 0);
	serve(NULL);
}

SCENARIO(stands_by_without_main)
{
	pthread_detach(start_thread(serve, NULL));
	pthread_exit(NULL);
}

SCENARIO(stands_by_in_a_child)
{
	pid_t child = fork();

	if (child == 0)
		serve(NULL);
	else
		CHECK(wait_for(child) == 0);
}

SCENARIO(stands_by_after_suspension)
{
	CHECK(tickprof_suspend() == 0 && unshare(CLONE_THREAD) == 0 && tickprof_resume() == 0);
	CHECK(!stats().running && tickprof_flush() == -ESRCH);
	serve(NULL);
}

static void *start_and_stop(void *unused)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	opts.control = TICKPROF_ON;
	opts.sink = discard_chunk;
	while (poll(&input, 1, 0) == 0) {
		CHECK(tickprof_start(&opts) == 0);
		spin_in("serve", 5 * TKP_MS);
		CHECK(tickprof_stop() == 0);
	}
	return unused;
}

SCENARIO(competes_with_ctl)
{
	tell("pid", (uint64_t)getpid());
	pthread_join(start_thread(start_and_stop, NULL), NULL);
}
