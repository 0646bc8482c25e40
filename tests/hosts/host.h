/* Programs for the whole-process tests to profile: "host SCENARIO [ARGUMENT]". A scenario checks
 * what it can see from inside, and prints "key value" lines for the test to check the rest. */
#ifndef TESTS_HOST_H
#define TESTS_HOST_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <tickprof.h>

#include "util/util.h"

void enlist_scenario(const char *name, void (*run)(void));

#define SCENARIO(name)                                                                             \
	static void scenario_##name(void);                                                         \
	__attribute__((constructor)) static void enlist_##name(void)                               \
	{                                                                                          \
		enlist_scenario(#name, scenario_##name);                                           \
	}                                                                                          \
	static void scenario_##name(void)

_Noreturn void check_failed(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* Goes round until the condition holds, or fails after half a minute. */
#define UNTIL(condition)                                                                           \
	for (uint64_t give_up_ns = now_ns() + 30 * TKP_SECOND; !(condition);                       \
	     CHECK(now_ns() < give_up_ns))

extern const char *argument;
extern char **more_arguments;

void tell(const char *key, uint64_t value);
uint64_t now_ns(void);
uint64_t thread_cpu_ns(void);
/* Uses this much of the thread's CPU time. */
void spin(uint64_t ns);
void rest(uint64_t ns);
/* The same inside a frame. */
void spin_in(const char *name, uint64_t ns);

/* Threads that push, pop, label and name without pause, until stop_load(). */
void start_load(unsigned threads);
void stop_load(void);
/* Works in a frame until a sample of it has surely been taken. */
void work_visibly(const char *name);

pthread_t start_thread(void *(*run)(void *), void *parameter);
/* Returns the child's exit status, or 128 plus its signal. */
int wait_for(pid_t child);
struct tickprof_stats stats(void);
unsigned count_descriptors(void);
/* A sink that keeps nothing, and fails if it has a context. */
tickprof_sink_fn discard_chunk;
/* A number from /proc/self/status. */
uint64_t status_field(const char *name);

#endif
