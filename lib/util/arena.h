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

/* What an object takes of an arena. */
static inline size_t tkp_arena_size(size_t size)
{
	return tkp_round_up(size, 64);
}

/* Zeroed memory, or NULL. */
static inline void *tkp_arena_take(struct tkp_arena *arena, size_t count, size_t size)
{
	size_t start = arena->used;

	arena->used += tkp_arena_size(count * size);
	return arena->used <= arena->size ? arena->base + start : NULL;
}

#endif
