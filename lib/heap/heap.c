/* libtickprof-heap: wraps the allocator, and counts on the threads that have a heap metric open. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

#include "heap/counts.h"

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))
#define EXPORT __attribute__((visibility("default")))

THREAD_LOCAL struct tkp_heap_counts counts;
/* Volatile, because glibc declares that dlsym never calls back. */
THREAD_LOCAL volatile bool looking_up;

#define EACH_FUNCTION(DO)                                                                          \
	DO(malloc);                                                                                \
	DO(calloc);                                                                                \
	DO(realloc);                                                                               \
	DO(free);                                                                                  \
	DO(aligned_alloc);                                                                         \
	DO(memalign);                                                                              \
	DO(posix_memalign);                                                                        \
	DO(valloc);                                                                                \
	DO(pvalloc)
#define DECLARE(name) static void *next_##name
#define LOOK_UP(name) __atomic_store_n(&next_##name, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED)

/* Relaxed: every thread that looks them up finds the same code. */
EACH_FUNCTION(DECLARE);

/* Looks up all the functions at load, since a later dlsym would clear an error that the host has
 * yet to read with dlerror. */
__attribute__((constructor)) static void look_up_all(void)
{
	if (looking_up)
		return;
	looking_up = true;
	EACH_FUNCTION(LOOK_UP);
	looking_up = false;
}

/* NULL for dlsym's own allocations, which it can do without. */
static inline void *find(void **next)
{
	if (__builtin_expect(!__atomic_load_n(next, __ATOMIC_RELAXED), 0))
		look_up_all();
	return __atomic_load_n(next, __ATOMIC_RELAXED);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define FIND_NEXT(name) __typeof__(name) *next = find(&next_##name)

struct tkp_heap_counts *tickprof_abi_heap(void)
{
	return &counts;
}

static int64_t usable(void *block)
{
	return counts.users && block ? (int64_t)malloc_usable_size(block) : 0;
}

static void *count(void *block, size_t size)
{
	if (!counts.users || !block)
		return block;
	counts.allocations++;
	counts.allocated += (int64_t)size;
	counts.in_use += usable(block);
	if (counts.in_use > counts.peak)
		counts.peak = counts.in_use;
	return block;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` is a list in its own parentheses */
#define ALLOCATOR(name, parameters, arguments, size)                                               \
	EXPORT void *name parameters                                                               \
	{                                                                                          \
		FIND_NEXT(name);                                                                   \
                                                                                                   \
		if (!next)                                                                         \
			return NULL;                                                               \
		return counts.users ? count(next arguments, size) : next arguments;                \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATOR(malloc, (size_t size), (size), size)
ALLOCATOR(calloc, (size_t items, size_t size), (items, size), (items * size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(valloc, (size_t size), (size), size)
ALLOCATOR(pvalloc, (size_t size), (size), size)

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	FIND_NEXT(posix_memalign);
	int error = next(block, alignment, size);

	if (!error)
		count(*block, size);
	return error;
}

EXPORT void *realloc(void *block, size_t size)
{
	FIND_NEXT(realloc);
	int64_t before = usable(block);
	void *moved = next ? next(block, size) : NULL;

	if (moved || size == 0)
		counts.in_use -= before;
	return count(moved, size);
}

EXPORT void free(void *block)
{
	FIND_NEXT(free);

	if (counts.users)
		counts.in_use -= usable(block);
	if (next)
		next(block);
}
