/* A histogram of requests' latencies, in the format's buckets. */
#ifndef TOOL_MODEL_LATENCIES_H
#define TOOL_MODEL_LATENCIES_H

#include "common/containers.h"

struct latency_bucket {
	uint64_t low_ns;
	uint64_t high_ns; /* past its end */
	uint64_t count;
	uint64_t queued_ns;
};

/* Zeroed memory is an empty one. */
struct latencies {
	ARRAY(struct latency_bucket) buckets; /* in rising order */
	uint64_t count;
	uint64_t max_ns;
};

struct latency_sum {
	uint64_t count;
	double ns;
	double queued_ns;
};

void latencies_add(struct latencies *latencies, struct latency_bucket bucket);

/* Ranks are in millionths: 990000 is p99. The percentile is by nearest rank, within 1.6%, and 0 for
 * an empty histogram. */
uint64_t latency_percentile(const struct latencies *latencies, uint32_t rank_ppm);
/* The least latency that counts as slower than that percentile. It is an edge of the percentile's
 * bucket, so that the histogram gives the exact number of such requests, which is never 0. For an
 * empty histogram it is UINT64_MAX. */
uint64_t latency_cutoff(const struct latencies *latencies, uint32_t rank_ppm);
/* Of the buckets that start from `low_ns` to below `high_ns`. */
struct latency_sum latencies_between(const struct latencies *latencies, uint64_t low_ns,
				     uint64_t high_ns);

#endif
