/* Carries raw captures from signal handlers and the timer to the flusher, which unwinds them.
 * Producers reserve space by compare-and-swap and never wait. It is a ring of segments, each
 * mapped only while it is needed. */
#ifndef TKP_CAPTURE_QUEUE_H
#define TKP_CAPTURE_QUEUE_H

#include <stdatomic.h>

#include "thread/shadow_stack.h"
#include "unwind/registers.h"

#define TKP_QUEUE_SIZE (8 * TKP_MIB)
/* The most that a perf sample can hold, rounded down to let eight fit in a ring. */
#define TKP_STACK_COPY_MAX (63 * TKP_KIB)

enum tkp_item_kind {
	TKP_ITEM_PADDING,
	TKP_ITEM_CPU,	   /* struct tkp_capture */
	TKP_ITEM_BLOCKED,  /* struct tkp_capture: the thread is here until its next item */
	TKP_ITEM_HIDDEN,   /* the same, but Linux would not show the stack */
	TKP_ITEM_DROPPED,  /* the same, but the queue had no room for it */
	TKP_ITEM_RUNNING,  /* or waiting for a CPU */
	TKP_ITEM_CPU_LOST, /* `value` samples found no room */
	TKP_ITEM_ARMED, /* it has a new source of samples; `value` is its CPU clock if it had none
			 */
	TKP_ITEM_ARMED_USER, /* the same, and they leave out its time in the kernel */
	TKP_ITEM_NAMED,	     /* the name follows */
	TKP_ITEM_ENDED,	     /* `value` is the last reading of its CPU clock */
	TKP_ITEM_MODULE_LIST /* struct tkp_module_list */
};

struct tkp_item {
	_Atomic uint64_t seal; /* a function of the item's position, once it is complete */
	uint64_t position;
	uint32_t size;
	enum tkp_item_kind kind;
	pid_t tid;
	uint64_t time_ns;
	uint64_t value;
};

/* Followed by the explicit frames, the labels, and the stack from the stack pointer up. */
struct tkp_capture {
	struct tkp_registers registers;
	uint32_t depth;
	uint32_t label_bytes;
	uint32_t stack_bytes;
	bool in_kernel;
	uint64_t frames[];
};

static inline char *tkp_capture_labels(const struct tkp_capture *capture)
{
	return (char *)(capture->frames + capture->depth);
}

static inline char *tkp_capture_stack(const struct tkp_capture *capture)
{
	return tkp_capture_labels(capture) + tkp_round_up(capture->label_bytes, sizeof(uint64_t));
}

static inline void *tkp_item_body(const struct tkp_item *item)
{
	return (void *)(item + 1);
}

/* Before and after a run. */
int tkp_queue_open(void);
void tkp_queue_close(void);
void tkp_queue_after_fork(void);

/* NULL if there is no room. Every item reserved must be committed. */
struct tkp_item *tkp_queue_reserve(enum tkp_item_kind kind, pid_t tid, uint64_t time_ns,
				   size_t body_size);
/* The same for a capture. It fills in the explicit part from `shadow`, which may be NULL and whose
 * owner must be the caller or standing still. */
struct tkp_item *tkp_queue_reserve_capture(enum tkp_item_kind kind, pid_t tid, uint64_t time_ns,
					   struct tkp_shadow_stack *shadow, size_t stack_bytes);
void tkp_queue_commit(struct tkp_item *item);
/* An item without a body. False if there is no room. */
bool tkp_queue_post(enum tkp_item_kind kind, pid_t tid, uint64_t time_ns, uint64_t value);

uint64_t tkp_queue_head(void);
bool tkp_queue_wants_draining(void);

/* The flusher's side. NULL if the item at `position` is not complete yet. */
uint64_t tkp_queue_tail(void);
const struct tkp_item *tkp_queue_item(uint64_t position);
void tkp_queue_consume(uint64_t position);

#endif
