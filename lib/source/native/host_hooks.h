/* What the host's threads do for their own CPU samples. A thread that waited to be found by the
 * timer thread could be over by then, so each starts its own timer when it can, and reports its own
 * end. */
#ifndef TKP_SOURCE_NATIVE_HOST_HOOKS_H
#define TKP_SOURCE_NATIVE_HOST_HOOKS_H

#include <signal.h>

#include "util/util.h"

/* A signal's frame goes on the thread's stack whether it fits or not, so a thread with a smaller
 * one is sent none. */
#define TKP_SIGNAL_STACK_MIN (96 * TKP_KIB)

/* For the thread that starts the run. With `signal` 0, threads only report their end. */
void tkp_host_hooks_enable(int signal, bool may_use_task_clock);
void tkp_host_hooks_disable(void);

/* Whether the wrappers of libtickprof-preload call this copy of the library. */
bool tkp_is_preloaded(void);

/* For the thread that ends the process. It reports its end now, so that its wait for the last
 * flush is not sampled. */
void tkp_host_hooks_caller_exits(void);
bool tkp_host_hooks_is_exiting(pid_t tid);

/* Our threads inherit a real-time policy, and on a shared CPU never run before the host blocks. */
bool tkp_is_real_time(void);
/* Only if we can hide our handler, and the process has no terminal to send it the real signal. */
bool tkp_may_take_sigwinch(void);

/* True if each thread that pthread_create() starts makes itself known. */
bool tkp_host_hooks_see_new_threads(void);
/* For the timer: while it sleeps through ticks, a new thread must wake it. */
void tkp_host_hooks_timer_is_asleep(bool asleep);

#endif
