/* Delays fork() while one of our threads starts or exits, because libc allocates then. A
 * single-threaded host may fork at any time, even if its allocator has a lock and no fork handler,
 * as a sanitizer's does. Holds are rare, so they take priority over a waiting fork; in fork_guard.h
 * the fork has priority. */
#ifndef TKP_RUNTIME_FORK_HOLD_H
#define TKP_RUNTIME_FORK_HOLD_H

#include <stdbool.h>
#include <stdint.h>

/* On our own threads, this waits for a fork in progress to finish. The host's threads must not
 * wait, since they may be inside that fork. They block signals before the call, since a handler may
 * fork. */
void tkp_fork_hold(bool on_own_thread);
/* From any thread. */
void tkp_fork_release(void);

/* For pthread_atfork(). */
void tkp_fork_hold_prepare(uint64_t deadline_ns);
void tkp_fork_hold_parent(void);
void tkp_fork_hold_child(void);

#endif
