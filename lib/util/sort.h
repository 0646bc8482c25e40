/* Heapsort: qsort may call malloc. */
#ifndef TKP_UTIL_SORT_H
#define TKP_UTIL_SORT_H

#include "util/util.h"

#define TKP_SORT_ITEM_MAX 80

typedef bool tkp_before_fn(const void *a, const void *b);

static inline __attribute__((always_inline)) void
tkp_sift(char *items, size_t count, size_t size, tkp_before_fn *before, size_t hole, void *item)
{
	for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
		if (child + 1 < count && before(items + child * size, items + (child + 1) * size))
			child++;
		if (!before(item, items + child * size))
			break;
		memcpy(items + hole * size, items + child * size, size);
	}
	memcpy(items + hole * size, item, size);
}

static inline __attribute__((always_inline)) void tkp_sort(void *array, size_t count, size_t size,
							   tkp_before_fn *before)
{
	_Alignas(uint64_t) char item[TKP_SORT_ITEM_MAX];
	char *items = array;

	for (size_t at = count / 2; at-- > 0;) {
		memcpy(item, items + at * size, size);
		tkp_sift(items, count, size, before, at, item);
	}
	while (count-- > 1) {
		memcpy(item, items + count * size, size);
		memcpy(items + count * size, items, size);
		tkp_sift(items, count, size, before, 0, item);
	}
}

#endif
