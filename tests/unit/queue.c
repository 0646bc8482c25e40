/* The queue from signal handlers to the flusher. The main thread is the consumer. */
#include <pthread.h>
#include <sys/mman.h>

#include "capture/capture.h"
#include "os/eventcount.h"
#include "unit.h"

static void ignore(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	(void)pipeline;
	(void)item;
}

#define PRODUCERS 4
#define STACK_SIZE (32 * TKP_KIB)
#define STACKS_MAX (TKP_QUEUE_SIZE / STACK_SIZE)
#define WAIT_NS (60 * TKP_SECOND)
#define POLL_NS (50 * TKP_US)

struct producer {
	pthread_t thread;
	uint64_t limit;
	uint64_t sent; /* the thread's until it is joined */
	pid_t id;
	atomic_bool stop;
};

/* Mostly small, with now and then one as large as a stack. */
static size_t words_of(pid_t id, uint64_t number)
{
	uint64_t seed = (uint64_t)id << 32 | 2 * number;
	uint64_t bound = draw(&seed, 8) ? 32 : TKP_STACK_COPY_MAX / sizeof(uint64_t);

	return draw(&seed, bound);
}

static uint64_t word_of(pid_t id, uint64_t number, size_t at)
{
	return (uint64_t)id << 56 | number << 16 | at;
}

static struct tkp_item *reserve_numbered(pid_t id, uint64_t number)
{
	return tkp_queue_reserve(ignore, id, number, words_of(id, number) * sizeof(uint64_t));
}

static void fill_and_commit(struct tkp_item *item, pid_t id, uint64_t number)
{
	uint64_t *body = tkp_item_body(item);

	for (size_t at = words_of(id, number); at-- > 0;)
		body[at] = word_of(id, number, at);
	tkp_queue_commit(item);
}

static bool is_whole(const struct tkp_item *item)
{
	const uint64_t *body = tkp_item_body(item);

	for (size_t at = words_of(item->tid, item->time_ns); at-- > 0;) {
		if (body[at] != word_of(item->tid, item->time_ns, at))
			return false;
	}
	return true;
}

static void *produce(void *argument)
{
	struct producer *producer = argument;

	while (producer->sent < producer->limit && !atomic_load(&producer->stop)) {
		struct tkp_item *item = reserve_numbered(producer->id, producer->sent);

		if (item)
			fill_and_commit(item, producer->id, producer->sent++);
		else
			tkp_sleep(POLL_NS);
	}
	return NULL;
}

static void start_producer(struct producer *producer, pid_t id, uint64_t limit)
{
	*producer = (struct producer){ .id = id, .limit = limit };
	assert_int_equal(pthread_create(&producer->thread, NULL, produce, producer), 0);
}

static void stop_producer(struct producer *producer)
{
	atomic_store(&producer->stop, true);
	pthread_join(producer->thread, NULL);
}

static void consume(const struct tkp_item *item)
{
	tkp_queue_consume(tkp_queue_tail() + item->size);
}

/* The oldest item that is not padding, or NULL if it is not complete. */
static const struct tkp_item *oldest(void)
{
	const struct tkp_item *item;

	while ((item = tkp_queue_item(tkp_queue_tail())) && !item->deliver)
		consume(item);
	return item;
}

static const struct tkp_item *await_oldest(void)
{
	uint64_t deadline_ns = tkp_now_ns() + WAIT_NS;
	const struct tkp_item *item;

	while (!(item = oldest()) && tkp_now_ns() < deadline_ns)
		tkp_sleep(POLL_NS);
	return item;
}

/* Returns how many fitted. Each has its index as its time. */
static size_t fill_with_stacks(const void *places[STACKS_MAX])
{
	struct tkp_item *item;
	size_t count = 0;

	while ((item = tkp_queue_reserve(ignore, 1, count, STACK_SIZE))) {
		tkp_queue_commit(item);
		assert_true(count < STACKS_MAX);
		places[count++] = item;
	}
	return count;
}

static void consume_in_order(size_t from, size_t to)
{
	for (size_t number = from; number < to; number++) {
		const struct tkp_item *item = oldest();

		assert_non_null(item);
		assert_int_equal(item->time_ns, number);
		consume(item);
	}
}

static size_t count_mapped(const void *const *places, size_t count)
{
	uintptr_t page_size = (uintptr_t)getpagesize();
	unsigned char resident;
	size_t mapped = 0;

	for (size_t at = 0; at < count; at++)
		mapped += !mincore((void *)((uintptr_t)places[at] & -page_size), 1, &resident);
	return mapped;
}

TEST(queue_delivers_each_item_once_whole_and_in_its_producers_order)
{
	static struct producer producers[PRODUCERS];
	const uint64_t each = 2500;
	uint64_t received[PRODUCERS] = { 0 };
	uint64_t start;

	assert_int_equal(tkp_queue_open(), 0);
	start = tkp_queue_head();
	for (pid_t id = 0; id < PRODUCERS; id++)
		start_producer(&producers[id], id, each);
	for (uint64_t count = 0; count < PRODUCERS * each; count++) {
		const struct tkp_item *item = await_oldest();

		if (!item || item->tid < 0 || item->tid >= PRODUCERS ||
		    item->time_ns != received[item->tid] || !is_whole(item))
			break;
		received[item->tid]++;
		consume(item);
	}
	/* A failed assertion must leave no producer running. */
	for (pid_t id = 0; id < PRODUCERS; id++)
		stop_producer(&producers[id]);
	tkp_queue_close();
	for (pid_t id = 0; id < PRODUCERS; id++)
		assert_int_equal(received[id], each);
	assert_int_equal(tkp_queue_tail(), tkp_queue_head());
	assert_true(tkp_queue_head() - start > 4 * TKP_QUEUE_SIZE);
}

TEST(queue_shows_an_item_only_once_it_is_committed)
{
	struct tkp_item *first;

	assert_int_equal(tkp_queue_open(), 0);
	first = tkp_queue_reserve(ignore, 1, 0, 100);
	assert_non_null(first);
	assert_true(tkp_queue_post(ignore, 2, 1, 0));
	assert_null(oldest());
	tkp_queue_commit(first);
	consume_in_order(0, 2);
	assert_null(oldest());
	tkp_queue_close();
}

TEST(queue_refuses_when_full_and_recovers)
{
	const void *places[STACKS_MAX];

	assert_int_equal(tkp_queue_open(), 0);
	for (int round = 0; round < 3; round++) {
		size_t count = fill_with_stacks(places);
		uint64_t head = tkp_queue_head();

		assert_in_range(count, STACKS_MAX / 2, STACKS_MAX);
		assert_true(tkp_queue_wants_draining());
		assert_null(tkp_queue_reserve(ignore, 1, 0, STACK_SIZE));
		assert_int_equal(tkp_queue_head(), head);
		consume_in_order(0, count);
		assert_null(oldest());
		assert_false(tkp_queue_wants_draining());
	}
	tkp_queue_close();
}

TEST(queue_has_room_for_small_items_when_stacks_do_not_fit)
{
	const void *places[STACKS_MAX];
	size_t stacks;
	size_t count;

	assert_int_equal(tkp_queue_open(), 0);
	stacks = count = fill_with_stacks(places);
	while (count < TKP_QUEUE_SIZE && tkp_queue_post(ignore, 1, count, 0))
		count++;
	assert_in_range(count - stacks, 16000, 20000);
	consume_in_order(0, count);
	assert_null(oldest());
	tkp_queue_close();
}

TEST(queue_unmaps_its_segments_as_it_drains)
{
	const size_t spare = 24; /* the stacks of eight segments */
	const void *places[STACKS_MAX];
	size_t count;

	assert_int_equal(tkp_queue_open(), 0);
	count = fill_with_stacks(places);
	assert_int_equal(count_mapped(places, count), count);
	consume_in_order(0, count / 2);
	assert_in_range(count_mapped(places, count), count / 2, count / 2 + spare);
	consume_in_order(count / 2, count);
	assert_in_range(count_mapped(places, count), 1, spare);
	tkp_queue_close();
	assert_int_equal(count_mapped(places, count), 0);
}

TEST(queue_keeps_a_late_commit_out_of_the_next_run)
{
	struct tkp_item *late;

	assert_int_equal(tkp_queue_open(), 0);
	late = reserve_numbered(1, 7);
	assert_non_null(late);
	tkp_queue_close();
	assert_int_equal(count_mapped(&(const void *){ late }, 1), 1);
	assert_false(tkp_queue_post(ignore, 1, 0, 0));
	assert_int_equal(tkp_queue_open(), 0);
	assert_true(tkp_queue_post(ignore, 2, 0, 0));
	fill_and_commit(late, 1, 7);
	consume_in_order(0, 1);
	assert_null(oldest());
	tkp_queue_close();
}

TEST(queue_closes_and_reopens_under_a_running_producer)
{
	static struct producer producer;
	const unsigned runs = 20;
	const unsigned each = 50;
	uint64_t next = 0;
	unsigned good = 0;

	start_producer(&producer, 1, UINT64_MAX);
	for (unsigned run = 0; run < runs && good == run * each && tkp_queue_open() == 0; run++) {
		for (unsigned count = 0; count < each; count++, good++) {
			const struct tkp_item *item = await_oldest();

			/* Closing drops what is queued, so there may be a gap between runs. */
			if (!item || !is_whole(item) ||
			    (count ? item->time_ns != next : item->time_ns < next))
				break;
			next = item->time_ns + 1;
			consume(item);
		}
		tkp_queue_close();
	}
	stop_producer(&producer);
	assert_int_equal(good, runs * each);
}
