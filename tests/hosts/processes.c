/* Scenarios about fork, exec and the ways in which a process ends. */
#include "host.h"

#define STEP_NS (60 * TKP_MS)

SCENARIO(forks)
{
	TICKPROF_SCOPE("root");
	pid_t child;

	spin_in("before_fork", STEP_NS);
	child = fork();
	if (child == 0) {
		spin_in("in_child", STEP_NS);
		exit(0);
	}
	CHECK(wait_for(child) == 0);
	tell("child", (uint64_t)child);
	spin_in("after_fork", STEP_NS);
}

/* The daemon keeps standard output, so the test knows when it has ended. */
SCENARIO(daemon)
{
	spin_in("launcher", STEP_NS);
	if (fork() != 0)
		return;
	CHECK(setsid() > 0);
	if (fork() != 0)
		_exit(0);
	CHECK(chdir("/") == 0 && clearenv() == 0);
	spin_in("daemon", STEP_NS);
	tell("daemon", (uint64_t)getpid());
}
