/* libtickprof-heap: stands in front of the allocator, and counts for the threads that ask. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

#include "heap/counts.h"

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))
#define EXPORT __attribute__((visibility("default")))

THREAD_LOCAL struct tkp_heap_counts counts;
THREAD_LOCAL bool looking_up;

/* Relaxed: every thread that looks one up finds the same code. It is NULL for dlsym's own
 * allocations, which dlsym can do without. */
static inline void *look_up(void **known, const char *name)
{
	void *function = __atomic_load_n(known, __ATOMIC_RELAXED);

	if (__builtin_expect(!function, 0) && !looking_up) {
		looking_up = true;
		function = dlsym(RTLD_NEXT, name);
		looking_up = false;
		__atomic_store_n(known, function, __ATOMIC_RELAXED);
	}
	return function;
}

#define FIND_NEXT(name)                                                                            \
	static void *known;                                                                        \
	__typeof__(name) *next = look_up(&known, #name)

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
