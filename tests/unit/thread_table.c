/* The thread table, with both of its holders. */
#include <pthread.h>
#include <stdlib.h>

#include "thread/table.h"
#include "unit.h"

#define THREADS 5000

struct holder {
	struct tkp_thread_table *table;
	struct tkp_slot slot;
	unsigned mistakes;
};

static struct tkp_thread_table *make_table(size_t capacity)
{
	struct tkp_thread_table *table = calloc(1, sizeof *table);

	tkp_thread_table_init(table, capacity);
	return table;
}

static void free_table(struct tkp_thread_table *table)
{
	tkp_thread_table_free(table);
	free(table);
}

TEST(a_row_is_shared_and_lasts_until_both_have_dropped_it)
{
	struct tkp_thread_table *table = make_table(2);
	struct tkp_thread *old = tkp_thread_take(table, TKP_HELD_BY_TIMER, 7);
	struct tkp_thread *successor;

	assert_null(tkp_thread_find(table, TKP_HELD_BY_FLUSHER, 7));
	assert_ptr_equal(tkp_thread_take(table, TKP_HELD_BY_FLUSHER, 7), old);
	tkp_thread_drop(table, TKP_HELD_BY_TIMER, old);
	successor = tkp_thread_take(table, TKP_HELD_BY_FLUSHER, 7);
	assert_ptr_not_equal(successor, old);
	assert_ptr_equal(tkp_thread_find(table, TKP_HELD_BY_FLUSHER, 7), successor);
	assert_null(tkp_thread_take(table, TKP_HELD_BY_TIMER, 8));
	tkp_thread_drop(table, TKP_HELD_BY_FLUSHER, old);
	assert_non_null(tkp_thread_take(table, TKP_HELD_BY_TIMER, 8));
	free_table(table);
}

static void *take_and_drop(void *argument)
{
	struct holder *self = argument;
	enum tkp_holder holder = self->slot.holder;
	uint64_t seed = tkp_mix(holder);
	uint32_t listed = 0;

	for (int round = 0; round < 20 * THREADS; round++) {
		pid_t tid = 1 + (pid_t)draw(&seed, THREADS);
		struct tkp_thread *thread = tkp_thread_find(self->table, holder, tid);
		bool is_new = !thread;
		pid_t *stamp;

		thread = is_new ? tkp_thread_take(self->table, holder, tid) : thread;
		stamp = tkp_slot_in(thread, self->slot);
		self->mistakes += *stamp != (is_new ? 0 : tid);
		*stamp = tid;
		if (!is_new)
			tkp_thread_drop(self->table, holder, thread);
	}
	TKP_EACH_THREAD (thread, self->table, holder)
		listed++;
	self->mistakes += listed != self->table->held[holder].count || listed < THREADS / 3;
	return NULL;
}

TEST(each_holder_finds_its_own_slots_while_the_other_works)
{
	struct tkp_thread_table *table = make_table(THREADS);
	struct holder holders[TKP_HOLDERS];
	pthread_t other;

	for (enum tkp_holder at = 0; at < TKP_HOLDERS; at++)
		holders[at] =
			(struct holder){ table, tkp_thread_table_add_slot(table, at, sizeof(pid_t)),
					 0 };
	assert_int_equal(pthread_create(&other, NULL, take_and_drop, &holders[0]), 0);
	take_and_drop(&holders[1]);
	pthread_join(other, NULL);
	assert_int_equal(holders[0].mistakes + holders[1].mistakes, 0);
	free_table(table);
}
