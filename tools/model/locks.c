#include "model/locks.h"

#include "model/profile.h"

uint32_t locks_find(struct locks *locks, uint32_t process, uint64_t address)
{
	const uint64_t key[] = { process, address };
	uint32_t number = intern(&locks->keys, key, sizeof key);

	if (number == locks->all.count)
		ARRAY_PUSH(&locks->all) = (struct lock){ process, address, 0 };
	return number;
}

static bool is_current(struct locks *locks, const struct open_wait *wait)
{
	return wait->flush_ns >=
	       ARRAY_AT(&locks->last_flush_ns, locks->all.items[wait->lock].process);
}

static void drop_earlier_waits(struct locks *locks)
{
	size_t kept = 0;

	for (size_t at = 0; at < locks->open_waits.count; at++) {
		if (is_current(locks, &locks->open_waits.items[at]))
			locks->open_waits.items[kept++] = locks->open_waits.items[at];
	}
	locks->open_waits.count = kept;
}

/* A wait that lasts is told at every flush, so the list is pruned before it grows. */
static void add_open_wait(struct locks *locks, struct open_wait wait)
{
	if (locks->open_waits.count == locks->open_waits.capacity) {
		drop_earlier_waits(locks);
		ARRAY_RESERVE(&locks->open_waits, 2 * locks->open_waits.count);
	}
	ARRAY_PUSH(&locks->open_waits) = wait;
}

void locks_add(struct locks *locks, const struct sample *sample, const struct lock_entry *entry)
{
	struct tree *cells = &locks->cells;
	uint32_t cell;

	if (entry->is_open) {
		add_open_wait(locks, (struct open_wait){
					     .lock = entry->lock,
					     .thread = sample->thread,
					     .stack = sample->stack,
					     .holder_tid = entry->holder_tid,
					     .has_timeout = entry->has_timeout,
					     .age_ns = sample->weight.values[TKP_SLOT_DELAY],
					     .flush_ns = entry->flush_ns,
				     });
		return;
	}
	cell = tree_child(cells, tree_child(cells, 0, entry->lock), entry->metric);
	cell = tree_child(cells, cell, sample->stack);
	tree_add(cells, cell, &sample->weight);
	weight_add(&locks->total.of[group_of(entry->metric)], &sample->weight);
}

void locks_note_flush(struct locks *locks, uint32_t process, uint64_t flush_ns)
{
	ARRAY_AT(&locks->last_flush_ns, process) = flush_ns;
}

static void link_holders(struct locks *locks, const struct profile *profile)
{
	struct open_wait *waits = locks->open_waits.items;
	struct map by_thread = { 0 };

	for (uint32_t at = 0; at < locks->open_waits.count; at++) {
		const struct thread *thread = &profile->threads.items[waits[at].thread];

		*map_at(&by_thread, pair_key(thread->process, thread->tid)) = at + 1;
	}
	for (size_t at = 0; at < locks->open_waits.count; at++) {
		if (waits[at].holder_tid)
			waits[at].holders_wait = *map_at(
				&by_thread, pair_key(locks->all.items[waits[at].lock].process,
						     waits[at].holder_tid));
	}
	map_free(&by_thread);
}

/* Each wait leads to at most one other, so a walk that meets its own trail has found a cycle. A
 * timeout would break it. */
static void find_deadlocks(struct locks *locks)
{
	struct open_wait *waits = locks->open_waits.items;
	uint32_t *walk_of = allocate(locks->open_waits.count, sizeof *walk_of);

	for (uint32_t first = 1; first <= locks->open_waits.count; first++) {
		uint32_t at = first;

		while (at && !walk_of[at - 1]) {
			walk_of[at - 1] = first;
			at = waits[at - 1].has_timeout ? 0 : waits[at - 1].holders_wait;
		}
		if (!at || walk_of[at - 1] != first)
			continue;
		for (locks->deadlocks++; !waits[at - 1].deadlock; at = waits[at - 1].holders_wait)
			waits[at - 1].deadlock = locks->deadlocks;
	}
	free(walk_of);
}

static int by_age(const void *a, const void *b)
{
	return compare_descending(((const struct open_wait *)a)->age_ns,
				  ((const struct open_wait *)b)->age_ns);
}

void locks_finish(struct locks *locks, const struct profile *profile)
{
	drop_earlier_waits(locks);
	ARRAY_SORT(&locks->open_waits, by_age);
	link_holders(locks, profile);
	find_deadlocks(locks);
}

void locks_free(struct locks *locks)
{
	free(locks->all.items);
	interner_free(&locks->keys);
	tree_free(&locks->cells);
	free(locks->open_waits.items);
	free(locks->last_flush_ns.items);
}
