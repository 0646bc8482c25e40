/* A thread that takes a new name for each of two jobs, and for a wait. With WITHOUT_LIBRARY it has
 * no frames. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <time.h>

#define JOB_NS 300000000L

#ifdef WITHOUT_LIBRARY
#define TICKPROF_FUNCTION() (void)0
#else
#include <tickprof.h>
#endif

static volatile unsigned long sink;

static long thread_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline __attribute__((always_inline)) void compute(unsigned long step)
{
	for (long end_ns = thread_cpu_ns() + JOB_NS; thread_cpu_ns() < end_ns;) {
		for (int round = 0; round < 30000; round++)
			sink += step;
	}
}

static __attribute__((noinline)) void job_a(void)
{
	TICKPROF_FUNCTION();
	compute(1);
}

static __attribute__((noinline)) void job_b(void)
{
	TICKPROF_FUNCTION();
	compute(2);
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "job-a");
	job_a();
	pthread_setname_np(pthread_self(), "waiting");
	nanosleep(&(struct timespec){ .tv_nsec = JOB_NS }, NULL);
	pthread_setname_np(pthread_self(), "job-b");
	job_b();
	return unused;
}

int main(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
