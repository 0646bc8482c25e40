#include "source/heap/sampler.h"

#include "capture/capture.h"
#include "runtime/cost.h"
#include "runtime/counters.h"
#include "runtime/workers.h"

/* While sampling is off, a thread looks again after so many bytes. */
#define IDLE_COUNTDOWN (64 * TKP_KIB)
/* A countdown is cut to so many asked intervals, so that one drawn in a burst does not outlast it.
 * The distribution has no memory, so drawing again there changes no chance. */
#define COUNTDOWN_INTERVALS 4
#define COUNTDOWN_MAX_LEAST TKP_MIB

/* When a burst outruns the flusher, the interval doubles at each step past a threshold. */
#define CROWDED_BLOCKS (TKP_BLOCKS_MAX / 4 * 3)
#define BLOCKS_A_DOUBLING 128
#define CROWDED_QUEUE (TKP_QUEUE_SIZE / 4)
#define QUEUE_A_DOUBLING (TKP_QUEUE_SIZE / 32)

/* The timer may be resting. Captures wait this long for it, or less when there are many. */
#define ROUND_GAP_NS (100 * TKP_MS)
#define HURRIED_ROUND_GAP_NS TKP_MS
#define HURRIED_QUEUE (CROWDED_QUEUE / 4)

struct tkp_heap_control tkp_heap_control;
__thread uint64_t tkp_heap_countdown __attribute__((tls_model("initial-exec")));

static __thread struct {
	uint64_t interval; /* that the countdown was drawn with; 0 if it was not */
	uint64_t cut;	   /* the bytes that it was cut by */
	uint64_t random;
} drawn __attribute__((tls_model("initial-exec")));

static uint64_t doubled(uint64_t interval, uint64_t doublings)
{
	for (; doublings > 0 && 2 * interval <= TKP_HEAP_INTERVAL_MAX; doublings--)
		interval *= 2;
	return interval;
}

uint64_t tkp_heap_interval(void)
{
	return doubled(TKP_HEAP_GET(asked_interval), TKP_HEAP_GET(doublings));
}

static uint64_t queued_bytes(void)
{
	int64_t bytes = TKP_HEAP_GET(queued_bytes);

	return bytes > 0 ? (uint64_t)bytes : 0;
}

static uint64_t interval_now(void)
{
	return doubled(tkp_heap_interval(),
		       tkp_sat_sub(tkp_blocks_in_use(), CROWDED_BLOCKS) / BLOCKS_A_DOUBLING +
			       tkp_sat_sub(queued_bytes(), CROWDED_QUEUE) / QUEUE_A_DOUBLING);
}

static uint64_t draw_gap(uint64_t interval)
{
	if (!drawn.random)
		drawn.random = tkp_mix(TKP_HEAP_ADD(seed, 1));
	drawn.random += UINT64_C(0x9e3779b97f4a7c15);
	return tkp_heap_draw_gap(interval, tkp_mix(drawn.random));
}

uint64_t tkp_heap_draw(size_t size)
{
	uint64_t asked = TKP_HEAP_GET(asked_interval);
	uint64_t interval = asked ? interval_now() : 0;
	uint64_t sampled_at;
	uint64_t gap;

	if (!interval) {
		drawn.interval = 0;
		tkp_heap_countdown = IDLE_COUNTDOWN;
		return 0;
	}
	/* The countdown has wrapped by the bytes that the block reaches past it. */
	if (drawn.interval)
		sampled_at = -tkp_heap_countdown > drawn.cut ? drawn.interval : 0;
	else
		sampled_at = draw_gap(interval) < size ? interval : 0;
	gap = draw_gap(interval);
	tkp_heap_countdown =
		tkp_min(gap, tkp_max(COUNTDOWN_INTERVALS * asked, COUNTDOWN_MAX_LEAST));
	drawn.cut = gap - tkp_heap_countdown;
	drawn.interval = interval;
	return sampled_at;
}

int64_t tkp_heap_level_of(const struct tkp_heap_block *block)
{
	return (int64_t)tkp_max(block->size, block->interval);
}

static void raise_level(int64_t bytes)
{
	int64_t level = TKP_HEAP_ADD(level, bytes) + bytes;

	if (level > TKP_HEAP_GET(highest_level))
		TKP_HEAP_SET(highest_level, level);
	if (level >= TKP_HEAP_GET(flush_level) && !TKP_HEAP_GET(has_grown)) {
		TKP_HEAP_SET(has_grown, true);
		tkp_eventcount_signal(&tkp_flusher_wakeup);
	}
}

static void ask_for_round_if_due(uint64_t now_ns)
{
	uint64_t gap_ns = queued_bytes() < HURRIED_QUEUE ? ROUND_GAP_NS : HURRIED_ROUND_GAP_NS;

	if (now_ns < TKP_HEAP_GET(round_ns) + gap_ns)
		return;
	TKP_HEAP_SET(round_ns, now_ns);
	tkp_request_round();
}

void tkp_heap_end_block(struct tkp_heap_block *block)
{
	TKP_KEEP_ERRNO();

	if (!block)
		return;
	TKP_HEAP_ADD(level, -tkp_heap_level_of(block));
	tkp_block_post(block, TKP_BLOCK_FREED, tkp_now_ns());
}

void tkp_heap_restore_block(struct tkp_heap_block *block, uint64_t key)
{
	if (!block || tkp_block_list(block, key))
		return;
	tkp_count(TICKPROF_LOSS_HEAP, 1);
	tkp_heap_end_block(block);
}

/* Without room in the queue the block still counts, under [lost]. */
static void post_allocation(struct tkp_heap_block *block, uint64_t now_ns)
{
	struct tkp_item *item;

	block->run = atomic_load(&tkp_heap_control.run);
	item = tkp_capture_here(tkp_on_heap_capture, TKP_HEAP_GET(prefers_explicit));
	block->has_capture = item != NULL;
	block->tid = item ? item->tid : tkp_gettid();
	if (item) {
		item->value = (uint64_t)block->uses << 32 | tkp_block_number(block);
		TKP_HEAP_ADD(queued_bytes, item->size);
		tkp_queue_commit(item);
	} else {
		tkp_count(TICKPROF_LOSS_HEAP, 1);
	}
	tkp_block_post(block, TKP_BLOCK_ALLOCATED, now_ns);
}

static void take_sample(uint64_t key, size_t size, uint64_t interval, const void *return_address)
{
	TKP_KEEP_ERRNO();
	uint64_t began_ns = tkp_now_ns();
	struct tkp_heap_block *block;

	/* A block that is still listed there was freed without our seeing it. */
	tkp_heap_end_block(tkp_block_take(key));
	block = tkp_block_claim();
	if (!block) {
		tkp_count(TICKPROF_LOSS_HEAP, 1);
		return;
	}
	block->size = size;
	block->interval = interval;
	block->return_address = (uint64_t)return_address;
	post_allocation(block, began_ns);
	raise_level(tkp_heap_level_of(block));
	tkp_heap_restore_block(block, key);
	ask_for_round_if_due(began_ns);
	tkp_cost_in_host_thread(TKP_RATE_HEAP, tkp_min(tkp_now_ns() - began_ns, TKP_COST_MAX_NS));
}

void tkp_heap_sample(uint64_t key, size_t size, uint64_t interval, const void *return_address)
{
	if (key && interval)
		take_sample(key, size, interval, return_address);
}

/* The child must not draw the same numbers as its parent. */
void tkp_heap_sampler_after_fork(void)
{
	drawn.random = 0;
	drawn.interval = 0;
	tkp_heap_countdown = 0;
}

/* A pool's first block has the address of the memory that the pool got from malloc. */
static uint64_t key_of_reported(const void *block)
{
	return block ? ~(uint64_t)block : 0;
}

__attribute__((noinline)) void tickprof_heap_alloc(const void *block, size_t size)
{
	if (tkp_heap_count_down(size))
		tkp_heap_sample(key_of_reported(block), size, tkp_heap_draw(size),
				__builtin_return_address(0));
}

void tickprof_heap_free(const void *block)
{
	if (tkp_block_may_be_listed(key_of_reported(block)))
		tkp_heap_end_block(tkp_block_take(key_of_reported(block)));
}
