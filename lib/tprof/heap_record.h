/* Lays a window of the heap out as entries: its beginning, what was live then, and its changes. */
#ifndef TKP_TPROF_HEAP_RECORD_H
#define TKP_TPROF_HEAP_RECORD_H

#include "aggregate/live_heap.h"
#include "tprof/encoder.h"

/* The position after the last entry; 0 for NULL. */
uint32_t tkp_heap_record_end(const struct tkp_live_heap *heap);
/* Adds entries from the position on until the chunk is full, and returns the next position. No
 * sample may follow in that chunk. Allocations before `resent_until` have been counted once
 * already. */
uint32_t tkp_heap_record_add(struct tkp_encoder *encoder, const struct tkp_estimator *estimator,
			     struct tkp_live_heap *heap, uint32_t position, uint32_t resent_until);

#endif
