/* A program whose allocator has frames and a lock that it does not expect to meet twice. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tickprof.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");

static __thread volatile int allocating;

void *malloc(size_t size)
{
	void *memory;

	if (allocating++)
		_exit(70);
	{
		TICKPROF_FUNCTION();

		if (size == 12345)
			usleep(1000);
		memory = glibc_malloc(size);
	}
	allocating--;
	return memory;
}

void *calloc(size_t count, size_t size)
{
	void *(*volatile allocate)(size_t) = malloc;
	void *memory = allocate(count * size);

	return memory ? memset(memory, 0, count * size) : NULL;
}

static void *allocate_slowly(void *unused)
{
	for (int round = 0; round < 60; round++) {
		void *volatile memory = malloc(12345);

		free(memory);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	pid_t child;
	int status;

	if (pthread_create(&thread, NULL, allocate_slowly, NULL) != 0 ||
	    pthread_join(thread, NULL) != 0)
		return 1;
	child = fork();
	if (child == 0)
		return allocate_slowly(NULL) != NULL;
	return waitpid(child, &status, 0) != child || status != 0;
}
