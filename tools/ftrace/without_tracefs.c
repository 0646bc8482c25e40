/* Takes the place of the rest of this folder where libtracefs is missing. */
#include "ftrace/tracer.h"

const char *tracer_obstacle(void)
{
	return "this tickprof was built without libtracefs (Debian: libtracefs-dev)";
}

void tracer_open(const struct words *events, const char *directory)
{
	(void)events;
	(void)directory;
}

void tracer_follow(pid_t pid)
{
	(void)pid;
}

void tracer_follow_running(const pid_t *pids, size_t count)
{
	(void)pids;
	(void)count;
}

void tracer_poll(void)
{
}

void tracer_close(void)
{
}
