/* Tells lasting growth of a level from a cache that has filled, a sawtooth and noise.
 *
 * The floor at an instant is the lowest level from then on, so it counts only memory that was never
 * given back. A level grows if its floor rose in several steps, by clearly more than the level ever
 * fell, and the steps did not die down. */
#ifndef TOOL_MODEL_GROWTH_H
#define TOOL_MODEL_GROWTH_H

#include "common/containers.h"
#include "model/weight.h"
#include "model/when.h"

struct level {
	uint64_t time_ns;
	uint64_t bytes;
	uint64_t samples;
	double variance;
};

/* Zeroed memory is an empty one. Its length is bounded: older levels are thinned out. */
struct levels {
	struct level *items;
	size_t count;
	size_t capacity;
};

enum growth_shape {
	GROWTH_NONE,
	GROWTH_STOPPED, /* it grew, and then stayed flat */
	GROWTH_STEADY,
	GROWTH_RECENT, /* it began late, or became much faster then */
	GROWTH_FREED,  /* steady, and freed in the last moments, as a program may do at exit */
};

struct growth {
	enum growth_shape shape;
	struct span span;
	uint64_t bytes;
	uint64_t margin; /* holds 19 times in 20 */
	uint64_t samples;
};

/* Times must not go back. The first level is that at the start. */
void levels_add(struct levels *levels, uint64_t time_ns, const struct weight *live);
/* There must be a level. The last one lasts until `end_ns`. */
struct growth find_growth(const struct levels *levels, uint64_t end_ns);

#endif
