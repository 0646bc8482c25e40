/* The hooks in front of pthread's locks. Calls need the session lock. */
#ifndef TKP_SOURCE_LOCKS_HOOKS_H
#define TKP_SOURCE_LOCKS_HOOKS_H

#include "source/interpose.h"

extern struct tkp_hook_set tkp_lock_hooks;
/* Once they are in place. It takes the linker's lock. */
void tkp_lock_hooks_allow_tries(void);
void tkp_lock_hooks_forget_contention(void);

#endif
