/* The input as an image. */
#ifndef TESTS_FUZZ_BUFFER_H
#define TESTS_FUZZ_BUFFER_H

#include "os/image.h"
#include "util/util.h"

struct buffer {
	struct tkp_image image;
	const uint8_t *data;
	size_t size;
};

static inline size_t read_buffer(const struct tkp_image *image, uint64_t offset, void *to,
				 size_t size)
{
	const struct buffer *buffer = (const struct buffer *)image;

	size = tkp_min(size, tkp_sat_sub(buffer->size, offset));
	if (size > 0)
		memcpy(to, buffer->data + offset, size);
	return size;
}

#endif
