/* Puts hooks in front of functions of other objects while the process runs.
 *
 * A function's address is replaced by its hook's in every word that the dynamic linker has put it
 * in, and in the symbol table that the linker will take it from, for dlopen, dlsym and lazy
 * binding. So no call ends up in another function than it would have, and the link order does not
 * matter.
 *
 * Only the objects up to libc are searched for definitions: they are never unloaded, and a later
 * one does not take libc's place. Calls need the session lock, and take the linker's. */
#ifndef TKP_SOURCE_INTERPOSE_H
#define TKP_SOURCE_INTERPOSE_H

#include "symbol/loaded_object.h"

typedef void tkp_any_fn(void);

struct tkp_hook {
	const char *name;
	tkp_any_fn *hook;
	/* The function itself, or NULL if it is not hooked. It is stored once, before the hook's
	 * address is anywhere. */
	tkp_any_fn **real;
	/* It is hooked only where an object other than libc implements the set. Elsewhere it calls
	 * the set's other functions, and would be seen twice. */
	bool is_derived;
};

#define TKP_HOOKS_MAX 64

/* An object implements the set if it defines one of the functions that are not derived. Its own
 * calls are then not hooked, since they are part of a call that was. That does not go for libc. */
struct tkp_hook_set {
	const struct tkp_hook *hooks;
	size_t count;

	bool has_searched;
	int search_result;
	bool is_in_place;
};

/* Returns 0; -ENOEXEC if the program has the functions inside it; -ESTALE if our own code could be
 * unloaded; -EDEADLK if the linker's lock may be held forever; or the error of mprotect. After a
 * failure some of the hooks may be in place. */
int tkp_interpose(struct tkp_hook_set *set);
/* Has calls through a PLT go straight to the functions again. Addresses stay those of the hooks,
 * since the host may compare them. On a thread of the host it does nothing: the linker's lock may
 * be held for long, and in a forked child forever. */
void tkp_interpose_bypass(struct tkp_hook_set *set);

/* Why it failed, for a notice. */
const char *tkp_interpose_cause(int error);

#endif
