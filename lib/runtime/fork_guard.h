/* The dynamic linker and libunwind have locks that fork() would copy as they are. Our threads take
 * them only between these calls, and a fork waits the few microseconds until they are out. */
#ifndef TKP_RUNTIME_FORK_GUARD_H
#define TKP_RUNTIME_FORK_GUARD_H

#include <stdbool.h>
#include <stdint.h>

/* False if this process was forked with a guard held after all: the locks are then best avoided. */
bool tkp_fork_guard_enter(void);
void tkp_fork_guard_leave(void);

/* For pthread_atfork(). */
void tkp_fork_guard_prepare(uint64_t deadline_ns);
void tkp_fork_guard_parent(void);
void tkp_fork_guard_child(void);

#endif
