/* A program that knows nothing of tickprof, to be attached to. It does what each line of its input
 * or each argument says, and then prints "done". It fails if a wait is ever interrupted. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define WORK_NS 100000000

static volatile unsigned sink;

static long long cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#define WORKS(name)                                                                                \
	FUNCTION static void *name(void *unused)                                                   \
	{                                                                                          \
		for (long long end = cpu_ns() + WORK_NS; cpu_ns() < end;) {                        \
			for (unsigned round = 0; round < 300000; round++)                          \
				sink += round * __LINE__;                                          \
		}                                                                                  \
		return unused;                                                                     \
	}

WORKS(works)
WORKS(in_new_thread)
WORKS(in_child)
WORKS(after_exec)

FUNCTION static void in_kernel(void)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (long long end = cpu_ns() + WORK_NS; cpu_ns() < end;)
		sink += (unsigned)read(fd, bytes, sizeof bytes);
	close(fd);
}

/* A stop or a signal would end this wait, even without a handler. */
FUNCTION static void *waits(void *unused)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(EPOLL_CLOEXEC), &event, 1, -1);
	_exit(3);
	return unused;
}

static void *take_orders(void *program);

static void obey(char *program, const char *order)
{
	pthread_t thread;

	if (strcmp(order, "work") == 0) {
		works(NULL);
	} else if (strcmp(order, "kernel") == 0) {
		in_kernel();
	} else if (strcmp(order, "thread") == 0) {
		pthread_create(&thread, NULL, in_new_thread, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(order, "idle") == 0) {
		pthread_create(&thread, NULL, waits, NULL);
	} else if (strcmp(order, "fork") == 0) {
		if (fork() == 0)
			_exit(in_child(NULL) != NULL);
		wait(NULL);
	} else if (strcmp(order, "exec") == 0) {
		execl(program, program, "after", NULL);
	} else if (strcmp(order, "after") == 0) {
		after_exec(NULL);
	} else if (strcmp(order, "leave") == 0) {
		pthread_create(&thread, NULL, take_orders, program);
		pthread_exit(NULL);
	} else if (strncmp(order, "run ", 4) == 0) {
		sink += (unsigned)system(order + 4); /* NOLINT(cert-env33-c): the test gives it */
	}
}

static void *take_orders(void *program)
{
	char line[256];

	while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(program, line);
	}
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	sigset_t own;

	/* Or the end of a child of system() would interrupt the wait. */
	sigemptyset(&own);
	sigaddset(&own, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &own, NULL);
	pthread_create(&thread, NULL, waits, NULL);
	for (int at = 1; at < argc; at++)
		obey(argv[0], argv[at]);
	take_orders(argv[0]);
}
