/* A queue of 64-bit words from one producer to one consumer. Positions only grow. */
#ifndef TKP_THREAD_RING_H
#define TKP_THREAD_RING_H

#include <stdatomic.h>

#include "util/util.h"

#define TKP_RING_WORDS 8192

struct tkp_ring {
	_Atomic uint64_t head; /* stored by the producer */
	_Atomic uint64_t tail; /* stored by the consumer */
	uint64_t *words;       /* fixed */
};

static inline size_t tkp_words(size_t bytes)
{
	return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static inline uint64_t tkp_ring_head(struct tkp_ring *ring)
{
	/* Pairs with the release in tkp_ring_publish(). */
	return atomic_load_explicit(&ring->head, memory_order_acquire);
}

static inline uint64_t tkp_ring_tail(struct tkp_ring *ring)
{
	/* Pairs with the release in tkp_ring_consume(). */
	return atomic_load_explicit(&ring->tail, memory_order_acquire);
}

/* In words. */
static inline uint64_t tkp_ring_room(struct tkp_ring *ring)
{
	return TKP_RING_WORDS - (tkp_ring_head(ring) - tkp_ring_tail(ring));
}

/* Does nothing if a signal handler has moved the head from `start` meanwhile. */
static inline void tkp_ring_publish(struct tkp_ring *ring, uint64_t start, uint64_t head)
{
	/* Hands the words to the acquire in tkp_ring_head(). */
	atomic_compare_exchange_strong_explicit(&ring->head, &start, head, memory_order_release,
						memory_order_relaxed);
}

static inline void tkp_ring_consume(struct tkp_ring *ring, uint64_t tail)
{
	/* Hands the space to the acquire in tkp_ring_tail(). */
	atomic_store_explicit(&ring->tail, tail, memory_order_release);
}

static inline size_t tkp_ring_bytes_to_end(uint64_t position)
{
	return (TKP_RING_WORDS - position % TKP_RING_WORDS) * sizeof(uint64_t);
}

/* Both return the position after the data, which is padded to a word. */
static inline uint64_t tkp_ring_write(struct tkp_ring *ring, uint64_t position, const void *data,
				      size_t size)
{
	size_t first = tkp_min(size, tkp_ring_bytes_to_end(position));

	memcpy(&ring->words[position % TKP_RING_WORDS], data, first);
	memcpy(ring->words, (const char *)data + first, size - first);
	return position + tkp_words(size);
}

static inline uint64_t tkp_ring_read(const struct tkp_ring *ring, uint64_t position, void *data,
				     size_t size)
{
	size_t first = tkp_min(size, tkp_ring_bytes_to_end(position));

	memcpy(data, &ring->words[position % TKP_RING_WORDS], first);
	memcpy((char *)data + first, ring->words, size - first);
	return position + tkp_words(size);
}

#endif
