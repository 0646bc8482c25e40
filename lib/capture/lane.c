#include "capture/lane.h"

#define BITS 64
#define PAGE_SLOTS 512

/* The table of lanes is mapped a page at a time, and for good. */
struct page {
	struct tkp_lane *_Atomic slots[PAGE_SLOTS];
};

static struct page first_page;

/* Any thread changes these. All accesses are sequentially consistent, which `resting` needs: the
 * timer stores it and then reads `awake`, and an owner does the reverse. */
static struct {
	struct page *_Atomic later_pages[TKP_LANES_MAX / PAGE_SLOTS];
	_Atomic uint64_t vacant[TKP_LANES_MAX / BITS];
	_Atomic uint64_t awake[TKP_LANES_MAX / BITS];
	_Atomic uint32_t count;
	_Atomic uint32_t next_suspect;
	_Atomic uint64_t claims;
	atomic_bool resting;
} lanes;

struct tkp_bell tkp_timer_bell;
atomic_bool tkp_timer_is_curious;

static uint64_t bit_of(uint32_t index)
{
	return UINT64_C(1) << index % BITS;
}

uint32_t tkp_lane_count(void)
{
	return atomic_load(&lanes.count);
}

static struct page *page_of(uint32_t index)
{
	return index < PAGE_SLOTS ? &first_page
				  : atomic_load(&lanes.later_pages[index / PAGE_SLOTS]);
}

static struct tkp_lane *_Atomic *slot_of(uint32_t index)
{
	return &page_of(index)->slots[index % PAGE_SLOTS];
}

static bool map_page(uint32_t index)
{
	struct page *none = NULL;
	struct page *fresh;

	if (page_of(index))
		return true;
	fresh = tkp_map(sizeof *fresh);
	if (fresh &&
	    !atomic_compare_exchange_strong(&lanes.later_pages[index / PAGE_SLOTS], &none, fresh))
		tkp_unmap(fresh, sizeof *fresh);
	return fresh != NULL;
}

struct tkp_lane *tkp_lane_at(uint32_t index)
{
	return atomic_load(slot_of(index));
}

static struct tkp_lane *take_vacant(void)
{
	for (uint32_t word = 0; word * BITS < tkp_lane_count(); word++) {
		uint64_t bits;

		while ((bits = atomic_load(&lanes.vacant[word]))) {
			uint32_t index = word * BITS + (uint32_t)__builtin_ctzll(bits);

			if (atomic_fetch_and(&lanes.vacant[word], ~bit_of(index)) & bit_of(index))
				return tkp_lane_at(index);
		}
	}
	return NULL;
}

/* A thread whose first push came from its last TLS destructor never gave its lane back. */
static struct tkp_lane *take_abandoned(void)
{
	uint32_t count = tkp_lane_count();

	for (uint32_t tries = 0; tries < tkp_min(count, 2); tries++) {
		struct tkp_lane *lane =
			tkp_lane_at(atomic_fetch_add(&lanes.next_suspect, 1) % count);
		pid_t tid = lane ? atomic_load(&lane->tid) : 0;
		uint64_t cpu_ns;

		if (tid && !tkp_thread_cpu_ns(tid, &cpu_ns) && errno == EINVAL &&
		    atomic_compare_exchange_strong(&lane->tid, &tid, 0))
			return lane;
	}
	return NULL;
}

static struct tkp_lane *make_lane(void)
{
	struct tkp_lane *lane = tkp_map(sizeof *lane);
	uint32_t index = tkp_lane_count();

	if (!lane)
		return NULL;
	do {
		if (index == TKP_LANES_MAX || !map_page(index)) {
			tkp_unmap(lane, sizeof *lane);
			return NULL;
		}
	} while (!atomic_compare_exchange_weak(&lanes.count, &index, index + 1));
	lane->index = index;
	lane->ring.words = lane->ring_words;
	atomic_store(slot_of(index), lane);
	return lane;
}

struct tkp_lane *tkp_lane_claim(void)
{
	struct tkp_lane *lane = take_vacant();

	if (!lane)
		lane = take_abandoned();
	return lane ? lane : make_lane();
}

uint64_t tkp_lane_claims(void)
{
	return atomic_load(&lanes.claims) + 1;
}

void tkp_lane_announce(struct tkp_lane *lane)
{
	atomic_store(&lane->tid, tkp_gettid());
	atomic_fetch_add(&lanes.claims, 1);
}

void tkp_lane_release(struct tkp_lane *lane)
{
	atomic_store(&lane->tid, 0);
	atomic_fetch_or(&lanes.vacant[lane->index / BITS], bit_of(lane->index));
}

static void add_to_tick(struct tkp_lane *lane, uint64_t ticks, unsigned parked)
{
	uint64_t count = atomic_load_explicit(&lane->tick, memory_order_relaxed) >> 1;

	/* Pairs with the acquire in tkp_lane_mark(), and with open_inline_path(). */
	atomic_store(&lane->tick, (count + ticks) << 1 | parked);
	tkp_lane_bar(lane);
}

void tkp_lane_tick(struct tkp_lane *lane, uint64_t ticks, uint32_t hits, uint64_t due_ns)
{
	hits += atomic_load_explicit(&lane->hits, memory_order_relaxed);
	atomic_store_explicit(&lane->hits, hits, memory_order_relaxed);
	atomic_store_explicit(&lane->tick_ns, due_ns, memory_order_relaxed);
	add_to_tick(lane, ticks, 0);
}

void tkp_lane_park(struct tkp_lane *lane, uint64_t cpu_ns)
{
	/* First, so that it cannot undo the owner's answer to the tick below. */
	atomic_fetch_and(&lanes.awake[lane->index / BITS], ~bit_of(lane->index));
	atomic_store_explicit(&lane->parked_cpu_ns, cpu_ns, memory_order_relaxed);
	add_to_tick(lane, 1, TKP_TICK_PARKED);
}

void tkp_lane_wake(struct tkp_lane *lane)
{
	_Atomic uint64_t *word = &lanes.awake[lane->index / BITS];

	if (atomic_load(word) & bit_of(lane->index))
		return;
	atomic_fetch_or(word, bit_of(lane->index));
	if (atomic_load(&lanes.resting) && atomic_exchange(&lanes.resting, false))
		tkp_bell_ring(&tkp_timer_bell);
}

uint32_t tkp_lanes_visit_awake(void (*visit)(void *context, struct tkp_lane *lane), void *context)
{
	uint32_t visited = 0;

	for (uint32_t word = 0; word * BITS < tkp_lane_count(); word++) {
		for (uint64_t bits = atomic_load(&lanes.awake[word]); bits; bits &= bits - 1) {
			if (visit)
				visit(context,
				      tkp_lane_at(word * BITS + (uint32_t)__builtin_ctzll(bits)));
			visited++;
		}
	}
	return visited;
}

void tkp_lanes_await_waking(unsigned read)
{
	atomic_store(&lanes.resting, true);
	if (tkp_lanes_visit_awake(NULL, NULL) == 0)
		tkp_bell_wait(&tkp_timer_bell, read, TKP_NEVER);
	atomic_store(&lanes.resting, false);
}

uint64_t tkp_lane_mark(struct tkp_lane *lane, struct tkp_mark *mark)
{
	/* Pairs with the release in add_to_tick(). */
	uint64_t tick = atomic_load_explicit(&lane->tick, memory_order_acquire);

	*mark = (struct tkp_mark){
		.tid = atomic_load_explicit(&lane->tid, memory_order_relaxed),
		.hits = atomic_load_explicit(&lane->hits, memory_order_relaxed),
		.born_ns = atomic_load_explicit(&lane->born_ns, memory_order_relaxed),
		.born_cpu_ns = atomic_load_explicit(&lane->born_cpu_ns, memory_order_relaxed),
		.hits_before = atomic_load_explicit(&lane->hits_seen, memory_order_relaxed),
	};
	if (tkp_lane_is_self_timed(lane)) {
		mark->kind = TKP_TIMED_BY_OWNER;
		mark->since_ns = atomic_load_explicit(&lane->segment_ns, memory_order_relaxed);
		mark->since_cpu_ns =
			atomic_load_explicit(&lane->segment_cpu_ns, memory_order_relaxed);
	} else if (tick & TKP_TICK_PARKED) {
		mark->kind = TKP_TIMED_WHILE_PARKED;
		mark->since_cpu_ns =
			atomic_load_explicit(&lane->parked_cpu_ns, memory_order_relaxed);
	} else {
		mark->time_ns = atomic_load_explicit(&lane->tick_ns, memory_order_relaxed);
	}
	return tick;
}

/* The other lanes stay mapped, shared with the parent, like the stacks of their threads. */
void tkp_lanes_after_fork(struct tkp_lane *survivor)
{
	uint32_t count = tkp_lane_count();

	for (uint32_t index = 0; index < count; index++) {
		atomic_store(slot_of(index), NULL);
		atomic_store(&lanes.vacant[index / BITS], 0);
		atomic_store(&lanes.awake[index / BITS], 0);
	}
	atomic_store(&lanes.resting, false);
	atomic_store(&lanes.count, survivor ? 1 : 0);
	if (!survivor)
		return;
	survivor->index = 0;
	survivor->probe = (struct tkp_probe){ 0 };
	atomic_store(&survivor->tid, tkp_gettid());
	atomic_store(slot_of(0), survivor);
}
