#include "source/heap/blocks.h"

#include "os/sys.h"
#include "util/free_list.h"

#define SLOTS (1 << TKP_BLOCK_HASH_BITS)
/* One cache line. With every record in use, one bucket in a million has more keys than this. */
#define BUCKET_SLOTS 16

_Atomic uint8_t tkp_block_filter[1 << TKP_BLOCK_HASH_BITS];

/* Records and events are referred to by their number plus one, so that 0 is none. */
struct storage {
	_Atomic uint32_t slots[SLOTS];
	struct tkp_heap_block blocks[TKP_BLOCKS_MAX];
};

static struct {
	struct storage *_Atomic storage; /* stored once */
	_Atomic uint32_t in_use;
	struct tkp_free_list unused;
	_Atomic uint32_t newest_event; /* pushed by anyone; the flusher takes all at once */
	uint32_t oldest_event;	       /* the flusher's: those that it has taken, in order */
} shared;

bool tkp_blocks_open(void)
{
	if (!atomic_load(&shared.storage))
		atomic_store(&shared.storage, tkp_map(sizeof(struct storage)));
	return atomic_load(&shared.storage) != NULL;
}

uint32_t tkp_blocks_in_use(void)
{
	return atomic_load(&shared.in_use);
}

uint32_t tkp_blocks_end(void)
{
	return atomic_load(&shared.unused.end);
}

struct tkp_heap_block *tkp_block_at(uint32_t number)
{
	return &atomic_load(&shared.storage)->blocks[number];
}

uint32_t tkp_block_number(const struct tkp_heap_block *block)
{
	return (uint32_t)(block - tkp_block_at(0));
}

static _Atomic uint32_t *link_of_unused(uint32_t number)
{
	return &tkp_block_at(number)->next_unused;
}

struct tkp_heap_block *tkp_block_claim(void)
{
	uint32_t number = tkp_free_list_take(&shared.unused, TKP_BLOCKS_MAX, link_of_unused);

	if (number == TKP_NO_RECORD)
		return NULL;
	atomic_fetch_add(&shared.in_use, 1);
	return tkp_block_at(number);
}

void tkp_block_release(struct tkp_heap_block *block)
{
	block->uses++;
	block->state = TKP_BLOCK_UNSEEN;
	tkp_free_list_push(&shared.unused, tkp_block_number(block), link_of_unused);
	atomic_fetch_sub(&shared.in_use, 1);
}

static _Atomic uint32_t *slot_at(size_t slot)
{
	return &atomic_load(&shared.storage)->slots[slot];
}

static size_t bucket_of(uint64_t key)
{
	return tkp_block_hash(key) / BUCKET_SLOTS * BUCKET_SLOTS;
}

bool tkp_block_list(struct tkp_heap_block *block, uint64_t key)
{
	for (size_t slot = bucket_of(key); slot < bucket_of(key) + BUCKET_SLOTS; slot++) {
		uint32_t none = 0;

		if (atomic_load(slot_at(slot)) ||
		    !atomic_compare_exchange_strong(slot_at(slot), &none,
						    tkp_block_number(block) + 1))
			continue;
		block->slot = (uint32_t)slot;
		atomic_fetch_add(&tkp_block_filter[tkp_block_hash(key)], 1);
		atomic_store(&block->key, key);
		return true;
	}
	return false;
}

static bool unlist(struct tkp_heap_block *block, uint64_t key)
{
	if (!key || atomic_load(&block->key) != key ||
	    !atomic_compare_exchange_strong(&block->key, &key, 0))
		return false;
	atomic_fetch_sub(&tkp_block_filter[tkp_block_hash(key)], 1);
	atomic_store(slot_at(block->slot), 0);
	return true;
}

bool tkp_block_unlist(struct tkp_heap_block *block)
{
	return unlist(block, atomic_load(&block->key));
}

struct tkp_heap_block *tkp_block_take(uint64_t key)
{
	_Atomic uint32_t *bucket = tkp_block_may_be_listed(key) ? slot_at(bucket_of(key)) : NULL;

	for (size_t at = 0; bucket && at < BUCKET_SLOTS; at++) {
		uint32_t listed = atomic_load(&bucket[at]);

		if (listed && unlist(tkp_block_at(listed - 1), key))
			return tkp_block_at(listed - 1);
	}
	return NULL;
}

static struct tkp_heap_block *block_of_event(uint32_t event)
{
	return tkp_block_at((event - 1) / TKP_BLOCK_EVENTS);
}

static uint32_t *link_of_event(uint32_t event)
{
	return &block_of_event(event)->next_event[(event - 1) % TKP_BLOCK_EVENTS];
}

void tkp_block_post(struct tkp_heap_block *block, enum tkp_block_event event, uint64_t time_ns)
{
	uint32_t newest = atomic_load(&shared.newest_event);

	block->time_ns[event] = time_ns;
	do
		block->next_event[event] = newest;
	while (!atomic_compare_exchange_weak(&shared.newest_event, &newest,
					     tkp_block_number(block) * TKP_BLOCK_EVENTS + event +
						     1));
}

static void take_posted_events(void)
{
	uint32_t event = atomic_exchange(&shared.newest_event, 0);

	while (event) {
		uint32_t older = *link_of_event(event);

		*link_of_event(event) = shared.oldest_event;
		shared.oldest_event = event;
		event = older;
	}
}

struct tkp_heap_block *tkp_blocks_next_event(enum tkp_block_event *event)
{
	if (!shared.oldest_event)
		take_posted_events();
	if (!shared.oldest_event)
		return NULL;
	*event = (shared.oldest_event - 1) % TKP_BLOCK_EVENTS;
	return block_of_event(shared.oldest_event);
}

void tkp_blocks_consume_event(void)
{
	shared.oldest_event = *link_of_event(shared.oldest_event);
}
