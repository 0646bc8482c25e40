/* A stream is the chunks that share one set of tables, read a record at a time. Its times never go
 * back. */
#ifndef TKP_TPROF_READER_STREAM_H
#define TKP_TPROF_READER_STREAM_H

#include "tprof/reader/catalog.h"
#include "tprof/reader/definitions.h"
#include "util/latency.h"

struct tkp_buffer {
	uint8_t *bytes;
	size_t capacity;
};

struct tkp_event_values {
	struct tickprof_value all[TKP_EVENT_FIELDS_MAX];
	char texts[TKP_TEXT_MAX + TKP_EVENT_FIELDS_MAX]; /* cut to fit */
};

/* What records of requests point to. */
struct tkp_request_storage {
	char name[TKP_REQUEST_TEXT_MAX + 1];
	char id[TKP_REQUEST_TEXT_MAX + 1];
	struct tickprof_latency_bucket buckets[TKP_LATENCY_BUCKETS];
};

struct tkp_stream {
	struct tickprof_record record; /* the current one */
	struct tickprof_sample sample;
	struct tickprof_counters counters;
	uint64_t tables_id;

	struct tkp_catalog *catalog;
	uint64_t seek_ns; /* earlier records are passed over */
	uint64_t from_ns; /* earlier chunks' events are not inflated */
	uint64_t first_chunk;
	const struct tkp_extent *extent;
	const struct tkp_extent *extents_end;
	uint64_t offset; /* of the next chunk */
	uint64_t next_sequence;

	/* The current chunk. */
	struct tkp_chunk_header header;
	uint64_t chunk_offset;
	struct tkp_buffer inflated;
	struct tkp_input events;

	/* The current record of samples. */
	struct tkp_input samples;
	uint64_t samples_record;
	uint64_t sample_ns;
	struct tkp_thread_definition *thread;
	struct tkp_input sample_requests;
	uint64_t
		samples_to_request; /* counts down to the next sample that has one; 0 if none has */

	/* The current record of kernel events. */
	struct tkp_input kernel_events;
	uint64_t event_ns;
	struct tickprof_event event;
	struct tkp_event_values *values; /* allocated at the first kernel event */

	/* The current record of the heap. */
	struct tkp_input heap_entries;
	uint64_t heap_ns;
	struct tickprof_heap_entry heap;

	struct tickprof_latencies latencies;
	struct tickprof_request_entry request;
	struct tkp_request_storage *request_storage; /* allocated when it is first needed */
	struct tickprof_lock_entry lock;

	char *notice; /* the latest */

	struct tkp_definitions definitions;
};

/* Returns NULL if there is no memory. */
struct tkp_stream *tkp_stream_open(struct tkp_catalog *catalog, const struct tkp_extent *extents,
				   size_t count, uint64_t from_ns, uint64_t first_chunk);
/* Returns 1 with a new current record, 0 at the end, or -errno. */
int tkp_stream_advance(struct tkp_stream *stream);
void tkp_stream_close(struct tkp_stream *stream);

/* For stream.c. Takes in the next chunk's definitions and sets `events`, which stay empty if they
 * are damaged or too early. Returns 1, 0 at the end, or -errno. */
int tkp_stream_load_chunk(struct tkp_stream *stream);
void tkp_stream_warn(struct tkp_stream *stream, const char *problem, const char *consequence);

/* In entries.c. Each fills in the stream's field of its kind, and returns false if the input is
 * malformed. */
bool tkp_read_heap_entry(struct tkp_stream *stream);
bool tkp_read_latencies(struct tkp_stream *stream, struct tkp_input *in);
bool tkp_read_request(struct tkp_stream *stream, struct tkp_input *in);
bool tkp_read_lock_entry(struct tkp_stream *stream, struct tkp_input *in);

#endif
