/* Growing arrays and hash maps. Running out of memory ends the command. */
#ifndef COMMON_CONTAINERS_H
#define COMMON_CONTAINERS_H

#include <stdarg.h>
#include <stdlib.h>

#include "util/util.h"

void *allocate(size_t count, size_t size); /* zeroed */
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *format_text_from(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));
/* Adds to allocated text, after the joint; NULL is no text yet, and takes no joint. */
void extend_text(char **text, const char *joint, const char *more);

/* Zeroed memory is an empty array. */
#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

void *array_enlarge(void *items, size_t *capacity, size_t wanted, size_t size)
	__attribute__((returns_nonnull));

/* Items that have never been used are zero. */
#define ARRAY_RESERVE(array, wanted)                                                               \
	((void)((wanted) > (array)->capacity &&                                                    \
		((array)->items = array_enlarge((array)->items, &(array)->capacity, wanted,        \
						sizeof(__typeof__(*(array)->items))))))
#define ARRAY_PUSH(array)                                                                          \
	(*(ARRAY_RESERVE(array, (array)->count + 1), &(array)->items[(array)->count++]))
/* The item at `index`; the array grows to reach it. */
#define ARRAY_AT(array, index)                                                                     \
	(*(ARRAY_RESERVE(array, (size_t)(index) + 1),                                              \
	   (array)->count = tkp_max((array)->count, (size_t)(index) + 1), &(array)->items[index]))
#define ARRAY_SORT(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count,                                    \
				sizeof(__typeof__(*(array)->items)), compare)                      \
			: (void)0)

/* An array of strings that it does not own. */
struct words {
	const char **items;
	size_t count;
	size_t capacity;
};

struct map_slot {
	uint64_t key;
	uint32_t value;
	bool used;
};

/* Zeroed memory is an empty map. */
struct map {
	struct map_slot *slots;
	size_t count;
	size_t capacity;
};

/* The key's value, zero if it is new; the pointer holds until the next call. */
uint32_t *map_at(struct map *map, uint64_t key);
/* The same, without adding the key. */
uint32_t map_get(const struct map *map, uint64_t key);
void map_free(struct map *map);

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline int compare_descending(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

#endif
