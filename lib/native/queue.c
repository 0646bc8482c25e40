#include "native/queue.h"

#include <sys/mman.h>

#include "base/unsteady.h"
#include "capture/sample.h"

#define ITEM_ALIGNMENT 64
#define DRAIN_AT (TKP_QUEUE_SIZE / 8)
/* Stacks leave this much to the small items, without which time would go to the wrong place. */
#define RESERVE (TKP_QUEUE_SIZE / 8)

_Static_assert(sizeof(struct tkp_item) <= ITEM_ALIGNMENT, "padding always has room for a header");

/* Sequentially consistent. */
static struct {
	char *bytes; /* set once, before `open` */
	atomic_bool open;
	_Atomic uint64_t head; /* moved by producers */
	_Atomic uint64_t tail; /* moved by the flusher */
} queue;

int tkp_queue_open(void)
{
	if (!queue.bytes) {
		queue.bytes = tkp_map(TKP_QUEUE_SIZE);
		if (!queue.bytes)
			return -ENOMEM;
		TKP_SYS(SYS_madvise, queue.bytes, TKP_QUEUE_SIZE, MADV_WIPEONFORK);
	}
	/* A late handler may have left an item that the last close then wiped. */
	atomic_store(&queue.tail, atomic_load(&queue.head));
	atomic_store(&queue.open, true);
	return 0;
}

/* A handler that is still writing does so a whole lap ahead of the next run's items. */
void tkp_queue_close(void)
{
	atomic_store(&queue.open, false);
	TKP_SYS(SYS_madvise, queue.bytes, TKP_QUEUE_SIZE, MADV_DONTNEED);
}

void tkp_queue_after_fork(void)
{
	atomic_store(&queue.open, false);
}

static struct tkp_item *item_at(uint64_t position)
{
	return (struct tkp_item *)(queue.bytes + position % TKP_QUEUE_SIZE);
}

static uint64_t seal_for(uint64_t position)
{
	return tkp_mix(position) | 1;
}

static struct tkp_item *begin_item(uint64_t position, size_t size, enum tkp_item_kind kind)
{
	struct tkp_item *item = item_at(position);

	item->position = position;
	item->size = (uint32_t)size;
	item->kind = kind;
	item->value = 0;
	return item;
}

void tkp_queue_commit(struct tkp_item *item)
{
	/* Pairs with the acquire in tkp_queue_item(). */
	atomic_store_explicit(&item->seal, seal_for(item->position), memory_order_release);
}

struct tkp_item *tkp_queue_reserve(enum tkp_item_kind kind, pid_t tid, uint64_t time_ns,
				   size_t body_size)
{
	size_t size = tkp_round_up(sizeof(struct tkp_item) + body_size, ITEM_ALIGNMENT);
	size_t limit =
		TKP_QUEUE_SIZE - (kind == TKP_ITEM_CPU || kind == TKP_ITEM_BLOCKED ? RESERVE : 0);
	uint64_t head = atomic_load(&queue.head);
	struct tkp_item *item;
	size_t padding;
	uint64_t used;

	if (!atomic_load(&queue.open))
		return NULL;
	do {
		size_t to_end = TKP_QUEUE_SIZE - head % TKP_QUEUE_SIZE;

		padding = size > to_end ? to_end : 0;
		used = tkp_excess(head, atomic_load(&queue.tail));
		if (used + padding + size > limit)
			return NULL;
	} while (!atomic_compare_exchange_weak(&queue.head, &head, head + padding + size));
	if (padding)
		tkp_queue_commit(begin_item(head, padding, TKP_ITEM_PADDING));
	if (used < DRAIN_AT && used + padding + size >= DRAIN_AT)
		tkp_bell_ring(&tkp_flusher_bell);
	item = begin_item(head + padding, size, kind);
	item->tid = tid;
	item->time_ns = time_ns;
	return item;
}

struct tkp_item *tkp_queue_reserve_capture(enum tkp_item_kind kind, pid_t tid, uint64_t time_ns,
					   struct tkp_lane *lane, size_t stack_bytes)
{
	uint32_t label_bytes = 0;
	struct tkp_capture *capture;
	struct tkp_item *item;
	uint32_t depth = 0;

	if (lane) {
		/* Pairs with the release in tickprof_store_(). */
		depth = __atomic_load_n(&lane->abi.depth, __ATOMIC_ACQUIRE);
		depth = (uint32_t)tkp_min(depth, TICKPROF_ABI_FRAMES);
		tkp_copy_unsteady(&label_bytes, &lane->labels.size, sizeof label_bytes);
		if (label_bytes > TKP_LABEL_BYTES || atomic_load(&lane->labels_changing))
			label_bytes = 0;
	}
	item = tkp_queue_reserve(kind, tid, time_ns,
				 sizeof *capture +
					 (depth + tkp_words(label_bytes)) * sizeof(uint64_t) +
					 stack_bytes);
	if (!item)
		return NULL;
	capture = tkp_item_body(item);
	capture->registers.known = 0;
	capture->depth = depth;
	capture->label_bytes = label_bytes;
	capture->stack_bytes = 0;
	capture->in_kernel = false;
	for (uint32_t at = 0; at < depth; at++)
		capture->frames[at] = __atomic_load_n(&lane->abi.frames[at], __ATOMIC_RELAXED);
	if (label_bytes)
		tkp_copy_unsteady(tkp_capture_labels(capture), lane->labels.text, label_bytes);
	return item;
}

bool tkp_queue_post(enum tkp_item_kind kind, pid_t tid, uint64_t time_ns, uint64_t value)
{
	struct tkp_item *item = tkp_queue_reserve(kind, tid, time_ns, 0);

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

	/* Pairs with the release in tkp_queue_commit(). */
	return atomic_load_explicit(&item->seal, memory_order_acquire) == seal_for(position) ? item
											     : NULL;
}

void tkp_queue_consume(uint64_t position)
{
	atomic_store(&queue.tail, position);
}
