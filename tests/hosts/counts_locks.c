/* To be preloaded: it counts the calls of pthread_mutex_lock, as a checker of locks would. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_ulong calls;

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	int (*next)(pthread_mutex_t *) =
		(int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock");

	calls++;
	return next(mutex);
}

__attribute__((destructor)) static void tell_calls(void)
{
	printf("calls %lu\n", (unsigned long)calls);
}
