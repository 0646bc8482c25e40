#include "os/buffer.h"

#include "os/sys.h"

bool tkp_reserve(struct tkp_buffer_map *buffer, size_t size)
{
	struct tkp_buffer_map grown = { .is_inherited = buffer->is_inherited };

	if (size <= buffer->size)
		return true;
	grown.size = tkp_round_up(tkp_max(size, buffer->size / 2 * 3), (size_t)getpagesize());
	grown.base = grown.is_inherited ? tkp_map(grown.size) : tkp_map_uninherited(grown.size);
	if (!grown.base)
		return false;
	if (buffer->base)
		memcpy(grown.base, buffer->base, buffer->size);
	tkp_release(buffer);
	*buffer = grown;
	return true;
}

void tkp_release(struct tkp_buffer_map *buffer)
{
	tkp_unmap(buffer->base, buffer->size);
	*buffer = (struct tkp_buffer_map){ 0 };
}

void *tkp_array_add(struct tkp_array *array, size_t item_size)
{
	if (!tkp_reserve(&array->memory, (array->count + 1) * item_size))
		return NULL;
	return memset((char *)array->memory.base + array->count++ * item_size, 0, item_size);
}
