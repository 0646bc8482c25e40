/* A program of one thread, whose allocator has a lock and no fork handler, as a sanitizer's does.
 * It forks until its standard input closes, and counts the children that find the lock held. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void glibc_free(void *memory) __asm__("__libc_free");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint visits;

/* The profiler's threads linger, so that a fork can meet them. */
static void pass_through_lock(void)
{
	pthread_mutex_lock(&lock);
	if ((pid_t)syscall(SYS_gettid) != getpid()) {
		visits++;
		usleep(100);
	}
	pthread_mutex_unlock(&lock);
}

void *malloc(size_t size)
{
	pass_through_lock();
	return glibc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	pass_through_lock();
	return glibc_calloc(count, size);
}

void free(void *memory)
{
	pass_through_lock();
	glibc_free(memory);
}

static double now_s(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	double excused_until_s = 0;
	unsigned stranded = 0;

	dprintf(STDOUT_FILENO, "pid %d\n", getpid());
	while (poll(&input, 1, 0) == 0) {
		double began_s = now_s();
		pid_t child = fork();
		int status;

		if (child == 0)
			_exit(pthread_mutex_trylock(&lock) != 0);
		if (waitpid(child, &status, 0) != child)
			return 1;
		/* On a stalled machine, forks rightly stop waiting for the profiler. */
		if (now_s() - began_s > 0.1)
			excused_until_s = now_s() + 1;
		stranded += status != 0 && now_s() > excused_until_s;
	}
	dprintf(STDOUT_FILENO, "stranded %u visits %u\n", stranded, visits);
	return 0;
}
