/* Threads for the timer to look at. */
#include <pthread.h>
#include <semaphore.h>

#include <tickprof.h>

#include "internals/timing.h"

#define THREADS_MAX 1000
#define STACK_SIZE (256 * TKP_KIB)

static struct {
	pthread_t thread;
	sem_t release;
} parked[THREADS_MAX];
static size_t parked_count;
static sem_t arrival;

static void *park(void *release)
{
	TICKPROF_FUNCTION();

	sem_post(&arrival);
	while (sem_wait(release) != 0)
		continue;
	return NULL;
}

void park_threads(size_t count)
{
	pthread_attr_t attributes;

	for (; parked_count > count; parked_count--) {
		sem_post(&parked[parked_count - 1].release);
		pthread_join(parked[parked_count - 1].thread, NULL);
	}
	sem_init(&arrival, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (; parked_count < tkp_min(count, THREADS_MAX); parked_count++) {
		sem_t *release = &parked[parked_count].release;

		sem_init(release, 0, 0);
		if (pthread_create(&parked[parked_count].thread, &attributes, park, release) != 0)
			break;
		while (sem_wait(&arrival) != 0)
			continue;
	}
	pthread_attr_destroy(&attributes);
}

size_t parked_threads(void)
{
	return parked_count;
}
