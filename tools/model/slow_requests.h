/* Sets each name's slow requests against its typical ones: the others, to about p90. Both groups
 * are whole buckets, so the histogram gives their number, latency and time in queues, and the
 * samples inside them give the rest. Every time here is in nanoseconds a request. */
#ifndef TOOL_MODEL_SLOW_REQUESTS_H
#define TOOL_MODEL_SLOW_REQUESTS_H

#include "model/request_filter.h"

enum request_group {
	GROUP_SLOW,
	GROUP_TYPICAL,
	REQUEST_GROUPS
};

enum activity {
	RUNNING,
	WAITING,
	ACTIVITIES
};

/* The time of both groups in one place. */
struct contrast {
	double ns[REQUEST_GROUPS];
	double margin_ns; /* of their difference; it holds 19 times in 20 */
};

/* A stack, with those of its callees that are not causes themselves. */
struct cause {
	uint32_t stack; /* in `stacks` */
	struct contrast time;
};

struct causes {
	struct cause *items; /* the largest difference first */
	size_t count;
	size_t capacity;
};

struct name_contrast {
	uint32_t name;
	uint64_t slow_from_ns;
	uint64_t typical_below_ns;
	uint64_t counts[REQUEST_GROUPS];
	uint64_t samples[REQUEST_GROUPS];
	struct contrast latency;
	struct contrast queued;
	struct contrast activities[ACTIVITIES];
	struct causes causes[ACTIVITIES];
	struct tree stacks; /* its keys are the names of functions */
};

/* Zeroed memory is an empty one. */
struct slow_requests {
	ARRAY(struct name_contrast) names; /* with slow requests; the most time lost first */
};

static inline double difference_ns(const struct contrast *contrast)
{
	return contrast->ns[GROUP_SLOW] - contrast->ns[GROUP_TYPICAL];
}

/* Scans the profile, whose query must have no --slower-than. It fails if there are no requests, or
 * a filter is set that their histograms cannot honour. */
bool find_slow_requests(struct slow_requests *slow, struct profile *profile,
			struct slowness slowness, struct error *error);
void slow_requests_free(struct slow_requests *slow);

#endif
