/* A program that knows nothing of tickprof, to be built with a sanitizer. It works on two threads,
 * and then may fork or overrun a block, as its argument says. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef OWN_OPTIONS
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
	return OWN_OPTIONS;
}
#endif

__attribute__((noinline)) static void *sanitized_work(void *unused)
{
	struct timespec used = { 0 };

	while (used.tv_sec == 0 && used.tv_nsec < 200000000) {
		for (volatile int turn = 0; turn < 100000; turn++) {
		}
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return unused;
}

/* MemorySanitizer goes on regarding the stack below the caller as uninitialised. */
__attribute__((noinline)) static void poison_stack(void)
{
	char unset[60000];

	__asm__ volatile("" : : "r"(unset) : "memory");
}

int main(int argc, char **argv)
{
	volatile char *block = malloc(1);
	const char *ending = argc > 1 ? argv[1] : "";
	pthread_t thread;
	int status = 0;

	pthread_create(&thread, NULL, sanitized_work, NULL);
	sanitized_work(NULL);
	pthread_join(thread, NULL);
	block[strcmp(ending, "overrun") == 0] = 0;
	free((void *)block);
	poison_stack();
	if (strcmp(ending, "fork") == 0) {
		if (fork() == 0)
			return setuid(getuid()) != 0;
		wait(&status);
	}
	puts("finished");
	poison_stack();
	return status != 0;
}
