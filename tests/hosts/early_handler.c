/* A program that suspends the profiler from a fork handler. That is older than the library's, and
 * so runs when the fork is already under way. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tickprof.h>

static int suspended = 1;

static void suspend(void)
{
	suspended = tickprof_suspend();
}

static void register_handler(void)
{
	pthread_atfork(suspend, NULL, NULL);
}

__attribute__((used,
	       section(".preinit_array"))) static void (*const first)(void) = register_handler;

int main(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	return waitpid(child, NULL, 0) != child || suspended != 0 || tickprof_resume() != 0;
}
