/* The buckets of a latency histogram. Each power of two is divided into 32, so the middle of a
 * bucket is within 1.6% of anything in it. The format depends on this. */
#ifndef TKP_UTIL_LATENCY_H
#define TKP_UTIL_LATENCY_H

#include "util/util.h"

#define TKP_LATENCY_BITS 5
#define TKP_LATENCY_STEPS (1U << TKP_LATENCY_BITS)
/* The last bucket ends at 2^52 ns, which is 52 days, and takes anything longer too. */
#define TKP_LATENCY_BUCKETS (48 * TKP_LATENCY_STEPS)

static inline uint32_t tkp_latency_bucket(uint64_t ns)
{
	unsigned shift = 63 - TKP_LATENCY_BITS - (unsigned)__builtin_clzll(ns | TKP_LATENCY_STEPS);

	return (uint32_t)tkp_min((uint64_t)shift * TKP_LATENCY_STEPS + (ns >> shift),
				 TKP_LATENCY_BUCKETS - 1);
}

/* The least latency in the bucket. */
static inline uint64_t tkp_latency_of_bucket(uint32_t bucket)
{
	uint32_t shift = (uint32_t)tkp_sat_sub(bucket / TKP_LATENCY_STEPS, 1);

	return (uint64_t)(bucket - shift * TKP_LATENCY_STEPS) << shift;
}

#endif
