/* The way from a capture in the queue to a stack, for any source that takes native stacks.
 *
 * A capture can be unwound only once the modules that were loaded at its time are known. So after
 * each round the timer queues the changes to the modules, and then publishes the queue's head as a
 * watermark. The flusher first reads the module changes below it, and then the other items. */
#ifndef TKP_CAPTURE_CAPTURES_H
#define TKP_CAPTURE_CAPTURES_H

#include "aggregate/stack_table.h"
#include "capture/capture.h"
#include "capture/module_list.h"
#include "unwind/unwinder.h"

struct tkp_captures {
	/* Fixed. */
	uint32_t max_depth;

	/* Stored by the timer, in this order; sequentially consistent. */
	_Atomic uint64_t lists_end; /* past the latest list of modules */
	_Atomic uint64_t watermark;
	_Atomic uint64_t watermark_ns; /* when the round before it began */

	/* The timer's. */
	struct tkp_module_watch module_watch;
	uint64_t drain_ns;
	uint64_t quick_until_ns;

	/* The flusher's. */
	uint64_t scanned; /* for lists of modules */
	bool is_last;
	uint64_t read; /* the items before this position may be delivered */
	uint64_t read_ns;
	struct tkp_unwinder unwinder;
};

/* For a zeroed struct; opens the queue. False without memory. */
bool tkp_captures_open(struct tkp_captures *captures, const struct tkp_target *target,
		       uint32_t max_depth);

/* For a thread of the host that has posted a capture: wakes the timer if that rests, or if the
 * queue fills fast. Async-signal-safe. */
void tkp_captures_ask_for_round(uint64_t now_ns);

/* For the timer, after a round that began at `now_ns`. */
void tkp_captures_publish(struct tkp_captures *captures, uint64_t now_ns);
/* The flusher's, at the end: a timer that is behind must not cost the last items. */
void tkp_captures_publish_last(struct tkp_captures *captures);

/* For the flusher. The second calls the next item's function, and is false if there is none. */
void tkp_captures_read_modules(struct tkp_captures *captures);
bool tkp_captures_deliver_next(struct tkp_captures *captures, struct tkp_pipeline *pipeline);
/* For that function: unwinds the item's capture, and merges its explicit frames in. */
struct tkp_location tkp_captures_locate(struct tkp_captures *captures,
					struct tkp_stack_table *table, const struct tkp_item *item);
/* The same in two steps, for a capture from tkp_capture_here(). The first leaves the frames in the
 * unwinder, from the one that `return_address` lies in. The second leaves out `skipped` more. */
void tkp_captures_unwind_caller(struct tkp_captures *captures, const struct tkp_item *item,
				uint64_t return_address);
struct tkp_location tkp_captures_merge(struct tkp_captures *captures, struct tkp_stack_table *table,
				       const struct tkp_item *item, size_t skipped);

#endif
