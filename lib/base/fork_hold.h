/* A host with one thread may fork at any time, though its allocator has a lock and no fork handler;
 * a sanitizer's is one. libc allocates for our threads when they begin, end or look up a name, so
 * forks are held back meanwhile. These moments are rare, and so go ahead of a fork that waits;
 * in fork_guard.h it is the other way round. */
#ifndef TKP_BASE_FORK_HOLD_H
#define TKP_BASE_FORK_HOLD_H

#include <stdbool.h>
#include <stdint.h>

/* Our own threads wait out a fork that is under way. The host's must not: they may be inside it. */
void tkp_fork_hold(bool on_own_thread);
/* From any thread. */
void tkp_fork_release(void);

/* For pthread_atfork(). The first returns the time after which the fork should wait no longer. */
uint64_t tkp_fork_hold_prepare(void);
void tkp_fork_hold_parent(void);
void tkp_fork_hold_child(void);

#endif
