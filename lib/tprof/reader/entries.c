/* Decodes the events of the heap, of requests and of locks. */
#include "tprof/reader/stream.h"

static struct tickprof_thread *get_thread(struct tkp_definitions *definitions, struct tkp_input *in)
{
	struct tkp_thread_definition *thread = tkp_defined(
		definitions, TKP_THREADS, tkp_get_number(in), &definitions->unknown_thread);

	return &thread->public;
}

static struct tickprof_stack *get_stack(struct tkp_definitions *definitions, struct tkp_input *in)
{
	return tkp_defined(definitions, TKP_STACKS, tkp_get_number(in),
			   &definitions->unknown_stack);
}

static struct tickprof_label_set *get_labels(struct tkp_definitions *definitions,
					     struct tkp_input *in)
{
	return tkp_defined(definitions, TKP_LABEL_SETS, tkp_get_number(in),
			   &definitions->no_labels);
}

static const char *get_request_text(struct tkp_input *in,
				    char text[static TKP_REQUEST_TEXT_MAX + 1])
{
	struct tkp_input span = tkp_get_span(in);
	size_t length = tkp_min((size_t)(span.end - span.at), TKP_REQUEST_TEXT_MAX);

	memcpy(text, span.at, length);
	text[length] = '\0';
	return text;
}

/* No entry is later than its chunk. */
static uint64_t real_time(const struct tkp_stream *stream, uint64_t monotonic_ns)
{
	return tkp_real_time(&stream->header, tkp_min(monotonic_ns, stream->header.last_ns));
}

bool tkp_read_heap_entry(struct tkp_stream *stream)
{
	struct tkp_definitions *definitions = &stream->definitions;
	struct tickprof_heap_entry *entry = &stream->heap;
	struct tkp_input *in = &stream->heap_entries;
	uint64_t kind = tkp_get_number(in);

	if (kind > TICKPROF_HEAP_RESIDENT)
		tkp_input_fail(in);
	stream->heap_ns += tkp_get_number(in) * TKP_US;
	*entry = (struct tickprof_heap_entry){ .kind = (uint32_t)kind,
					       .time_ns = real_time(stream, stream->heap_ns),
					       .bytes = tkp_get_number(in) };
	if (!tkp_heap_kind_has_blocks(kind))
		return !in->bad;
	entry->thread = get_thread(definitions, in);
	entry->stack = get_stack(definitions, in);
	entry->labels = get_labels(definitions, in);
	entry->samples = tkp_get_number(in);
	entry->count = tkp_get_number(in);
	entry->bytes_deviation = tkp_get_number(in);
	entry->count_deviation = tkp_get_number(in);
	entry->request = kind == TICKPROF_HEAP_ALLOC ? tkp_get_number(in) : 0;
	return !in->bad;
}

bool tkp_read_latencies(struct tkp_stream *stream, struct tkp_input *in)
{
	struct tickprof_latency_bucket *buckets = stream->request_storage->buckets;
	struct tickprof_latencies *latencies = &stream->latencies;
	uint32_t next = 0;

	latencies->name = get_request_text(in, stream->request_storage->name);
	latencies->period_ns = tkp_get_number(in);
	latencies->max_ns = tkp_get_number(in);
	latencies->open = tkp_get_number(in);
	latencies->bucket_count = tkp_get_number(in);
	latencies->buckets = buckets;
	for (size_t at = 0; at < latencies->bucket_count && !in->bad; at++, next++) {
		uint64_t skipped = tkp_get_number(in);

		if (skipped >= TKP_LATENCY_BUCKETS - next)
			return false;
		next += (uint32_t)skipped;
		buckets[at].low_ns = tkp_latency_of_bucket(next);
		buckets[at].high_ns = tkp_latency_of_bucket(next + 1);
		buckets[at].count = tkp_get_number(in);
		buckets[at].queued_ns = tkp_get_number(in);
	}
	return !in->bad;
}

bool tkp_read_request(struct tkp_stream *stream, struct tkp_input *in)
{
	struct tickprof_request_entry *request = &stream->request;

	request->number = tkp_get_number(in);
	request->is_open = tkp_get_number(in) != 0;
	request->name = get_request_text(in, stream->request_storage->name);
	request->id = get_request_text(in, stream->request_storage->id);
	request->labels = get_labels(&stream->definitions, in);
	request->tid = (uint32_t)tkp_get_number(in);
	request->begin_ns = real_time(stream, tkp_get_number(in));
	request->duration_ns = tkp_get_number(in);
	request->queued_ns = tkp_get_number(in);
	return !in->bad;
}

bool tkp_read_lock_entry(struct tkp_stream *stream, struct tkp_input *in)
{
	struct tkp_definitions *definitions = &stream->definitions;
	struct tickprof_lock_entry *entry = &stream->lock;
	uint64_t kind = tkp_get_number(in);

	entry->kind = (uint32_t)kind;
	entry->time_ns =
		real_time(stream, tkp_sat_sub(stream->header.last_ns, tkp_get_number(in) * TKP_US));
	entry->thread = get_thread(definitions, in);
	entry->stack = get_stack(definitions, in);
	entry->labels = get_labels(definitions, in);
	entry->request = tkp_get_number(in);
	entry->address = tkp_get_number(in);
	entry->module = tkp_defined(definitions, TKP_MODULES, tkp_get_number(in), NULL);
	entry->module_address = tkp_get_number(in);
	entry->ns = tkp_get_number(in);
	entry->deviation_ns = tkp_get_number(in);
	entry->count = tkp_get_number(in);
	entry->holder_tid = (uint32_t)tkp_get_number_or(in, 0);
	entry->has_timeout = tkp_get_number_or(in, 0) != 0;
	return !in->bad && kind <= TICKPROF_LOCK_OPEN_WAIT;
}
