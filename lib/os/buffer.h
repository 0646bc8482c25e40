/* Memory that grows with use, for one of our threads. A host may lock all of its address space or
 * limit it, so nothing is mapped ahead of need. Unless it is marked as inherited, a forked child
 * does not get the mapping, and must not touch or release the buffer. */
#ifndef TKP_OS_BUFFER_H
#define TKP_OS_BUFFER_H

#include "util/util.h"

/* A zeroed struct is an empty buffer. */
struct tkp_buffer_map {
	void *base;
	size_t size;
	bool is_inherited; /* its owner must then keep forks out while it changes the buffer */
};

/* Makes it at least `size` bytes long. The contents may move, and new bytes are zero. False, with
 * nothing changed, if there is no memory. */
bool tkp_reserve(struct tkp_buffer_map *buffer, size_t size);
void tkp_release(struct tkp_buffer_map *buffer);

/* Items of one size in such a buffer. Zeroed, it is empty. */
struct tkp_array {
	struct tkp_buffer_map memory;
	uint32_t count;
};

/* A zeroed item at the end, or NULL without memory. The others may move. */
void *tkp_array_add(struct tkp_array *array, size_t item_size);

#define TKP_ARRAY_AT(array, type, index) ((type *)(array)->memory.base + (index))

#endif
