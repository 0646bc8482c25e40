/* The hooks in front of the allocator. Calls need the session lock. */
#ifndef TKP_SOURCE_HEAP_HOOKS_H
#define TKP_SOURCE_HEAP_HOOKS_H

/* Returns as tkp_interpose() does. After a failure no hook takes a sample. */
int tkp_heap_hooks_install(void);
void tkp_heap_hooks_remove(void);

#endif
