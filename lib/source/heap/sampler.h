/* The part of heap sampling that runs on the host's threads. Each counts down a random number of
 * bytes, and the allocation that passes zero is sampled. Nothing here waits, allocates or changes
 * errno. */
#ifndef TKP_SOURCE_HEAP_SAMPLER_H
#define TKP_SOURCE_HEAP_SAMPLER_H

#include "capture/queue.h"
#include "source/heap/blocks.h"

/* What steers the threads. All accesses are relaxed, since a stale value costs only precision. */
struct tkp_heap_control {
	/* Stored under the session lock. */
	_Atomic uint64_t asked_interval; /* 0 while the heap is not sampled */
	atomic_bool prefers_explicit;
	_Atomic uint64_t seed; /* each thread adds to it, and starts from the sum */
	/* Raised only while there is no flusher, and before its queue opens. This one is
	 * sequentially consistent, as the queue is. */
	_Atomic uint32_t run;

	/* The flusher's to store. */
	_Atomic uint32_t doublings; /* of the interval, for the tables' sake and the budget's */
	_Atomic int64_t flush_level;

	/* By anyone. */
	_Atomic int64_t level; /* roughly the live bytes */
	_Atomic int64_t highest_level;
	atomic_bool has_grown;	      /* past `flush_level`; tkp_flusher_wakeup is then signalled */
	_Atomic int64_t queued_bytes; /* of our captures */
};

extern struct tkp_heap_control tkp_heap_control;

#define TKP_HEAP_GET(field) atomic_load_explicit(&tkp_heap_control.field, memory_order_relaxed)
#define TKP_HEAP_SET(field, value)                                                                 \
	atomic_store_explicit(&tkp_heap_control.field, value, memory_order_relaxed)
#define TKP_HEAP_ADD(field, amount)                                                                \
	atomic_fetch_add_explicit(&tkp_heap_control.field, amount, memory_order_relaxed)

/* The interval grows no further, so that no sum of estimates overflows. */
#define TKP_HEAP_INTERVAL_MAX (UINT64_C(1) << 40)

extern __thread uint64_t tkp_heap_countdown
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Before an allocation. If it returns true, call tkp_heap_draw() next. */
static inline bool tkp_heap_count_down(size_t size)
{
	return __builtin_expect(
		__builtin_sub_overflow(tkp_heap_countdown, size, &tkp_heap_countdown), 0);
}

/* Begins the next countdown. Returns the interval at which this allocation is sampled, or 0. */
uint64_t tkp_heap_draw(size_t size);
/* After the allocation. Does nothing if `key` or `interval` is 0. The stack is kept from the
 * function that `return_address` lies in. */
void tkp_heap_sample(uint64_t key, size_t size, uint64_t interval, const void *return_address);
/* Has the block count with this size, if it is the last that the thread sampled. */
void tkp_heap_note_usable_size(uint64_t key, size_t size);
/* For a block from tkp_block_take(), or NULL. It must be taken before its address can be reused. */
void tkp_heap_end_block(struct tkp_heap_block *block);
/* For a block that was taken, and is not freed after all. */
void tkp_heap_restore_block(struct tkp_heap_block *block, uint64_t key);

/* The interval that is in force, short of a burst. */
uint64_t tkp_heap_interval(void);
/* What the block adds to `level`. */
int64_t tkp_heap_level_of(const struct tkp_heap_block *block);
void tkp_heap_sampler_after_fork(void);

/* In source.c. The item's value is the record's `uses`, and below that its number. */
tkp_item_fn tkp_on_heap_capture;

#endif
