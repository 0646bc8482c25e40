/* What libtickprof-heap tells the collector. The two libraries are installed together. */
#ifndef TKP_HEAP_COUNTS_H
#define TKP_HEAP_COUNTS_H

#include <stdint.h>

/* One thread's, and touched by no other. */
struct tkp_heap_counts {
	int64_t users; /* nothing is counted while this is 0 */
	int64_t allocations;
	int64_t allocated; /* bytes asked for */
	int64_t in_use;	   /* usable bytes got, less those given back */
	int64_t peak;	   /* of in_use; the collector resets it for each span */
};

__attribute__((visibility("default"))) struct tkp_heap_counts *tickprof_abi_heap(void);

#endif
