/* Tells the library when a thread begins, and when the host blocks or takes a signal. So each
 * thread is sampled from its first instruction, and never finds our signal pending. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "preload/wrapper.h"
#include "source/preload_hooks.h"

/* A thread that finds them all taken is left for the timer to find. */
#define LAUNCHES 1024

/* Not from malloc: a thread that frees gets an arena, and 64 MiB of address space with it. */
static struct launch {
	atomic_bool is_taken; /* sequentially consistent; pthread_create() publishes the rest */
	void *(*start)(void *argument);
	void *argument;
	size_t stack_size;
} launches[LAUNCHES];

/* A sanitizer's runtime may be ahead of us, and must then be the first to run on a new thread. */
extern void sanitizer_function(void) __asm__("__sanitizer_set_death_callback")
	__attribute__((weak));

static struct launch *take_launch(void)
{
	for (struct launch *launch = launches; launch < launches + LAUNCHES; launch++) {
		if (!atomic_load(&launch->is_taken) && !atomic_exchange(&launch->is_taken, true))
			return launch;
	}
	return NULL;
}

/* It ends in a tail call, and so leaves no frame in the thread's stacks. */
static void *begin_thread(void *taken)
{
	struct launch *launch = taken;
	void *(*start)(void *) = launch->start;
	void *argument = launch->argument;
	size_t stack_size = launch->stack_size;

	atomic_store(&launch->is_taken, false);
	tickprof_preload_thread_begins(stack_size);
	return start(argument);
}

static size_t stack_size_in(const pthread_attr_t *attributes)
{
	pthread_attr_t defaults;
	size_t size = 0;

	pthread_attr_init(&defaults);
	pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
	pthread_attr_destroy(&defaults);
	return size;
}

WRAPPER(int, pthread_create,
	(pthread_t * thread, const pthread_attr_t *attributes, void *(*start)(void *),
	 void *argument))
{
	struct launch *launch =
		!sanitizer_function && tickprof_preload_wants_threads() ? take_launch() : NULL;
	int error;

	if (!launch)
		return NEXT(pthread_create)(thread, attributes, start, argument);
	launch->start = start;
	launch->argument = argument;
	launch->stack_size = stack_size_in(attributes);
	error = NEXT(pthread_create)(thread, attributes, begin_thread, launch);
	if (error)
		atomic_store(&launch->is_taken, false);
	return error;
}

__attribute__((constructor)) static void begin_main_thread(void)
{
	tickprof_preload_thread_begins(0);
}

#define SIGMASK(name)                                                                              \
	WRAPPER(int, name, (int how, const sigset_t *set, sigset_t *old))                          \
	{                                                                                          \
		int result;                                                                        \
                                                                                                   \
		if (!set)                                                                          \
			return NEXT(name)(how, set, old);                                          \
		tickprof_preload_before_sigmask(how, set);                                         \
		result = NEXT(name)(how, set, old);                                                \
		tickprof_preload_after_sigmask(how);                                               \
		return result;                                                                     \
	}

SIGMASK(sigprocmask)
SIGMASK(pthread_sigmask)

/* A host that saw our handler might call it, or hold back its own, as ncurses does. */
WRAPPER(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old))
{
	int result;

	if (action)
		tickprof_preload_before_sigaction(number);
	result = NEXT(sigaction)(number, action, old);
	if (result == 0 && old && tickprof_preload_hides_handler(old->sa_handler))
		*old = (struct sigaction){ .sa_handler = SIG_DFL };
	return result;
}

WRAPPER(sighandler_t, signal, (int number, sighandler_t handler))
{
	sighandler_t old;

	tickprof_preload_before_sigaction(number);
	old = NEXT(signal)(number, handler);
	return tickprof_preload_hides_handler(old) ? SIG_DFL : old;
}
