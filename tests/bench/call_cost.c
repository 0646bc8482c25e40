/* For locks.py: for each line of input, that many requests or uncontended pairs of lock and unlock.
 *
 *   call_cost request|mutex|rwlock [once-contended] */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tickprof.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void repeat(const char *kind, size_t times)
{
	const bool is_mutex = strcmp(kind, "mutex") == 0;
	const bool is_rwlock = strcmp(kind, "rwlock") == 0;

	for (; times > 0 && is_mutex; times--) {
		pthread_mutex_lock(&mutex);
		pthread_mutex_unlock(&mutex);
	}
	for (; times > 0 && is_rwlock; times--) {
		pthread_rwlock_rdlock(&rwlock);
		pthread_rwlock_unlock(&rwlock);
	}
	for (; times > 0; times--) {
		TICKPROF_REQUEST("GET /notes");
	}
}

static void *sleep_on(void *unused)
{
	pause();
	return unused;
}

static void *take_once(void *unused)
{
	repeat("mutex", 1);
	return unused;
}

static void contend_once(void)
{
	pthread_t thread;

	pthread_mutex_lock(&mutex);
	if (pthread_create(&thread, NULL, take_once, NULL) != 0)
		exit(2);
	/* glibc's word for a mutex with a waiter. */
	while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(100);
	pthread_mutex_unlock(&mutex);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char line[32];

	/* Without a second thread, glibc locks without atomic instructions. */
	if (argc < 2 || pthread_create(&thread, NULL, sleep_on, NULL) != 0)
		return 2;
	if (argc > 2)
		contend_once();
	while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin))
		repeat(argv[1], strtoul(line, NULL, 10));
	return 0;
}
