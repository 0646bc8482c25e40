/* What libtickprof-preload tells the library of the host's calls. The two are built together, and
 * these are no part of the public interface. All are async-signal-safe, and keep errno. */
#ifndef TKP_SOURCE_PRELOAD_HOOKS_H
#define TKP_SOURCE_PRELOAD_HOOKS_H

#include <signal.h>
#include <stddef.h>

#include <tickprof/common.h>

/* Up to this much CPU time before the library's start is counted as the start of the process. */
#define TKP_START_UP_CPU_MAX_NS 10000000

/* Whether a thread that the caller creates should call the next function first. */
TICKPROF_EXPORT_ int tickprof_preload_wants_threads(void);
/* `stack_size` is 0 if it is not known. */
TICKPROF_EXPORT_ void tickprof_preload_thread_begins(size_t stack_size);
TICKPROF_EXPORT_ void tickprof_preload_before_sigmask(int how, const sigset_t *set);
TICKPROF_EXPORT_ void tickprof_preload_after_sigmask(int how);
TICKPROF_EXPORT_ void tickprof_preload_before_sigaction(int signal);
TICKPROF_EXPORT_ void tickprof_preload_before_filter(void);
/* Whether the host should be told that there is no handler, and not of this one. */
TICKPROF_EXPORT_ int tickprof_preload_hides_handler(void (*handler)(int));
/* For a call after which our threads could no longer open or list what they need. */
TICKPROF_EXPORT_ void tickprof_preload_finish_start(void);
/* Writes what is left, for a process that ends next. Returns 0 if the caller should flush instead.
 */
TICKPROF_EXPORT_ int tickprof_preload_before_exit(void);

/* libtickprof-preload defines this, as the tickprof_preload_before_filter() that it calls. */
TICKPROF_EXPORT_ extern void (*const tickprof_preload_target)(void);

#endif
