/* A record for each open request, and the requests that a thread is in. A request's number is its
 * record's index and, above that, how often the record has been used. So a number that is kept
 * after the request's end matches nothing. Records are never unmapped. All of it is
 * async-signal-safe. */
#ifndef TKP_THREAD_REQUEST_TABLE_H
#define TKP_THREAD_REQUEST_TABLE_H

#include <stdatomic.h>
#include <sys/types.h>

#include "util/util.h"

#define TKP_REQUEST_INDEX_BITS 14
#define TKP_REQUESTS_MAX (1U << TKP_REQUEST_INDEX_BITS)
#define TKP_REQUEST_NUMBER_BITS 54
#define TKP_REQUEST_ID_SIZE 64
#define TKP_REQUEST_LABEL_BYTES 256

/* The low bits of a record's state. The request's number is above them. */
enum tkp_request_flag {
	TKP_REQUEST_OPEN = 1,
	TKP_REQUEST_SAMPLED = 2,
};

#define TKP_REQUEST_FLAG_BITS 2

struct tkp_request {
	/* Whoever clears TKP_REQUEST_OPEN owns the record. The release that opens it publishes the
	 * fields to the acquire in tkp_request_find(). */
	_Alignas(64) _Atomic uint64_t state;
	_Atomic uint32_t next; /* plus one; among the unused, or those that have ended */

	/* Stored by the threads that work on it, which the host keeps in order. They are relaxed
	 * atomics for the flusher's sake, and for a host that does not. */
	_Atomic uint32_t name;
	_Atomic uint64_t begin_ns;
	_Atomic uint64_t duration_ns;
	_Atomic uint64_t queued_ns;
	_Atomic uint64_t queued_since_ns; /* 0 unless it is queued now */
	_Atomic pid_t tid;
	_Atomic uint16_t id_size;
	_Atomic uint16_t label_bytes;
	/* Likewise, but a reader must expect any bytes. */
	char id[TKP_REQUEST_ID_SIZE];
	char labels[TKP_REQUEST_LABEL_BYTES];
};

#define TKP_REQUEST_GET(request, field)                                                            \
	atomic_load_explicit(&(request)->field, memory_order_relaxed)
#define TKP_REQUEST_SET(request, field, value)                                                     \
	atomic_store_explicit(&(request)->field, value, memory_order_relaxed)

/* A thread's or a fiber's, innermost first. The owner stores them, and others read them;
 * relaxed. Of more than these the outermost are forgotten. */
struct tkp_request_nest {
	_Atomic uint64_t numbers[4];
};

void tkp_request_nest_enter(struct tkp_request_nest *nest, uint64_t number);
void tkp_request_nest_leave(struct tkp_request_nest *nest, uint64_t number);
/* With a NULL `from`, it empties `to`. */
void tkp_request_nest_copy(struct tkp_request_nest *to, const struct tkp_request_nest *from);

/* An unused record's index, or TKP_REQUESTS_MAX. */
uint32_t tkp_request_claim(void);
void tkp_request_release(uint32_t index);
/* No record from this index on has been used. */
uint32_t tkp_requests_end(void);
/* NULL if there was no memory for it. */
struct tkp_request *tkp_request_at(uint32_t index);

static inline uint32_t tkp_request_index(uint64_t number)
{
	return number % TKP_REQUESTS_MAX;
}

/* For a claimed record whose fields are set. Returns the request's number. */
uint64_t tkp_request_open(uint32_t index);
/* NULL unless it is open. */
struct tkp_request *tkp_request_find(uint64_t number);
/* Returns the flags that it had, or 0 if it was not open. */
unsigned tkp_request_close(uint64_t number);

/* Its number, or 0. */
uint64_t tkp_innermost_open_request(const struct tkp_request_nest *nest);
/* The same for a sample. The request will then be written. */
uint64_t tkp_request_note_sample(const struct tkp_request_nest *nest);
/* Keeps as many whole pairs as fit, since the thread may clear its labels before the end. */
void tkp_request_keep_labels(struct tkp_request *request, const char *text, size_t size);
/* The size of the whole pairs at the start of `size` bytes. */
size_t tkp_whole_pairs_size(const char *text, size_t size);

#endif
