/* A copy of part of a thread's stack. */
#ifndef TKP_UNWIND_STACK_COPY_H
#define TKP_UNWIND_STACK_COPY_H

#include "util/util.h"

struct tkp_stack_copy {
	const void *bytes;
	uint64_t start; /* the address that they were copied from */
	size_t size;
};

/* Reads a number of up to 8 bytes. False unless all of them are in the copy. */
static inline bool tkp_stack_load(const struct tkp_stack_copy *stack, uint64_t address, size_t size,
				  uint64_t *value)
{
	uint64_t offset = address - stack->start;
	uint64_t loaded = 0;

	if (offset >= stack->size || stack->size - offset < size)
		return false;
	memcpy(&loaded, (const char *)stack->bytes + offset, size);
	*value = loaded;
	return true;
}

#endif
