/* The dynamic linker has locks that fork() would copy as they are. Our threads take
 * them only between tkp_fork_guard_enter() and tkp_fork_guard_leave(), and a fork waits the few
 * microseconds until they have left. */
#ifndef TKP_RUNTIME_FORK_GUARD_H
#define TKP_RUNTIME_FORK_GUARD_H

#include <stdbool.h>
#include <stdint.h>

/* False if the fork that made this process timed out while a thread was inside the guard. The locks
 * may then be held forever, so the caller must avoid them. */
bool tkp_fork_guard_enter(void);
void tkp_fork_guard_leave(void);

/* For pthread_atfork(). */
void tkp_fork_guard_prepare(uint64_t deadline_ns);
void tkp_fork_guard_parent(void);
void tkp_fork_guard_child(void);

#endif
