/* The flusher's side of heap sampling: turns the blocks' captures and events into the live heap,
 * and thins the blocks when the tables fill. Its state outlasts a run and passes to a forked child,
 * so every call must be inside the fork guard. */
#ifndef TKP_SOURCE_HEAP_ACCOUNTS_H
#define TKP_SOURCE_HEAP_ACCOUNTS_H

#include "aggregate/live_heap.h"
#include "source/heap/blocks.h"

struct tkp_heap_accounts {
	struct tkp_live_heap heap;
	/* Blocks of runs before the first were freed unseen while sampling was off. Those before
	 * the second are the parent's. Stored under the session lock, while there is no flusher. */
	uint32_t first_valid_run;
	uint32_t first_own_run;
	uint32_t doublings; /* of the interval, to fit the tables */
	uint64_t random;
};

/* For the first window of a run. */
void tkp_heap_accounts_begin(struct tkp_heap_accounts *accounts);

enum tkp_heap_progress {
	TKP_HEAP_IS_UP_TO_DATE, /* or the next event waits for its capture */
	TKP_HEAP_WINDOW_IS_FULL,
};

/* Records the blocks' events in order. With `is_last`, no more captures will come. */
enum tkp_heap_progress tkp_heap_accounts_catch_up(struct tkp_heap_accounts *accounts, bool is_last);
bool tkp_heap_accounts_are_crowded(const struct tkp_heap_accounts *accounts);
/* Between two windows. */
void tkp_heap_accounts_make_room(struct tkp_heap_accounts *accounts);

#endif
