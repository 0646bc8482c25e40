/* One mapping that holds those parts of a run whose size is fixed. All are carved out at the start.
 */
#ifndef TKP_UTIL_ARENA_H
#define TKP_UTIL_ARENA_H

#include "util/util.h"

struct tkp_arena {
	char *base;
	size_t size;
	size_t used;
};

/* Zeroed memory, or NULL. Once it has failed, tkp_arena_overdrawn() says so. */
static inline void *tkp_arena_take(struct tkp_arena *arena, size_t count, size_t size)
{
	size_t start = arena->used;

	arena->used += tkp_round_up(count * size, 64);
	return arena->used <= arena->size ? arena->base + start : NULL;
}

static inline bool tkp_arena_overdrawn(const struct tkp_arena *arena)
{
	return arena->used > arena->size;
}

#endif
