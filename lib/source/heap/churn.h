/* Most blocks of a program that allocates fast are freed before the flusher gets to them. They say
 * nothing of the live heap, and far fewer would do for the allocated bytes. So those blocks alone
 * are thinned, which spares unwinding them. The flusher's. */
#ifndef TKP_SOURCE_HEAP_CHURN_H
#define TKP_SOURCE_HEAP_CHURN_H

#include "source/heap/blocks.h"

/* Zeroed, it has seen no sample. */
struct tkp_heap_churn {
	uint64_t since_ns;
	uint32_t samples;   /* since then */
	uint32_t doublings; /* of the interval, by the rate before then */
};

/* For each block whose capture has arrived. Returns whether it is kept, and if so may have
 * lengthened its `thinned_interval`. `random` is 64 fresh random bits. */
bool tkp_heap_churn_keeps(struct tkp_heap_churn *churn, struct tkp_heap_block *block,
			  uint64_t time_ns, uint64_t random);

#endif
