/* Most blocks of a program that allocates fast are freed before the flusher gets to them. They say
 * nothing of the live heap, and far fewer would do for the allocated bytes. So those blocks alone
 * are thinned, which spares unwinding them. If even taking their samples is a burden, the interval
 * grows. The flusher's. */
#ifndef TKP_SOURCE_HEAP_CHURN_H
#define TKP_SOURCE_HEAP_CHURN_H

#include "source/heap/blocks.h"

/* Zeroed, it has seen no sample. */
struct tkp_heap_churn {
	uint64_t since_ns;
	uint32_t samples;   /* since then */
	uint32_t doublings; /* of the interval, by the rate before then */
};

struct tkp_heap_churn_load {
	uint64_t since_ns;
	uint64_t since_cpu_ns;
	uint64_t samples; /* of freed blocks since then, as if at the asked interval */
	uint32_t doublings;
};

/* For each block whose capture has arrived. */
void tkp_heap_churn_add_load(struct tkp_heap_churn_load *load, const struct tkp_heap_block *block,
			     uint64_t asked_interval);
/* Sets `doublings` of the interval. `cpu_ns` is the process's clock. */
void tkp_heap_churn_judge_load(struct tkp_heap_churn_load *load, uint64_t now_ns, uint64_t cpu_ns);

/* For each block whose capture has arrived. Returns whether it is kept, and if so may have
 * lengthened its `thinned_interval`. `random` is 64 fresh random bits. */
bool tkp_heap_churn_keeps(struct tkp_heap_churn *churn, struct tkp_heap_block *block,
			  uint64_t time_ns, uint64_t random);

#endif
