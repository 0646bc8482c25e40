/* The one table of per-thread state in a run. A row holds what every part knows of a thread, and a
 * slot for each part that has asked for one.
 *
 * The timer and the flusher each hold a row for as long as they need it, which differs: the flusher
 * still has a thread's samples after it has ended. A row is free once neither holds it, and never
 * moves. Each slot belongs to one holder, and is zeroed when that one takes the row. Linux uses
 * thread IDs again, so several rows may have the same one. The host's threads never access the
 * table. */
#ifndef TKP_THREAD_TABLE_H
#define TKP_THREAD_TABLE_H

#include <stdatomic.h>

#include "os/buffer.h"
#include "os/procfs.h"

#define TKP_ROWS_A_PAGE 64
#define TKP_ROW_PAGES 4096
#define TKP_SLOTS_MAX 8

enum tkp_holder {
	TKP_HELD_BY_TIMER,
	TKP_HELD_BY_FLUSHER,
	TKP_HOLDERS
};

struct tkp_thread {
	pid_t tid;	 /* fixed while the row is held */
	uint32_t index;	 /* fixed */
	uint32_t next;	 /* in its bucket or the free list, plus one; under the lock */
	uint8_t holders; /* a bit each; under the lock */

	/* The flusher's. */
	char name[TKP_THREAD_NAME_SIZE];
	uint32_t renames; /* 0 while the name is unknown */
};

/* Where a part's own state lies in each row. */
struct tkp_slot {
	uint32_t offset;
	uint32_t size;
	enum tkp_holder holder;
};

struct tkp_thread_table {
	/* Fixed before the first row is taken. */
	uint32_t capacity;
	uint32_t row_size;
	uint32_t slot_count;
	struct tkp_slot slots[TKP_SLOTS_MAX];

	/* Each holder's own. */
	struct tkp_holding {
		uint32_t count;
		uint32_t pages;		    /* no row beyond these is held */
		struct tkp_buffer_map bits; /* a word for each page */
	} held[TKP_HOLDERS];

	/* Stored under the lock. A page's address is fixed before any row of it is handed out. */
	atomic_uint lock;
	uint32_t rows;
	uint32_t first_free; /* plus one */
	struct tkp_buffer_map buckets;
	char *pages[TKP_ROW_PAGES];
};

/* For a zeroed table. */
void tkp_thread_table_init(struct tkp_thread_table *table, size_t capacity);
void tkp_thread_table_free(struct tkp_thread_table *table);
/* Only before the first row is taken. */
struct tkp_slot tkp_thread_table_add_slot(struct tkp_thread_table *table, enum tkp_holder holder,
					  size_t size);

/* Takes a row for a thread that is new to the holder. NULL if the table is full. */
struct tkp_thread *tkp_thread_take(struct tkp_thread_table *table, enum tkp_holder holder,
				   pid_t tid);
/* The row with this ID that the holder took last, or NULL. */
struct tkp_thread *tkp_thread_find(struct tkp_thread_table *table, enum tkp_holder holder,
				   pid_t tid);
void tkp_thread_drop(struct tkp_thread_table *table, enum tkp_holder holder,
		     struct tkp_thread *thread);
/* The holder's first row from `index` on, or NULL. */
struct tkp_thread *tkp_thread_from(const struct tkp_thread_table *table, enum tkp_holder holder,
				   uint32_t index);
void tkp_thread_rename(struct tkp_thread *thread, const char name[TKP_THREAD_NAME_SIZE]);

/* The loop's body may take and drop rows. */
#define TKP_EACH_THREAD(thread, table, holder)                                                     \
	for (struct tkp_thread * (thread) = tkp_thread_from(table, holder, 0); (thread);           \
	     (thread) = tkp_thread_from(table, holder, (thread)->index + 1))

static inline struct tkp_thread *tkp_thread_at(const struct tkp_thread_table *table, uint32_t index)
{
	return (struct tkp_thread *)(table->pages[index / TKP_ROWS_A_PAGE] +
				     (size_t)(index % TKP_ROWS_A_PAGE) * table->row_size);
}

static inline void *tkp_slot_in(const struct tkp_thread *thread, struct tkp_slot slot)
{
	return (char *)thread + slot.offset;
}

#endif
