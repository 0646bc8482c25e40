/* Decodes a chunk's events. */
#include "tprof/reader/stream.h"

#include <stdlib.h>

struct tkp_stream *tkp_stream_open(struct tkp_catalog *catalog, const struct tkp_extent *extents,
				   size_t count, uint64_t from_ns, uint64_t first_chunk)
{
	struct tkp_stream *stream = calloc(1, sizeof *stream);

	if (!stream)
		return NULL;
	stream->tables_id = extents->tables_id;
	stream->catalog = catalog;
	stream->seek_ns = from_ns;
	stream->from_ns = catalog->opts.earlier_notice ? 0 : from_ns;
	stream->first_chunk = first_chunk;
	stream->extent = extents;
	stream->extents_end = extents + count;
	stream->offset = extents->start;
	stream->record.stream_id = extents->tables_id;
	stream->record.time_ns = extents->first_ns;
	stream->record.process = &stream->definitions.process;
	tkp_definitions_init(&stream->definitions, catalog);
	return stream;
}

void tkp_stream_close(struct tkp_stream *stream)
{
	tkp_definitions_free(&stream->definitions);
	free(stream->inflated.bytes);
	free(stream->values);
	free(stream->request_storage);
	free(stream->notice);
	free(stream);
}

static void set_record(struct tkp_stream *stream, enum tickprof_record_type type,
		       uint64_t monotonic_ns)
{
	struct tickprof_record *record = &stream->record;

	record->type = type;
	record->chunk = stream->header.sequence;
	record->monotonic_ns = tkp_min(monotonic_ns, stream->header.last_ns);
	record->time_ns =
		tkp_max(record->time_ns, tkp_real_time(&stream->header, record->monotonic_ns));
	record->sample = type == TICKPROF_RECORD_SAMPLE ? &stream->sample : NULL;
	record->counters = type == TICKPROF_RECORD_COUNTERS ? &stream->counters : NULL;
	record->event = type == TICKPROF_RECORD_EVENT ? &stream->event : NULL;
	record->notice = type == TICKPROF_RECORD_NOTICE ? stream->notice : NULL;
	record->heap = type == TICKPROF_RECORD_HEAP ? &stream->heap : NULL;
	record->latencies = type == TICKPROF_RECORD_LATENCIES ? &stream->latencies : NULL;
	record->request = type == TICKPROF_RECORD_REQUEST ? &stream->request : NULL;
	record->lock = type == TICKPROF_RECORD_LOCK ? &stream->lock : NULL;
}

static void switch_thread(struct tkp_stream *stream, uint64_t id)
{
	struct tkp_definitions *definitions = &stream->definitions;
	struct tkp_thread_definition *thread =
		tkp_defined(definitions, TKP_THREADS, id, &definitions->unknown_thread);

	stream->thread = thread;
	if (thread->context_record == stream->samples_record)
		return;
	thread->context_record = stream->samples_record;
	thread->context = (struct tkp_sample_context){ 0 };
	thread->stack = &definitions->unknown_stack;
	thread->labels = &definitions->no_labels;
}

/* The samples' requests are in the next record, if they have any. */
static void find_sample_requests(struct tkp_stream *stream)
{
	struct tkp_input rest = stream->events;
	bool has_any = tkp_get_number(&rest) == TKP_RECORD_SAMPLE_REQUESTS;

	stream->sample_requests = tkp_get_span(&rest);
	stream->samples_to_request = has_any ? tkp_get_number(&stream->sample_requests) : 0;
}

static uint64_t read_request_of_sample(struct tkp_stream *stream)
{
	uint64_t request;

	if (!stream->samples_to_request || --stream->samples_to_request > 0)
		return 0;
	request = tkp_get_number(&stream->sample_requests);
	stream->samples_to_request = tkp_get_number_or(&stream->sample_requests, 0);
	return request;
}

static bool read_sample(struct tkp_stream *stream)
{
	struct tkp_definitions *definitions = &stream->definitions;
	struct tickprof_sample *sample = &stream->sample;
	struct tkp_input *in = &stream->samples;
	uint8_t flags = *in->at++;
	struct tkp_thread_definition *thread;

	stream->sample_ns += tkp_get_number(in) * TKP_US;
	if (flags & TKP_SAMPLE_THREAD)
		switch_thread(stream, tkp_get_number(in));
	thread = stream->thread;
	if (flags & TKP_SAMPLE_STACK)
		thread->stack = tkp_defined(definitions, TKP_STACKS, tkp_get_number(in),
					    &definitions->unknown_stack);
	if (flags & TKP_SAMPLE_LABELS)
		thread->labels = tkp_defined(definitions, TKP_LABEL_SETS, tkp_get_number(in),
					     &definitions->no_labels);
	sample->thread = &thread->public;
	sample->stack = thread->stack;
	sample->labels = thread->labels;
	sample->count = flags & TKP_SAMPLE_COUNT ? tkp_get_number(in) : 1;
	sample->wall_ns = flags & TKP_SAMPLE_WALL ? tkp_get_number(in)
						  : sample->count * thread->context.wall_each_ns;
	if (flags & TKP_SAMPLE_CPU)
		sample->cpu_ns = tkp_get_number(in);
	else
		sample->cpu_ns =
			flags & TKP_SAMPLE_IDLE ? 0 : sample->count * thread->context.cpu_each_ns;
	sample->request = read_request_of_sample(stream);
	tkp_sample_context_learn(&thread->context, sample->count, sample->wall_ns, sample->cpu_ns);
	if (flags & 0x80)
		tkp_input_fail(in);
	set_record(stream, TICKPROF_RECORD_SAMPLE, stream->sample_ns);
	return !in->bad;
}

static bool read_counters(struct tkp_stream *stream, struct tkp_input *in)
{
	struct tickprof_counters *counters = &stream->counters;
	uint64_t causes;

	*counters = (struct tickprof_counters){ 0 };
	counters->ticks = tkp_get_number(in);
	counters->late_ticks = tkp_get_number(in);
	counters->profiler_cpu_ns = tkp_get_number(in);
	causes = tkp_get_number(in);
	for (uint64_t cause = 0; cause < causes && !in->bad; cause++) {
		uint64_t count = tkp_get_number(in);

		if (cause < TICKPROF_LOSS_SLOTS)
			counters->losses[cause] = count;
	}
	counters->cost_in_host_ns = tkp_get_number_or(in, 0);
	counters->held_back_ns = tkp_get_number_or(in, 0);
	set_record(stream, TICKPROF_RECORD_COUNTERS, stream->header.last_ns);
	return !in->bad;
}

static void read_values(struct tkp_stream *stream, const struct tickprof_event_kind *kind)
{
	struct tkp_input *in = &stream->kernel_events;
	char *text = stream->values->texts;
	size_t room = TKP_TEXT_MAX;

	for (size_t at = 0; at < kind->field_count; at++) {
		struct tickprof_value *value = &stream->values->all[at];

		*value = (struct tickprof_value){ .text = "" };
		if (kind->fields[at].type == TICKPROF_FIELD_TEXT) {
			struct tkp_input span = tkp_get_span(in);
			size_t length = tkp_min((size_t)(span.end - span.at), room);

			value->text = memcpy(text, span.at, length);
			text += length;
			*text++ = '\0';
			room -= length;
		} else {
			value->number = tkp_get_number(in);
		}
		if (kind->fields[at].type == TICKPROF_FIELD_SIGNED)
			value->number = value->number >> 1 ^ -(value->number & 1);
	}
}

/* An event's length depends on its kind, so nothing can be read after one of unknown kind. */
static bool read_kernel_event(struct tkp_stream *stream)
{
	struct tkp_definitions *definitions = &stream->definitions;
	struct tkp_input *in = &stream->kernel_events;
	struct tickprof_event *event = &stream->event;
	struct tkp_thread_definition *thread;
	uint64_t place;

	event->kind = tkp_defined(definitions, TKP_EVENT_KINDS, tkp_get_number(in), NULL);
	if (!event->kind) {
		tkp_input_fail(in);
		return false;
	}
	stream->event_ns += tkp_get_number(in);
	thread = tkp_defined(definitions, TKP_THREADS, tkp_get_number(in),
			     &definitions->unknown_thread);
	place = tkp_get_number(in);
	event->thread = &thread->public;
	event->cpu = (uint32_t)(place / 2);
	event->in_interrupt = place % 2;
	event->values = stream->values->all;
	read_values(stream, event->kind);
	set_record(stream, TICKPROF_RECORD_EVENT, stream->event_ns);
	return !in->bad;
}

enum step {
	STEP_RECORD,
	STEP_NOTHING,
	STEP_MALFORMED,
	STEP_NO_MEMORY
};

static enum step read_notice(struct tkp_stream *stream, struct tkp_input *in)
{
	const struct tickprof_reader_opts *opts = &stream->catalog->opts;
	struct tkp_input text = tkp_get_span(in);
	size_t length = (size_t)(text.end - text.at);
	char *copy;

	if (text.bad || length > TKP_TEXT_MAX)
		return STEP_MALFORMED;
	copy = malloc(length + 1);
	if (!copy)
		return STEP_NO_MEMORY;
	memcpy(copy, text.at, length);
	copy[length] = '\0';
	free(stream->notice);
	stream->notice = copy;
	set_record(stream, TICKPROF_RECORD_NOTICE, stream->header.last_ns);
	if (opts->earlier_notice && stream->record.time_ns < stream->seek_ns)
		opts->earlier_notice(opts->context, &stream->record);
	return STEP_RECORD;
}

static enum step end_entry(struct tkp_stream *stream, enum tickprof_record_type type, bool is_whole)
{
	set_record(stream, type, stream->header.last_ns);
	return is_whole ? STEP_RECORD : STEP_MALFORMED;
}

static enum step read_of_requests(struct tkp_stream *stream, uint64_t type, struct tkp_input *in)
{
	if (!stream->request_storage)
		stream->request_storage = malloc(sizeof *stream->request_storage);
	if (!stream->request_storage)
		return STEP_NO_MEMORY;
	return type == TKP_RECORD_REQUEST
		       ? end_entry(stream, TICKPROF_RECORD_REQUEST, tkp_read_request(stream, in))
		       : end_entry(stream, TICKPROF_RECORD_LATENCIES,
				   tkp_read_latencies(stream, in));
}

static enum step read_event(struct tkp_stream *stream)
{
	uint64_t type = tkp_get_number(&stream->events);
	struct tkp_input payload = tkp_get_span(&stream->events);

	if (payload.bad)
		return STEP_MALFORMED;
	if (type == TKP_RECORD_NOTICE)
		return read_notice(stream, &payload);
	if (tkp_real_time(&stream->header, stream->header.last_ns) < stream->seek_ns)
		return STEP_NOTHING;
	if (type == TKP_RECORD_COUNTERS)
		return read_counters(stream, &payload) ? STEP_RECORD : STEP_MALFORMED;
	if (type == TKP_RECORD_LATENCIES || type == TKP_RECORD_REQUEST)
		return read_of_requests(stream, type, &payload);
	if (type == TKP_RECORD_LOCK)
		return end_entry(stream, TICKPROF_RECORD_LOCK,
				 tkp_read_lock_entry(stream, &payload));
	if (type == TKP_RECORD_SAMPLES) {
		stream->samples = payload;
		stream->samples_record++;
		stream->sample_ns = stream->header.first_ns;
		switch_thread(stream, 0);
		find_sample_requests(stream);
	} else if (type == TKP_RECORD_KERNEL_EVENTS) {
		stream->kernel_events = payload;
		stream->event_ns = stream->header.first_ns;
	} else if (type == TKP_RECORD_HEAP) {
		stream->heap_ns = tkp_get_number(&payload);
		stream->heap_entries = payload;
	}
	return STEP_NOTHING;
}

int tkp_stream_advance(struct tkp_stream *stream)
{
	for (;;) {
		enum step step = STEP_NOTHING;

		if (tkp_input_more(&stream->samples)) {
			step = read_sample(stream) ? STEP_RECORD : STEP_MALFORMED;
		} else if (tkp_input_more(&stream->kernel_events)) {
			if (!stream->values)
				stream->values = malloc(sizeof *stream->values);
			if (!stream->values)
				return tkp_catalog_fail(stream->catalog, -ENOMEM, "out of memory");
			step = read_kernel_event(stream) ? STEP_RECORD : STEP_MALFORMED;
		} else if (tkp_input_more(&stream->heap_entries)) {
			step = end_entry(stream, TICKPROF_RECORD_HEAP, tkp_read_heap_entry(stream));
		} else if (tkp_input_more(&stream->events)) {
			step = read_event(stream);
		} else {
			int loaded = tkp_stream_load_chunk(stream);

			if (loaded <= 0)
				return loaded;
		}
		if (step == STEP_RECORD && stream->record.time_ns >= stream->seek_ns)
			return 1;
		if (step == STEP_NO_MEMORY)
			return tkp_catalog_fail(stream->catalog, -ENOMEM, "out of memory");
		if (step == STEP_MALFORMED) {
			tkp_stream_warn(stream, "is malformed", "the rest of it is lost");
			tkp_input_fail(&stream->events);
		}
	}
}
