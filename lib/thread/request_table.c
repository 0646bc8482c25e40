#include "thread/request_table.h"

#include "os/sys.h"
#include "util/free_list.h"

#define SEGMENT_RECORDS 128

static struct tkp_free_list unused;
/* Each is stored once, by anyone; sequentially consistent. */
static struct tkp_request *_Atomic segments[TKP_REQUESTS_MAX / SEGMENT_RECORDS];

static uint64_t number_at(const struct tkp_request_nest *nest, size_t at)
{
	return nest && at < TKP_COUNT(nest->numbers)
		       ? atomic_load_explicit(&nest->numbers[at], memory_order_relaxed)
		       : 0;
}

static void store_number(struct tkp_request_nest *nest, size_t at, uint64_t number)
{
	atomic_store_explicit(&nest->numbers[at], number, memory_order_relaxed);
}

void tkp_request_nest_enter(struct tkp_request_nest *nest, uint64_t number)
{
	tkp_request_nest_leave(nest, number);
	for (size_t at = TKP_COUNT(nest->numbers) - 1; at > 0; at--)
		store_number(nest, at, number_at(nest, at - 1));
	store_number(nest, 0, number);
}

void tkp_request_nest_leave(struct tkp_request_nest *nest, uint64_t number)
{
	bool is_past = false;

	for (size_t at = 0; number_at(nest, at); at++) {
		is_past |= number_at(nest, at) == number;
		if (is_past)
			store_number(nest, at, number_at(nest, at + 1));
	}
}

void tkp_request_nest_copy(struct tkp_request_nest *to, const struct tkp_request_nest *from)
{
	for (size_t at = 0; at < TKP_COUNT(to->numbers); at++)
		store_number(to, at, number_at(from, at));
}

struct tkp_request *tkp_request_at(uint32_t index)
{
	struct tkp_request *segment = atomic_load(&segments[index / SEGMENT_RECORDS]);

	return segment ? segment + index % SEGMENT_RECORDS : NULL;
}

static _Atomic uint32_t *link_of(uint32_t index)
{
	return &tkp_request_at(index)->next;
}

static bool map_segment_of(uint32_t index)
{
	TKP_KEEP_ERRNO();
	struct tkp_request *segment = tkp_map(SEGMENT_RECORDS * sizeof *segment);
	struct tkp_request *none = NULL;

	if (segment &&
	    !atomic_compare_exchange_strong(&segments[index / SEGMENT_RECORDS], &none, segment))
		tkp_unmap(segment, SEGMENT_RECORDS * sizeof *segment);
	return segment != NULL;
}

/* An index without memory is not used again. */
uint32_t tkp_request_claim(void)
{
	uint32_t index = tkp_free_list_take(&unused, TKP_REQUESTS_MAX, link_of);

	return index != TKP_NO_RECORD && (tkp_request_at(index) || map_segment_of(index))
		       ? index
		       : TKP_REQUESTS_MAX;
}

void tkp_request_release(uint32_t index)
{
	tkp_free_list_push(&unused, index, link_of);
}

uint32_t tkp_requests_end(void)
{
	return atomic_load(&unused.end);
}

uint64_t tkp_request_open(uint32_t index)
{
	struct tkp_request *request = tkp_request_at(index);
	uint64_t uses =
		TKP_REQUEST_GET(request, state) >> TKP_REQUEST_FLAG_BITS >> TKP_REQUEST_INDEX_BITS;
	uint64_t uses_max = (UINT64_C(1) << (TKP_REQUEST_NUMBER_BITS - TKP_REQUEST_INDEX_BITS)) - 1;
	uint64_t number = (uses < uses_max ? uses + 1 : 1) << TKP_REQUEST_INDEX_BITS | index;

	/* Pairs with the acquire in tkp_request_find(). */
	atomic_store_explicit(&request->state, number << TKP_REQUEST_FLAG_BITS | TKP_REQUEST_OPEN,
			      memory_order_release);
	return number;
}

static bool is_open_as(uint64_t state, uint64_t number)
{
	return state >> TKP_REQUEST_FLAG_BITS == number && state & TKP_REQUEST_OPEN;
}

struct tkp_request *tkp_request_find(uint64_t number)
{
	struct tkp_request *request = tkp_request_at(tkp_request_index(number));

	/* Pairs with the release in tkp_request_open(). */
	return request && is_open_as(atomic_load_explicit(&request->state, memory_order_acquire),
				     number)
		       ? request
		       : NULL;
}

/* Returns the flags that it had, or 0 if it is not open. */
static unsigned change_flags(uint64_t number, unsigned set, unsigned cleared)
{
	struct tkp_request *request = tkp_request_at(tkp_request_index(number));
	uint64_t state = request ? TKP_REQUEST_GET(request, state) : 0;

	while (is_open_as(state, number)) {
		if (atomic_compare_exchange_weak(&request->state, &state,
						 (state | set) & ~(uint64_t)cleared))
			return state % (1 << TKP_REQUEST_FLAG_BITS);
	}
	return 0;
}

unsigned tkp_request_close(uint64_t number)
{
	return change_flags(number, 0, TKP_REQUEST_OPEN);
}

/* Another thread may have ended the first. */
uint64_t tkp_innermost_open_request(const struct tkp_request_nest *nest)
{
	uint64_t number = number_at(nest, 0);

	for (size_t at = 1; number && !tkp_request_find(number); at++)
		number = number_at(nest, at);
	return number;
}

uint64_t tkp_request_note_sample(const struct tkp_request_nest *nest)
{
	uint64_t number = tkp_innermost_open_request(nest);

	return number && change_flags(number, TKP_REQUEST_SAMPLED, 0) ? number : 0;
}

size_t tkp_whole_pairs_size(const char *text, size_t size)
{
	size_t strings = 0;
	size_t whole = 0;

	for (size_t at = 0; at < size; at++) {
		if (!text[at] && ++strings % 2 == 0)
			whole = at + 1;
	}
	return whole;
}

void tkp_request_keep_labels(struct tkp_request *request, const char *text, size_t size)
{
	if (size > sizeof request->labels)
		size = tkp_whole_pairs_size(text, sizeof request->labels);
	memcpy(request->labels, text, size);
	TKP_REQUEST_SET(request, label_bytes, (uint16_t)size);
}
