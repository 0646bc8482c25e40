/* The sampled blocks, which the host's threads and the flusher share without a lock. A thread
 * claims a record, posts its allocation and lists it under its address. Whoever takes it off the
 * list owns it: a thread then posts the free, and the flusher releases the record.
 *
 * Every step leaves it whole, so a fork may come at any moment. The atomics are sequentially
 * consistent unless they say otherwise. All of it is async-signal-safe. */
#ifndef TKP_SOURCE_HEAP_BLOCKS_H
#define TKP_SOURCE_HEAP_BLOCKS_H

#include <stdatomic.h>
#include <sys/types.h>

#include "aggregate/heap_estimate.h"

#define TKP_BLOCKS_MAX 16384
#define TKP_BLOCK_HASH_BITS 16

enum tkp_block_event {
	TKP_BLOCK_ALLOCATED,
	TKP_BLOCK_FREED,
	TKP_BLOCK_EVENTS
};

enum tkp_block_state {
	TKP_BLOCK_UNSEEN,
	TKP_BLOCK_LOCATED, /* it has its origin */
	TKP_BLOCK_COUNTED, /* and its values are in the live heap */
	TKP_BLOCK_IGNORED, /* it has neither, and never will */
};

struct tkp_heap_block {
	/* Its address while it is listed, or else 0. */
	_Atomic uint64_t key;
	uint32_t slot; /* stored before `key` */
	_Atomic uint32_t next_unused;
	uint32_t next_event[TKP_BLOCK_EVENTS]; /* the poster's, and then the flusher's */
	uint64_t time_ns[TKP_BLOCK_EVENTS];    /* stored before the event is posted */

	/* Stored by the thread that claims it, before it posts or commits anything. */
	uint64_t size;
	_Atomic uint64_t usable_size; /* may be raised later; it counts if it is in time */
	uint64_t interval;
	uint64_t return_address;
	pid_t tid;
	uint32_t run;
	bool has_capture; /* in the queue of that run; stored before the allocation is posted */

	/* The flusher's. */
	uint32_t uses; /* of the record; read also by the thread that claims it */
	enum tkp_block_state state;
	uint32_t origin;
	uint64_t request;
	uint64_t thinned_interval;
	struct tkp_heap_values values;
};

/* How many listed blocks have each hash. It spares almost every free() the search. */
extern _Atomic uint8_t tkp_block_filter[1 << TKP_BLOCK_HASH_BITS]
	__attribute__((visibility("hidden")));

static inline size_t tkp_block_hash(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TKP_BLOCK_HASH_BITS);
}

/* Relaxed: the host has ordered a block's free after its allocation. */
static inline bool tkp_block_may_be_listed(uint64_t key)
{
	return atomic_load_explicit(&tkp_block_filter[tkp_block_hash(key)], memory_order_relaxed);
}

/* Under the session lock. The memory stays for good, since a thread may be using it at any time.
 * False without memory. */
bool tkp_blocks_open(void);
uint32_t tkp_blocks_in_use(void);
/* No record from this number on has ever been used. */
uint32_t tkp_blocks_end(void);
struct tkp_heap_block *tkp_block_at(uint32_t number);
uint32_t tkp_block_number(const struct tkp_heap_block *block);

/* NULL if all are in use. */
struct tkp_heap_block *tkp_block_claim(void);
/* False if there is no room. */
bool tkp_block_list(struct tkp_heap_block *block, uint64_t key);
/* Takes the block with this key off the list, if there is one. */
struct tkp_heap_block *tkp_block_take(uint64_t key);
void tkp_block_post(struct tkp_heap_block *block, enum tkp_block_event event, uint64_t time_ns);

/* ---- The flusher's ---- */

/* The oldest event that has not been consumed, or NULL. */
struct tkp_heap_block *tkp_blocks_next_event(enum tkp_block_event *event);
void tkp_blocks_consume_event(void);
/* False if a thread has taken it, or has yet to list it. */
bool tkp_block_unlist(struct tkp_heap_block *block);
void tkp_block_release(struct tkp_heap_block *block);

#endif
