/* A running median in fixed memory: a histogram with 64 buckets to each power of two, whose
 * middles lie within 0.8% of any value in them. */
#ifndef TKP_SESSION_MEDIAN_H
#define TKP_SESSION_MEDIAN_H

#include <stdint.h>

#define TKP_MEDIAN_BUCKETS (59 * 64)
#define TKP_MEDIAN_MIN_VALUES 32

/* Zeroed memory is an empty one. */
struct tkp_median {
	uint64_t count;
	uint64_t below; /* values in the buckets before `middle` */
	uint32_t middle;
	uint64_t buckets[TKP_MEDIAN_BUCKETS];
};

void tkp_median_add(struct tkp_median *median, uint64_t value);
/* 0 until there are TKP_MEDIAN_MIN_VALUES values. */
uint64_t tkp_median_get(const struct tkp_median *median);

#endif
