/* Divides time into columns of equal width. The first and the last take all that lies beyond. */
#ifndef TOOL_MODEL_COLUMNS_H
#define TOOL_MODEL_COLUMNS_H

#include "util/util.h"

struct columns {
	uint64_t start_ns;
	uint64_t width_ns;
	uint32_t count; /* 0 until they are laid out, which counts as one */
};

static inline uint32_t column_at(const struct columns *columns, uint64_t time_ns)
{
	if (columns->count <= 1)
		return 0;
	return (uint32_t)tkp_min(tkp_sat_sub(time_ns, columns->start_ns) / columns->width_ns,
				 columns->count - 1);
}

static inline uint64_t column_start(const struct columns *columns, uint32_t column)
{
	return columns->start_ns + column * columns->width_ns;
}

#endif
