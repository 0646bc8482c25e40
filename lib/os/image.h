/* Bytes that can be read at an offset without a fault: a file, or a process's memory. */
#ifndef TKP_OS_IMAGE_H
#define TKP_OS_IMAGE_H

#include "util/util.h"

#define TKP_PAGE_MIN ((size_t)4096)

struct tkp_image {
	/* Returns how many bytes it got. */
	size_t (*read)(const struct tkp_image *image, uint64_t offset, void *to, size_t size);
	int fd;
};

static inline size_t tkp_image_read(const struct tkp_image *image, void *to, uint64_t offset,
				    size_t size)
{
	return image->read(image, offset, to, size);
}

/* Whether it got the whole object. */
#define TKP_IMAGE_READ(image, offset, object)                                                      \
	(tkp_image_read(image, object, offset, sizeof *(object)) == sizeof *(object))

#endif
