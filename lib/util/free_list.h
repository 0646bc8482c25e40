/* A stack of records' numbers that any thread may push to and pop from, without a lock. Each record
 * has a link, which must stay readable for good. All of it is sequentially consistent. */
#ifndef TKP_UTIL_FREE_LIST_H
#define TKP_UTIL_FREE_LIST_H

#include <stdatomic.h>

#include "util/util.h"

#define TKP_NO_RECORD UINT32_MAX

/* Zeroed, it is empty. */
struct tkp_free_list {
	/* The first number plus one. The high half counts the pushes, so that a stale pop fails. */
	_Atomic uint64_t top;
	_Atomic uint32_t end; /* no number from this one on has been given out */
};

typedef _Atomic uint32_t *tkp_link_fn(uint32_t number);

static inline void tkp_free_list_push(struct tkp_free_list *list, uint32_t number,
				      tkp_link_fn *link_of)
{
	uint64_t top = atomic_load(&list->top);

	/* Relaxed: the exchange publishes it. */
	do
		atomic_store_explicit(link_of(number), (uint32_t)top, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&list->top, &top,
					     ((top >> 32) + 1) << 32 | (number + 1)));
}

/* One that was pushed, or else a new one below `limit`, or else TKP_NO_RECORD. */
static inline uint32_t tkp_free_list_take(struct tkp_free_list *list, uint32_t limit,
					  tkp_link_fn *link_of)
{
	uint64_t top = atomic_load(&list->top);
	uint32_t end;

	while ((uint32_t)top) {
		uint32_t number = (uint32_t)top - 1;

		if (atomic_compare_exchange_weak(&list->top, &top,
						 top >> 32 << 32 | atomic_load(link_of(number))))
			return number;
	}
	for (end = atomic_load(&list->end); end < limit;) {
		if (atomic_compare_exchange_weak(&list->end, &end, end + 1))
			return end;
	}
	return TKP_NO_RECORD;
}

#endif
