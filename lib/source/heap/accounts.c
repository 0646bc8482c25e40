#include "source/heap/accounts.h"

#include "source/heap/sampler.h"

/* The interval doubles above the first number of live blocks, and halves again below the second. */
#define BLOCKS_HIGH (TKP_BLOCKS_MAX / 2)
#define BLOCKS_LOW (TKP_BLOCKS_MAX / 8)

static const struct tkp_heap_values nothing;

static uint64_t next_random(struct tkp_heap_accounts *accounts)
{
	return tkp_mix(++accounts->random);
}

static void uncount(struct tkp_heap_accounts *accounts, struct tkp_heap_block *block)
{
	if (block->state == TKP_BLOCK_COUNTED)
		tkp_live_heap_replace(&accounts->heap, block->origin, &block->values, &nothing);
	if (block->state == TKP_BLOCK_COUNTED || block->state == TKP_BLOCK_LOCATED)
		tkp_live_heap_give_back_origin(&accounts->heap, block->origin);
	block->state = TKP_BLOCK_IGNORED;
}

/* If a thread has taken the block, its free releases the record. */
static void forget(struct tkp_heap_accounts *accounts, struct tkp_heap_block *block)
{
	uncount(accounts, block);
	if (!tkp_block_unlist(block))
		return;
	TKP_HEAP_ADD(level, -tkp_heap_level_of(block));
	tkp_block_release(block);
}

void tkp_heap_accounts_begin(struct tkp_heap_accounts *accounts)
{
	for (uint32_t number = 0; number < tkp_blocks_end(); number++) {
		struct tkp_heap_block *block = tkp_block_at(number);

		if (block->state == TKP_BLOCK_COUNTED && block->run < accounts->first_valid_run)
			forget(accounts, block);
	}
	if (accounts->heap.origin_count > 1)
		tkp_live_heap_compact(&accounts->heap, true);
}

static void record(struct tkp_heap_accounts *accounts, const struct tkp_heap_block *block,
		   enum tickprof_heap_kind kind, enum tkp_block_event event)
{
	tkp_live_heap_record(&accounts->heap,
			     (struct tkp_heap_change){ kind, block->origin, block->time_ns[event],
						       block->values, block->request });
}

static struct tkp_heap_values estimate(struct tkp_heap_accounts *accounts,
				       const struct tkp_heap_block *block)
{
	return tkp_heap_estimate(block->size, atomic_load(&block->usable_size),
				 block->thinned_interval, next_random(accounts));
}

static void count_allocation(struct tkp_heap_accounts *accounts, struct tkp_heap_block *block)
{
	if (block->run < accounts->first_valid_run) {
		forget(accounts, block);
		return;
	}
	if (block->state == TKP_BLOCK_IGNORED)
		return;
	if (block->state == TKP_BLOCK_UNSEEN) {
		block->thinned_interval = block->interval;
		block->origin = TKP_LOST_ORIGIN;
		block->request = 0;
	}
	block->state = TKP_BLOCK_COUNTED;
	block->values = estimate(accounts, block);
	record(accounts, block,
	       block->run < accounts->first_own_run ? TICKPROF_HEAP_LIVE : TICKPROF_HEAP_ALLOC,
	       TKP_BLOCK_ALLOCATED);
}

static void count_free(struct tkp_heap_accounts *accounts, struct tkp_heap_block *block)
{
	if (block->state == TKP_BLOCK_COUNTED) {
		record(accounts, block, TICKPROF_HEAP_FREE, TKP_BLOCK_FREED);
		tkp_live_heap_give_back_origin(&accounts->heap, block->origin);
	}
	tkp_block_release(block);
}

static bool awaits_capture(const struct tkp_heap_block *block)
{
	return block->state == TKP_BLOCK_UNSEEN && block->has_capture &&
	       block->run == atomic_load(&tkp_heap_control.run);
}

enum tkp_heap_progress tkp_heap_accounts_catch_up(struct tkp_heap_accounts *accounts, bool is_last)
{
	enum tkp_block_event event;
	struct tkp_heap_block *block;

	while ((block = tkp_blocks_next_event(&event)) && (is_last || !awaits_capture(block))) {
		if (!tkp_live_heap_reserve_change(&accounts->heap))
			return TKP_HEAP_WINDOW_IS_FULL;
		tkp_blocks_consume_event();
		(event == TKP_BLOCK_ALLOCATED ? count_allocation : count_free)(accounts, block);
	}
	return TKP_HEAP_IS_UP_TO_DATE;
}

static void thin_block(struct tkp_heap_accounts *accounts, struct tkp_heap_block *block,
		       uint64_t interval)
{
	struct tkp_heap_values before = block->values;

	if (!tkp_heap_survives_thinning(block->size, block->thinned_interval, interval,
					next_random(accounts))) {
		forget(accounts, block);
		return;
	}
	block->thinned_interval = interval;
	block->values = estimate(accounts, block);
	tkp_live_heap_replace(&accounts->heap, block->origin, &before, &block->values);
}

/* Leaves the blocks that twice the interval would have sampled. False at the longest interval. */
static bool thin(struct tkp_heap_accounts *accounts)
{
	uint64_t interval = TKP_HEAP_GET(asked_interval) << accounts->doublings << 1;

	if (interval == 0 || interval > TKP_HEAP_INTERVAL_MAX)
		return false;
	accounts->doublings++;
	for (uint32_t number = 0; number < tkp_blocks_end(); number++) {
		struct tkp_heap_block *block = tkp_block_at(number);

		if (block->state == TKP_BLOCK_COUNTED && block->thinned_interval < interval)
			thin_block(accounts, block, interval);
	}
	return true;
}

bool tkp_heap_accounts_are_crowded(const struct tkp_heap_accounts *accounts)
{
	return accounts->heap.live.samples > BLOCKS_HIGH ||
	       tkp_stack_table_crowded(&accounts->heap.tables);
}

void tkp_heap_accounts_make_room(struct tkp_heap_accounts *accounts)
{
	struct tkp_live_heap *heap = &accounts->heap;
	uint32_t doublings = accounts->doublings;

	while (heap->live.samples > BLOCKS_HIGH && thin(accounts))
		;
	if (tkp_stack_table_crowded(&heap->tables) || !tkp_stack_table_reserve(&heap->tables)) {
		while (!tkp_live_heap_compact(heap, false) && heap->live.samples > 0 &&
		       thin(accounts))
			;
	}
	if (doublings > 0 && accounts->doublings == doublings && heap->live.samples < BLOCKS_LOW)
		accounts->doublings--;
}
