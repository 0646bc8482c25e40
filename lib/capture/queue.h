/* Carries items from signal handlers, the host's threads and the timer to the flusher. Producers
 * reserve space by compare-and-swap and never wait. It is a ring of segments, each mapped only
 * while it is needed. */
#ifndef TKP_CAPTURE_QUEUE_H
#define TKP_CAPTURE_QUEUE_H

#include <stdatomic.h>
#include <sys/types.h>

#include "util/util.h"

#define TKP_QUEUE_SIZE (8 * TKP_MIB)

struct tkp_item;
struct tkp_pipeline;

/* What the flusher does with an item. The estimator has room for a few samples by then. */
typedef void tkp_item_fn(struct tkp_pipeline *pipeline, const struct tkp_item *item);

struct tkp_item {
	_Atomic uint64_t seal; /* a function of the item's position, once it is complete */
	uint64_t position;
	uint32_t size;
	pid_t tid;
	tkp_item_fn *deliver; /* NULL in padding */
	uint64_t time_ns;
	uint64_t value;
};

static inline void *tkp_item_body(const struct tkp_item *item)
{
	return (void *)(item + 1);
}

/* Before and after a run. */
int tkp_queue_open(void);
void tkp_queue_close(void);
void tkp_queue_after_fork(void);

/* NULL if there is no room. Every item reserved must be committed. Async-signal-safe. */
struct tkp_item *tkp_queue_reserve(tkp_item_fn *deliver, pid_t tid, uint64_t time_ns,
				   size_t body_size);
void tkp_queue_commit(struct tkp_item *item);
/* An item without a body. False if there is no room. */
bool tkp_queue_post(tkp_item_fn *deliver, pid_t tid, uint64_t time_ns, uint64_t value);
uint64_t tkp_queue_head(void);
bool tkp_queue_wants_draining(void);
/* What can wait should, so that what cannot finds room. */
bool tkp_queue_is_half_full(void);
/* Whether any item is large enough to hold a stack, or is still being written. Only while the
 * flusher takes none. */
bool tkp_queue_may_hold_stacks(void);

/* The flusher's side. */
uint64_t tkp_queue_tail(void);
/* NULL if the item at `position` is not complete yet. */
const struct tkp_item *tkp_queue_item(uint64_t position);
void tkp_queue_consume(uint64_t position);

#endif
