#include "thread/table.h"

#include <linux/futex.h>

#include "os/sys.h"

_Static_assert(TKP_ROWS_A_PAGE == 64, "a page's rows have a word of bits");

enum lock_state {
	UNLOCKED,
	LOCKED,
	CONTENDED,
};

/* Only the timer and the flusher take the lock, briefly. The atomics are sequentially
 * consistent. */
static void lock(struct tkp_thread_table *table)
{
	unsigned state = UNLOCKED;

	if (atomic_compare_exchange_strong(&table->lock, &state, LOCKED))
		return;
	while (atomic_exchange(&table->lock, CONTENDED) != UNLOCKED)
		TKP_SYS(SYS_futex, &table->lock, FUTEX_WAIT_PRIVATE, CONTENDED);
}

static void unlock(struct tkp_thread_table *table)
{
	if (atomic_exchange(&table->lock, UNLOCKED) == CONTENDED)
		TKP_SYS(SYS_futex, &table->lock, FUTEX_WAKE_PRIVATE, 1);
}

void tkp_thread_table_init(struct tkp_thread_table *table, size_t capacity)
{
	table->capacity = (uint32_t)tkp_min(capacity, (size_t)TKP_ROW_PAGES * TKP_ROWS_A_PAGE);
	table->row_size = (uint32_t)tkp_round_up(sizeof(struct tkp_thread), sizeof(uint64_t));
}

static size_t page_size(const struct tkp_thread_table *table)
{
	return (size_t)TKP_ROWS_A_PAGE * table->row_size;
}

void tkp_thread_table_free(struct tkp_thread_table *table)
{
	for (size_t page = 0; page < TKP_ROW_PAGES && table->pages[page]; page++)
		tkp_unmap(table->pages[page], page_size(table));
	for (enum tkp_holder holder = 0; holder < TKP_HOLDERS; holder++)
		tkp_release(&table->held[holder].bits);
	tkp_release(&table->buckets);
}

struct tkp_slot tkp_thread_table_add_slot(struct tkp_thread_table *table, enum tkp_holder holder,
					  size_t size)
{
	struct tkp_slot slot = { table->row_size, (uint32_t)tkp_round_up(size, sizeof(uint64_t)),
				 holder };

	table->slots[table->slot_count++] = slot;
	table->row_size += slot.size;
	return slot;
}

static uint32_t *bucket_for(const struct tkp_thread_table *table, pid_t tid)
{
	return (uint32_t *)table->buckets.base +
	       (uint32_t)tid % (table->buckets.size / sizeof(uint32_t));
}

/* The first row from `number` on, along its chain, that has this ID. */
static struct tkp_thread *match_from(const struct tkp_thread_table *table, uint32_t number,
				     pid_t tid)
{
	while (number && tkp_thread_at(table, number - 1)->tid != tid)
		number = tkp_thread_at(table, number - 1)->next;
	return number ? tkp_thread_at(table, number - 1) : NULL;
}

static struct tkp_thread *newest(const struct tkp_thread_table *table, pid_t tid)
{
	return table->buckets.base ? match_from(table, *bucket_for(table, tid), tid) : NULL;
}

/* Rows with one ID keep their order, newest first. Without memory the chains only get longer. */
static bool grow_buckets(struct tkp_thread_table *table)
{
	struct tkp_buffer_map old = table->buckets;
	struct tkp_buffer_map grown = { 0 };

	if (old.size > table->rows * sizeof(uint32_t) || !tkp_reserve(&grown, 4 * old.size + 1))
		return old.base != NULL;
	table->buckets = grown;
	for (size_t at = 0; at < old.size / sizeof(uint32_t); at++) {
		for (uint32_t number = ((uint32_t *)old.base)[at]; number;) {
			struct tkp_thread *thread = tkp_thread_at(table, number - 1);
			uint32_t *link = bucket_for(table, thread->tid);

			while (*link)
				link = &tkp_thread_at(table, *link - 1)->next;
			*link = number;
			number = thread->next;
			thread->next = 0;
		}
	}
	tkp_release(&old);
	return true;
}

static bool add_free_row(struct tkp_thread_table *table)
{
	char **page = &table->pages[table->rows / TKP_ROWS_A_PAGE];

	if (table->rows == table->capacity || !grow_buckets(table))
		return false;
	if (!*page)
		*page = tkp_map_uninherited(page_size(table));
	if (!*page)
		return false;
	tkp_thread_at(table, table->rows)->index = table->rows;
	table->first_free = ++table->rows;
	return true;
}

static struct tkp_thread *new_row(struct tkp_thread_table *table, pid_t tid)
{
	struct tkp_thread *thread;
	uint32_t *bucket;

	if (!table->first_free && !add_free_row(table))
		return NULL;
	thread = tkp_thread_at(table, table->first_free - 1);
	bucket = bucket_for(table, tid);
	table->first_free = thread->next;
	thread->tid = tid;
	thread->next = *bucket;
	*bucket = thread->index + 1;
	return thread;
}

static void free_row(struct tkp_thread_table *table, struct tkp_thread *thread)
{
	uint32_t *link = bucket_for(table, thread->tid);

	while (*link != thread->index + 1)
		link = &tkp_thread_at(table, *link - 1)->next;
	*link = thread->next;
	thread->next = table->first_free;
	table->first_free = thread->index + 1;
}

static uint64_t *word_for(const struct tkp_holding *held, const struct tkp_thread *thread)
{
	return (uint64_t *)held->bits.base + thread->index / TKP_ROWS_A_PAGE;
}

static uint64_t bit_for(const struct tkp_thread *thread)
{
	return UINT64_C(1) << thread->index % TKP_ROWS_A_PAGE;
}

static void clear_slots(const struct tkp_thread_table *table, enum tkp_holder holder,
			struct tkp_thread *thread)
{
	for (uint32_t at = 0; at < table->slot_count; at++) {
		if (table->slots[at].holder == holder)
			memset(tkp_slot_in(thread, table->slots[at]), 0, table->slots[at].size);
	}
	if (holder == TKP_HELD_BY_FLUSHER) {
		thread->name[0] = '\0';
		thread->renames = 0;
	}
}

struct tkp_thread *tkp_thread_take(struct tkp_thread_table *table, enum tkp_holder holder,
				   pid_t tid)
{
	struct tkp_holding *held = &table->held[holder];
	struct tkp_thread *thread = NULL;

	lock(table);
	if (tkp_reserve(&held->bits, (table->rows / TKP_ROWS_A_PAGE + 1) * sizeof(uint64_t))) {
		thread = newest(table, tid);
		if (!thread || thread->holders >> holder & 1)
			thread = new_row(table, tid);
	}
	if (thread)
		thread->holders |= (uint8_t)(1U << holder);
	unlock(table);
	if (!thread)
		return NULL;
	*word_for(held, thread) |= bit_for(thread);
	held->count++;
	held->pages = (uint32_t)tkp_max(held->pages, thread->index / TKP_ROWS_A_PAGE + 1);
	clear_slots(table, holder, thread);
	return thread;
}

struct tkp_thread *tkp_thread_find(struct tkp_thread_table *table, enum tkp_holder holder,
				   pid_t tid)
{
	struct tkp_thread *thread;

	lock(table);
	thread = newest(table, tid);
	while (thread && !(thread->holders >> holder & 1))
		thread = match_from(table, thread->next, tid);
	unlock(table);
	return thread;
}

void tkp_thread_drop(struct tkp_thread_table *table, enum tkp_holder holder,
		     struct tkp_thread *thread)
{
	*word_for(&table->held[holder], thread) &= ~bit_for(thread);
	table->held[holder].count--;
	lock(table);
	thread->holders &= (uint8_t) ~(1U << holder);
	if (!thread->holders)
		free_row(table, thread);
	unlock(table);
}

struct tkp_thread *tkp_thread_from(const struct tkp_thread_table *table, enum tkp_holder holder,
				   uint32_t index)
{
	const struct tkp_holding *held = &table->held[holder];
	uint64_t mask = UINT64_MAX << index % TKP_ROWS_A_PAGE;

	for (uint32_t page = index / TKP_ROWS_A_PAGE; page < held->pages;
	     page++, mask = UINT64_MAX) {
		uint64_t bits = ((const uint64_t *)held->bits.base)[page] & mask;

		if (bits)
			return tkp_thread_at(table, page * TKP_ROWS_A_PAGE +
							    (uint32_t)__builtin_ctzll(bits));
	}
	return NULL;
}

void tkp_thread_rename(struct tkp_thread *thread, const char name[TKP_THREAD_NAME_SIZE])
{
	if (thread->renames && strncmp(thread->name, name, sizeof thread->name) == 0)
		return;
	tkp_text_copy(thread->name, sizeof thread->name, name);
	thread->renames++;
}
