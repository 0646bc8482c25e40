/* A host with one thread may fork at any time, though its allocator has a lock and no fork handler;
 * a sanitizer's is one. libc allocates for our threads when they begin and end, so
 * forks are held back meanwhile. These moments are rare, and so go ahead of a fork that waits;
 * in fork_guard.h it is the other way round. */
#ifndef TKP_RUNTIME_FORK_HOLD_H
#define TKP_RUNTIME_FORK_HOLD_H

#include <stdbool.h>
#include <stdint.h>

/* Our own threads wait out a fork that is under way. The host's must not, since they may be inside
 * it; and they block signals first, since a handler may fork. */
void tkp_fork_hold(bool on_own_thread);
/* From any thread. */
void tkp_fork_release(void);

/* For pthread_atfork(). */
void tkp_fork_hold_prepare(uint64_t deadline_ns);
void tkp_fork_hold_parent(void);
void tkp_fork_hold_child(void);

#endif
