/* A hook that has nothing to do jumps to the allocator, and leaves no frame. Its slow half is a
 * function of its own, so that the fast half saves no register. An exception from operator new
 * passes through before the slow half has claimed anything. */
#include "source/heap/hooks.h"

#include "source/heap/sampler.h"
#include "source/interpose.h"

#define SLOW_HALF __attribute__((noinline, cold)) static
#define LIST(...) __VA_ARGS__

/* A free that no hook sees would look like a leak. Relaxed: it guards no data. */
static atomic_bool are_all_installed;

static uint64_t draw(size_t size)
{
	uint64_t interval = tkp_heap_draw(size);

	return atomic_load_explicit(&are_all_installed, memory_order_relaxed) ? interval : 0;
}

static bool may_be_sampled(const void *block)
{
	return __builtin_expect(tkp_block_may_be_listed((uint64_t)block), 0);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are lists in their own parentheses */
#define ALLOCATES(name, parameters, arguments, bytes)                                              \
	static void *(*real_##name)parameters;                                                     \
	SLOW_HALF void *slow_##name(LIST parameters, const void *caller)                           \
	{                                                                                          \
		uint64_t interval = draw(bytes);                                                   \
		void *block = real_##name arguments;                                               \
                                                                                                   \
		tkp_heap_sample((uint64_t)block, bytes, interval, caller);                         \
		return block;                                                                      \
	}                                                                                          \
	static void *tkp_hook_##name parameters                                                    \
	{                                                                                          \
		if (tkp_heap_count_down(bytes))                                                    \
			return slow_##name(LIST arguments, __builtin_return_address(0));           \
		return real_##name arguments;                                                      \
	}

#define FREES(name, parameters, arguments)                                                         \
	static void(*real_##name) parameters;                                                      \
	SLOW_HALF void slow_##name parameters                                                      \
	{                                                                                          \
		tkp_heap_end_block(tkp_block_take((uint64_t)block));                               \
		real_##name arguments;                                                             \
	}                                                                                          \
	static void tkp_hook_##name parameters                                                     \
	{                                                                                          \
		if (may_be_sampled(block))                                                         \
			slow_##name arguments;                                                     \
		else                                                                               \
			real_##name arguments;                                                     \
	}

/* It counts as a free and an allocation. A null result means failure, unless the size was 0. */
#define RESIZES(name, parameters, arguments, bytes)                                                \
	static void *(*real_##name)parameters;                                                     \
	SLOW_HALF void *slow_##name(LIST parameters, bool is_due, const void *caller)              \
	{                                                                                          \
		uint64_t interval = is_due ? draw(bytes) : 0;                                      \
		uint64_t key = (uint64_t)block;                                                    \
		struct tkp_heap_block *sampled = tkp_block_take(key);                              \
		void *moved = real_##name arguments;                                               \
                                                                                                   \
		if (moved || (bytes) == 0)                                                         \
			tkp_heap_end_block(sampled);                                               \
		else                                                                               \
			tkp_heap_restore_block(sampled, key);                                      \
		tkp_heap_sample((uint64_t)moved, bytes, interval, caller);                         \
		return moved;                                                                      \
	}                                                                                          \
	static void *tkp_hook_##name parameters                                                    \
	{                                                                                          \
		bool is_due = tkp_heap_count_down(bytes);                                          \
                                                                                                   \
		if (is_due || may_be_sampled(block))                                               \
			return slow_##name(LIST arguments, is_due, __builtin_return_address(0));   \
		return real_##name arguments;                                                      \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

static size_t product(size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* The forms differ in how many more arguments they have, each of which fills one register. */
#define ALLOCATES_1(name) ALLOCATES(name, (size_t size), (size), size)
#define ALLOCATES_2(name) ALLOCATES(name, (size_t size, size_t a), (size, a), size)
#define ALLOCATES_3(name) ALLOCATES(name, (size_t size, size_t a, size_t b), (size, a, b), size)
#define ALLOCATES_ALIGNED(name) ALLOCATES(name, (size_t a, size_t size), (a, size), size)
#define FREES_1(name) FREES(name, (void *block), (block))
#define FREES_2(name) FREES(name, (void *block, size_t a), (block, a))
#define FREES_3(name) FREES(name, (void *block, size_t a, size_t b), (block, a, b))

/* clang-format off */
ALLOCATES_1(malloc)
ALLOCATES(calloc, (size_t count, size_t size), (count, size), product(count, size))
ALLOCATES_ALIGNED(aligned_alloc)
ALLOCATES_ALIGNED(memalign)
ALLOCATES_1(valloc)
ALLOCATES_1(pvalloc)
RESIZES(realloc, (void *block, size_t size), (block, size), size)
FREES_1(free)

RESIZES(reallocarray, (void *block, size_t count, size_t size), (block, count, size),
	product(count, size))
ALLOCATES(strdup, (const char *text), (text), strlen(text) + 1)
ALLOCATES(strndup, (const char *text, size_t limit), (text, limit), strnlen(text, limit) + 1)
FREES_2(free_sized)
FREES_3(free_aligned_sized)

ALLOCATES_2(mallocx)
RESIZES(rallocx, (void *block, size_t size, size_t flags), (block, size, flags), size)
FREES_2(dallocx)
FREES_3(sdallocx)

FREES_1(cfree)
FREES_2(mi_free_size)
FREES_2(mi_free_aligned)
FREES_3(mi_free_size_aligned)
RESIZES(mi_realloc_aligned, (void *block, size_t size, size_t a), (block, size, a), size)
FREES_2(tc_free_sized)

#define NEW_AND_DELETE(form) \
	ALLOCATES_1(new##form) \
	ALLOCATES_2(new_nothrow##form) \
	ALLOCATES_2(new_aligned##form) \
	ALLOCATES_3(new_aligned_nothrow##form) \
	FREES_1(delete##form) \
	FREES_2(delete_nothrow##form) \
	FREES_2(delete_sized##form) \
	FREES_2(delete_aligned##form) \
	FREES_3(delete_aligned_nothrow##form) \
	FREES_3(delete_sized_aligned##form)

NEW_AND_DELETE(_object)
NEW_AND_DELETE(_array)

static int (*real_posix_memalign)(void **block, size_t alignment, size_t size);
/* clang-format on */

static int tkp_hook_posix_memalign(void **block, size_t alignment, size_t size)
{
	uint64_t interval = tkp_heap_count_down(size) ? draw(size) : 0;
	int error = real_posix_memalign(block, alignment, size);

	if (interval && !error)
		tkp_heap_sample((uint64_t)*block, size, interval, __builtin_return_address(0));
	return error;
}

#define HOOK(symbol, name, is_derived)                                                             \
	{                                                                                          \
		symbol, (tkp_any_fn *)tkp_hook_##name, (tkp_any_fn **)&real_##name, is_derived     \
	}
#define BASIC(name) HOOK(#name, name, false)
#define DERIVED(name) HOOK(#name, name, true)
#define OPERATORS(form, new_symbol, delete_symbol)                                                 \
	HOOK(new_symbol, new##form, true),                                                         \
		HOOK(new_symbol "RKSt9nothrow_t", new_nothrow##form, true),                        \
		HOOK(new_symbol "St11align_val_t", new_aligned##form, true),                       \
		HOOK(new_symbol "St11align_val_tRKSt9nothrow_t", new_aligned_nothrow##form, true), \
		HOOK(delete_symbol, delete##form, true),                                           \
		HOOK(delete_symbol "RKSt9nothrow_t", delete_nothrow##form, true),                  \
		HOOK(delete_symbol "m", delete_sized##form, true),                                 \
		HOOK(delete_symbol "St11align_val_t", delete_aligned##form, true),                 \
		HOOK(delete_symbol "St11align_val_tRKSt9nothrow_t", delete_aligned_nothrow##form,  \
		     true),                                                                        \
		HOOK(delete_symbol "mSt11align_val_t", delete_sized_aligned##form, true)

static const struct tkp_hook hooks[] = {
	BASIC(malloc),
	BASIC(free),
	BASIC(calloc),
	BASIC(realloc),
	BASIC(aligned_alloc),
	BASIC(memalign),
	BASIC(posix_memalign),
	BASIC(valloc),
	BASIC(pvalloc),
	DERIVED(reallocarray),
	DERIVED(strdup),
	DERIVED(strndup),
	DERIVED(free_sized),
	DERIVED(free_aligned_sized),
	DERIVED(mallocx),
	DERIVED(rallocx),
	DERIVED(dallocx),
	DERIVED(sdallocx),
	DERIVED(cfree),
	DERIVED(mi_free_size),
	DERIVED(mi_free_aligned),
	DERIVED(mi_free_size_aligned),
	DERIVED(mi_realloc_aligned),
	DERIVED(tc_free_sized),
	OPERATORS(_object, "_Znwm", "_ZdlPv"),
	OPERATORS(_array, "_Znam", "_ZdaPv"),
};

_Static_assert(TKP_COUNT(hooks) <= TKP_HOOKS_MAX, "each hook has a bit");

static struct tkp_hook_set set = { .hooks = hooks, .count = TKP_COUNT(hooks) };

int tkp_heap_hooks_install(void)
{
	int error = tkp_interpose(&set);

	atomic_store_explicit(&are_all_installed, !error, memory_order_relaxed);
	return error;
}

void tkp_heap_hooks_remove(void)
{
	atomic_store_explicit(&are_all_installed, false, memory_order_relaxed);
	tkp_interpose_bypass(&set);
}
