#include "thread/shadow_stack.h"

#include "runtime/workers.h"
#include "thread/trampoline.h"

#define BITS 64
#define PAGE_SLOTS 512

/* The table of shadow stacks is mapped a page at a time, and never unmapped. */
struct page {
	struct tkp_shadow_stack *_Atomic slots[PAGE_SLOTS];
};

/* What is mapped for each thread. */
struct block {
	struct tkp_shadow_stack shadow;
	struct tkp_xsave_area registers;
};

static struct page first_page;

/* Any thread changes these. All accesses are sequentially consistent, which `timer_sleeps` needs:
 * the timer stores it and then reads `awake`, and an owner does the reverse. */
static struct {
	struct page *_Atomic later_pages[TKP_SHADOWS_MAX / PAGE_SLOTS];
	_Atomic uint64_t free_bits[TKP_SHADOWS_MAX / BITS];
	_Atomic uint64_t awake[TKP_SHADOWS_MAX / BITS];
	_Atomic uint32_t count;
	_Atomic uint32_t next_to_check;
	_Atomic uint64_t claims;
	atomic_bool timer_sleeps;
} shadows;

atomic_bool tkp_timer_measures_intervals;

static uint64_t bit_of(uint32_t index)
{
	return UINT64_C(1) << index % BITS;
}

uint32_t tkp_shadow_count(void)
{
	return atomic_load(&shadows.count);
}

static struct page *page_of(uint32_t index)
{
	return index < PAGE_SLOTS ? &first_page
				  : atomic_load(&shadows.later_pages[index / PAGE_SLOTS]);
}

static struct tkp_shadow_stack *_Atomic *slot_of(uint32_t index)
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
	    !atomic_compare_exchange_strong(&shadows.later_pages[index / PAGE_SLOTS], &none, fresh))
		tkp_unmap(fresh, sizeof *fresh);
	return fresh != NULL;
}

/* NULL while it is still being made. */
static struct tkp_shadow_stack *shadow_at(uint32_t index)
{
	return atomic_load(slot_of(index));
}

struct tkp_shadow_stack *tkp_shadow_from(uint32_t index)
{
	for (uint32_t count = tkp_shadow_count(); index < count; index++) {
		if (shadow_at(index))
			return shadow_at(index);
	}
	return NULL;
}

static struct tkp_shadow_stack *take_free(void)
{
	for (uint32_t word = 0; word * BITS < tkp_shadow_count(); word++) {
		uint64_t bits;

		while ((bits = atomic_load(&shadows.free_bits[word]))) {
			uint32_t index = word * BITS + (uint32_t)__builtin_ctzll(bits);

			if (atomic_fetch_and(&shadows.free_bits[word], ~bit_of(index)) &
			    bit_of(index))
				return shadow_at(index);
		}
	}
	return NULL;
}

/* A thread whose first push came from its last TLS destructor never gave its shadow stack back. */
static struct tkp_shadow_stack *take_abandoned(void)
{
	uint32_t count = tkp_shadow_count();

	for (uint32_t tries = 0; tries < tkp_min(count, 2); tries++) {
		struct tkp_shadow_stack *shadow =
			shadow_at(atomic_fetch_add(&shadows.next_to_check, 1) % count);
		pid_t tid = shadow ? atomic_load(&shadow->tid) : 0;
		uint64_t cpu_ns;

		if (tid && !tkp_thread_cpu_ns(tid, &cpu_ns) && errno == EINVAL &&
		    atomic_compare_exchange_strong(&shadow->tid, &tid, 0))
			return shadow;
	}
	return NULL;
}

static struct tkp_shadow_stack *make_shadow(void)
{
	struct tkp_shadow_stack *shadow = tkp_map(sizeof(struct block));
	uint32_t index = tkp_shadow_count();

	if (!shadow)
		return NULL;
	do {
		if (index == TKP_SHADOWS_MAX || !map_page(index)) {
			tkp_unmap(shadow, sizeof(struct block));
			return NULL;
		}
	} while (!atomic_compare_exchange_weak(&shadows.count, &index, index + 1));
	shadow->index = index;
	shadow->ring.words = shadow->ring_words;
	atomic_store(slot_of(index), shadow);
	return shadow;
}

struct tkp_shadow_stack *tkp_shadow_claim(void)
{
	struct tkp_shadow_stack *shadow = take_free();

	if (!shadow)
		shadow = take_abandoned();
	if (!shadow)
		shadow = make_shadow();
	if (shadow)
		tkp_trampoline_use_area(&shadow->abi, &((struct block *)shadow)->registers);
	return shadow;
}

uint64_t tkp_shadow_claims(void)
{
	return atomic_load(&shadows.claims) + 1;
}

void tkp_shadow_announce(struct tkp_shadow_stack *shadow)
{
	atomic_store(&shadow->tid, tkp_gettid());
	atomic_fetch_add(&shadows.claims, 1);
}

void tkp_shadow_release(struct tkp_shadow_stack *shadow)
{
	atomic_store(&shadow->tid, 0);
	atomic_fetch_or(&shadows.free_bits[shadow->index / BITS], bit_of(shadow->index));
}

static void add_to_tick(struct tkp_shadow_stack *shadow, uint64_t ticks, unsigned parked)
{
	uint64_t count = atomic_load_explicit(&shadow->tick, memory_order_relaxed) >> 1;

	/* Pairs with the acquire in tkp_shadow_mark(), and with open_inline_path(). */
	atomic_store(&shadow->tick, (count + ticks) << 1 | parked);
	tkp_shadow_force_slow_path(shadow);
}

void tkp_shadow_tick(struct tkp_shadow_stack *shadow, uint64_t ticks, uint32_t hits,
		     uint64_t due_ns)
{
	hits += atomic_load_explicit(&shadow->hits, memory_order_relaxed);
	atomic_store_explicit(&shadow->hits, hits, memory_order_relaxed);
	atomic_store_explicit(&shadow->tick_ns, due_ns, memory_order_relaxed);
	add_to_tick(shadow, ticks, 0);
}

void tkp_shadow_park(struct tkp_shadow_stack *shadow, uint64_t cpu_ns)
{
	/* Clear the bit first, so that this cannot undo a tkp_shadow_wake() that the tick below
	 * causes. */
	atomic_fetch_and(&shadows.awake[shadow->index / BITS], ~bit_of(shadow->index));
	atomic_store_explicit(&shadow->parked_cpu_ns, cpu_ns, memory_order_relaxed);
	add_to_tick(shadow, 1, TKP_TICK_PARKED);
}

void tkp_shadow_wake(struct tkp_shadow_stack *shadow)
{
	_Atomic uint64_t *word = &shadows.awake[shadow->index / BITS];

	if (atomic_load(word) & bit_of(shadow->index))
		return;
	atomic_fetch_or(word, bit_of(shadow->index));
	if (atomic_load(&shadows.timer_sleeps) && atomic_exchange(&shadows.timer_sleeps, false))
		tkp_eventcount_signal(&tkp_timer_wakeup);
}

uint32_t tkp_shadows_visit_awake(void (*visit)(void *context, struct tkp_shadow_stack *shadow),
				 void *context)
{
	uint32_t visited = 0;

	for (uint32_t word = 0; word * BITS < tkp_shadow_count(); word++) {
		for (uint64_t bits = atomic_load(&shadows.awake[word]); bits; bits &= bits - 1) {
			if (visit)
				visit(context,
				      shadow_at(word * BITS + (uint32_t)__builtin_ctzll(bits)));
			visited++;
		}
	}
	return visited;
}

bool tkp_shadows_let_timer_sleep(void)
{
	atomic_store(&shadows.timer_sleeps, true);
	return tkp_shadows_visit_awake(NULL, NULL) == 0;
}

uint64_t tkp_shadow_mark(struct tkp_shadow_stack *shadow, struct tkp_mark *mark)
{
	/* Pairs with the release in add_to_tick(). */
	uint64_t tick = atomic_load_explicit(&shadow->tick, memory_order_acquire);

	*mark = (struct tkp_mark){
		.tid = atomic_load_explicit(&shadow->tid, memory_order_relaxed),
		.hits = atomic_load_explicit(&shadow->hits, memory_order_relaxed),
		.born_ns = atomic_load_explicit(&shadow->born_ns, memory_order_relaxed),
		.born_cpu_ns = atomic_load_explicit(&shadow->born_cpu_ns, memory_order_relaxed),
		.hits_before = atomic_load_explicit(&shadow->hits_seen, memory_order_relaxed),
	};
	if (tkp_shadow_is_self_timed(shadow)) {
		mark->kind = TKP_TIMED_BY_OWNER;
		mark->since_ns = atomic_load_explicit(&shadow->segment_ns, memory_order_relaxed);
		mark->since_cpu_ns =
			atomic_load_explicit(&shadow->segment_cpu_ns, memory_order_relaxed);
	} else if (tick & TKP_TICK_PARKED) {
		mark->kind = TKP_TIMED_WHILE_PARKED;
		mark->since_cpu_ns =
			atomic_load_explicit(&shadow->parked_cpu_ns, memory_order_relaxed);
	} else {
		mark->time_ns = atomic_load_explicit(&shadow->tick_ns, memory_order_relaxed);
	}
	return tick;
}

/* The other shadow stacks stay mapped, shared with the parent, like the stacks of their threads. */
void tkp_shadows_after_fork(struct tkp_shadow_stack *survivor)
{
	uint32_t count = tkp_shadow_count();

	for (uint32_t index = 0; index < count; index++) {
		atomic_store(slot_of(index), NULL);
		atomic_store(&shadows.free_bits[index / BITS], 0);
		atomic_store(&shadows.awake[index / BITS], 0);
	}
	atomic_store(&shadows.timer_sleeps, false);
	atomic_store(&shadows.count, survivor ? 1 : 0);
	if (!survivor)
		return;
	survivor->index = 0;
	survivor->row = NULL;
	atomic_store(&survivor->tid, tkp_gettid());
	atomic_store(slot_of(0), survivor);
}
