#include "capture/queue.h"

#include "os/eventcount.h"

#define ITEM_ALIGNMENT 64
#define SEGMENT_SIZE (128 * TKP_KIB)
#define SEGMENTS (TKP_QUEUE_SIZE / SEGMENT_SIZE)
/* The slot of the segment being consumed is not used again until the flusher has emptied it. */
#define CAPACITY (TKP_QUEUE_SIZE - SEGMENT_SIZE)
/* Stacks leave this much to the small items, without which time would go to the wrong place. */
#define RESERVE (TKP_QUEUE_SIZE / 8)
#define SMALL_ITEM_MAX 128
/* The flusher wakes with cold caches, which costs as much as unwinding some dozens of stacks. */
#define BATCH_SEGMENTS 4
/* A consumed segment is kept for use again if it is wanted this soon. */
#define SPARE_SEGMENTS (BATCH_SEGMENTS + 2)
#define LATE_WRITER_NS (20 * TKP_MS)

_Static_assert(sizeof(struct tkp_item) <= ITEM_ALIGNMENT, "padding always has room for a header");

/* Sequentially consistent. A producer raises `writers` and then reads `open`; closing does the
 * reverse. */
static struct {
	char *_Atomic segments[SEGMENTS]; /* filled by anyone, emptied by the flusher */
	atomic_bool open;
	atomic_uint writers;   /* between a reservation and its commit */
	_Atomic uint64_t head; /* moved by producers */
	_Atomic uint64_t tail; /* moved by the flusher */
} queue;

static char *_Atomic *slot_for(uint64_t position)
{
	return &queue.segments[position / SEGMENT_SIZE % SEGMENTS];
}

static bool install(uint64_t position, char *segment)
{
	char *none = NULL;

	return atomic_compare_exchange_strong(slot_for(position), &none, segment);
}

/* NULL without memory. */
static char *map_segment(uint64_t position)
{
	char *segment = atomic_load(slot_for(position));

	if (segment)
		return segment;
	segment = tkp_map_uninherited(SEGMENT_SIZE);
	if (segment && !install(position, segment))
		tkp_unmap(segment, SEGMENT_SIZE);
	return atomic_load(slot_for(position));
}

int tkp_queue_open(void)
{
	/* What a late handler of the last run still reserves lies before this position. */
	uint64_t start = tkp_round_up(atomic_load(&queue.head) + 1, SEGMENT_SIZE);

	atomic_store(&queue.head, start);
	atomic_store(&queue.tail, start);
	if (!map_segment(start) || !map_segment(start + SEGMENT_SIZE)) {
		tkp_queue_close();
		return -ENOMEM;
	}
	atomic_store(&queue.open, true);
	return 0;
}

/* A handler that was preempted may still write to its segment, which then stays mapped. */
void tkp_queue_close(void)
{
	uint64_t deadline_ns = tkp_now_ns() + LATE_WRITER_NS;
	bool is_unused;

	atomic_store(&queue.open, false);
	while (!(is_unused = !atomic_load(&queue.writers)) && tkp_now_ns() < deadline_ns)
		tkp_sleep(LATE_WRITER_NS / 100);
	for (size_t at = 0; at < SEGMENTS; at++) {
		char *segment = atomic_exchange(&queue.segments[at], NULL);

		if (is_unused)
			tkp_unmap(segment, SEGMENT_SIZE);
	}
}

void tkp_queue_after_fork(void)
{
	atomic_store(&queue.open, false);
	atomic_store(&queue.writers, 0);
	for (size_t at = 0; at < SEGMENTS; at++)
		atomic_store(&queue.segments[at], NULL);
}

static struct tkp_item *item_at(uint64_t position)
{
	char *segment = atomic_load(slot_for(position));

	return segment ? (struct tkp_item *)(segment + position % SEGMENT_SIZE) : NULL;
}

static uint64_t seal_for(uint64_t position)
{
	return tkp_mix(position) | 1;
}

static struct tkp_item *begin_item(char *segment, uint64_t position, size_t size,
				   tkp_item_fn *deliver)
{
	struct tkp_item *item = (struct tkp_item *)(segment + position % SEGMENT_SIZE);

	item->position = position;
	item->size = (uint32_t)size;
	item->deliver = deliver;
	item->value = 0;
	return item;
}

static void seal(struct tkp_item *item)
{
	/* Pairs with the acquire in tkp_queue_item(). */
	atomic_store_explicit(&item->seal, seal_for(item->position), memory_order_release);
}

void tkp_queue_commit(struct tkp_item *item)
{
	seal(item);
	atomic_fetch_sub(&queue.writers, 1);
}

/* An item never spans two segments. They are looked up before the claim, since the slots may be
 * another run's by the time that a preempted producer goes on. */
static struct tkp_item *claim(tkp_item_fn *deliver, size_t size)
{
	size_t limit = CAPACITY - (size > SMALL_ITEM_MAX ? RESERVE : 0);
	uint64_t head = atomic_load(&queue.head);

	for (;;) {
		size_t to_end = SEGMENT_SIZE - head % SEGMENT_SIZE;
		size_t padding = size > to_end ? to_end : 0;
		uint64_t start = head;
		char *padded;
		char *segment;

		if (!atomic_load(&queue.open) || size > SEGMENT_SIZE ||
		    tkp_sat_sub(head, atomic_load(&queue.tail)) + padding + size > limit)
			return NULL;
		padded = atomic_load(slot_for(head));
		segment = map_segment(head + padding);
		if (!segment || (padding && !padded)) {
			head = atomic_load(&queue.head);
			if (head == start)
				return NULL;
		} else if (atomic_compare_exchange_weak(&queue.head, &head,
							head + padding + size)) {
			if (padding)
				seal(begin_item(padded, start, padding, NULL));
			return begin_item(segment, start + padding, size, deliver);
		}
	}
}

struct tkp_item *tkp_queue_reserve(tkp_item_fn *deliver, pid_t tid, uint64_t time_ns,
				   size_t body_size)
{
	struct tkp_item *item;

	atomic_fetch_add(&queue.writers, 1);
	item = claim(deliver, tkp_round_up(sizeof *item + body_size, ITEM_ALIGNMENT));
	if (!item) {
		atomic_fetch_sub(&queue.writers, 1);
		return NULL;
	}
	item->tid = tid;
	item->time_ns = time_ns;
	return item;
}

bool tkp_queue_is_half_full(void)
{
	return tkp_queue_head() - tkp_queue_tail() >= TKP_QUEUE_SIZE / 2;
}

bool tkp_queue_wants_draining(void)
{
	return tkp_queue_head() - tkp_queue_tail() >= BATCH_SEGMENTS * SEGMENT_SIZE;
}

bool tkp_queue_post(tkp_item_fn *deliver, pid_t tid, uint64_t time_ns, uint64_t value)
{
	struct tkp_item *item = tkp_queue_reserve(deliver, tid, time_ns, 0);

	if (!item)
		return false;
	item->value = value;
	tkp_queue_commit(item);
	return true;
}

uint64_t tkp_queue_head(void)
{
	return atomic_load(&queue.head);
}

uint64_t tkp_queue_tail(void)
{
	return atomic_load(&queue.tail);
}

const struct tkp_item *tkp_queue_item(uint64_t position)
{
	struct tkp_item *item = item_at(position);

	/* Pairs with the release in seal(). */
	if (item && atomic_load_explicit(&item->seal, memory_order_acquire) == seal_for(position))
		return item;
	return NULL;
}

bool tkp_queue_may_hold_stacks(void)
{
	const struct tkp_item *item;

	for (uint64_t at = tkp_queue_tail(); at < tkp_queue_head(); at += item->size) {
		item = tkp_queue_item(at);
		if (!item || item->size > SMALL_ITEM_MAX)
			return true;
	}
	return false;
}

static void recycle(uint64_t position)
{
	char *segment = atomic_exchange(slot_for(position), NULL);
	uint64_t head = tkp_queue_head();

	for (unsigned ahead = 0; ahead <= SPARE_SEGMENTS; ahead++) {
		uint64_t wanted_at = head + ahead * SEGMENT_SIZE;

		if (wanted_at - position <= TKP_QUEUE_SIZE && install(wanted_at, segment))
			return;
	}
	tkp_unmap(segment, SEGMENT_SIZE);
}

void tkp_queue_consume(uint64_t position)
{
	uint64_t start = tkp_queue_tail() / SEGMENT_SIZE * SEGMENT_SIZE;

	for (; start + SEGMENT_SIZE <= position; start += SEGMENT_SIZE)
		recycle(start);
	atomic_store(&queue.tail, position);
}
