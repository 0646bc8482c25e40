/* What switching the library on adds to the time before main. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "common/fail.h"
#include "internals/timing.h"

/* Nothing is sampled in so short a life, and nothing listens on this socket. */
#define NO_OUTPUT "TICKPROF_OUT=unix:/dev/null"

static double time_to_main(char *const *environment)
{
	char *argv[] = { program_invocation_name, ONLY_START, NULL };
	posix_spawn_file_actions_t actions;
	char text[32] = "";
	uint64_t start_ns;
	int ends[2];
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) != 0)
		fail("cannot make a pipe: %s", strerror(errno));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	start_ns = tkp_now_ns();
	if (posix_spawn(&child, "/proc/self/exe", &actions, NULL, argv, environment) != 0 ||
	    waitpid(child, NULL, 0) != child || close(ends[1]) != 0 ||
	    read(ends[0], text, sizeof text - 1) <= 0)
		fail("cannot run a copy of this program");
	close(ends[0]);
	posix_spawn_file_actions_destroy(&actions);
	return (double)(strtoull(text, NULL, 10) - start_ns);
}

static double start_once(struct timing *timing)
{
	char *off[] = { NULL };
	char *on[] = { "TICKPROF=1", NO_OUTPUT, timing->size ? "TICKPROF_NATIVE=1" : NULL, NULL };

	return time_to_main(on) - time_to_main(off);
}

void time_start(void)
{
	time_part((struct timing){ .once = start_once }, "start-up before main, explicit frames");
	time_part((struct timing){ .once = start_once, .size = true },
		  "start-up before main, native stacks");
}
