/* Hosts for tickprof ctl. Each works until its standard input closes. */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "host.h"

static void *serve(void *unused)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	tell("pid", (uint64_t)getpid());
	while (poll(&input, 1, 1) <= 0)
		spin_in("serve", TKP_MS);
	return unused;
}

SCENARIO(stands_by)
{
	serve(NULL);
}

SCENARIO(stands_by_and_closes_descriptors)
{
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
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

	if (child != 0) {
		CHECK(wait_for(child) == 0);
		return;
	}
	CHECK(tickprof_flush() == -ESRCH && status_field("Threads") > 1);
	serve(NULL);
}

static void discard_message(void *context, const char *message)
{
	(void)context;
	(void)message;
}

SCENARIO(stands_by_after_suspension)
{
	CHECK(tickprof_suspend() == 0 && unshare(CLONE_THREAD) == 0 && tickprof_resume() == 0);
	CHECK(tickprof_start(&(struct tickprof_opts){ sizeof(struct tickprof_opts),
						      .hz = UINT32_MAX, .log = discard_message }) ==
	      -EINVAL);
	CHECK(!stats().running && tickprof_flush() == -ESRCH);
	serve(NULL);
}

SCENARIO(stands_by_at_limits)
{
	CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0 }) == 0);
	scenario_stands_by_without_main();
}

static void do_nothing(int number)
{
	(void)number;
}

SCENARIO(stands_by_and_takes_signals)
{
	signal(SIGWINCH, do_nothing);
	serve(NULL);
}

static int never_return(void *context, const void *chunk, size_t size, unsigned flags)
{
	for (;;)
		rest(TKP_SECOND);
	return discard_chunk(context, chunk, size, flags);
}

SCENARIO(stands_by_with_a_stuck_sink)
{
	struct tickprof_opts opts = TICKPROF_OPTS_INIT;

	opts.control = TICKPROF_ON;
	opts.sink = never_return;
	CHECK(tickprof_start(&opts) == 0);
	work_visibly("serve");
	serve(NULL);
	CHECK(tickprof_stop() == -ETIMEDOUT);
	_exit(0);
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
