#include "tprof/kernel_events.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "os/sys.h"

#define CHUNK_TARGET (256 * TKP_KIB)
/* Enough for all the numbers of any one record or event, apart from its fields. */
#define NUMBERS_ROOM TKP_KIB

_Static_assert((TKP_COUNTERS + 3) * TKP_NUMBER_MAX <= NUMBERS_ROOM, "a counters record fits");

/* Makes room for `size` more bytes and for a record's numbers. */
static bool reserve(struct tkp_kernel_encoder *encoder, struct tkp_output *out, size_t size)
{
	size_t wanted = out->size + size + NUMBERS_ROOM;

	if (wanted > out->capacity && !encoder->out_of_memory) {
		uint8_t *bytes = realloc(out->bytes, 2 * wanted);

		if (bytes)
			*out = (struct tkp_output){ bytes, out->size, 2 * wanted };
		encoder->out_of_memory = !bytes;
	}
	return !encoder->out_of_memory;
}

void tkp_kernel_begin_stream(struct tkp_kernel_encoder *encoder, const char *service)
{
	struct tkp_process process = {
		.pid = getpid(), .parent = getppid(), .service = service, .labels = ""
	};
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	struct tkp_chunk_header *header = &encoder->header;
	struct utsname system = { 0 };

	header->sequence = 0;
	header->tables_id = tkp_random();
	header->monotonic_ns = process.start_ns = tkp_now_ns();
	header->real_ns = tkp_real_ns();
	if (header->last_ns == 0)
		header->first_ns = header->last_ns = header->monotonic_ns;
	encoder->kinds = 0;
	encoder->threads = 0;
	uname(&system);
	tkp_text_copy(process.host, sizeof process.host, system.nodename);
	tkp_text_copy(process.program, sizeof process.program, program_invocation_name);
	if (reserve(encoder, out, sizeof process + strlen(service) + sizeof TICKPROF_VERSION))
		tkp_put_process_record(out, &process);
}

uint32_t tkp_kernel_define_kind(struct tkp_kernel_encoder *encoder, const char *system,
				const char *name, const struct tkp_kernel_field *fields,
				size_t count)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	size_t size = strlen(system) + strlen(name);
	uint32_t id = ++encoder->kinds;
	size_t record;

	for (size_t at = 0; at < count; at++)
		size += strlen(fields[at].name) + 2 * TKP_NUMBER_MAX;
	if (!reserve(encoder, out, size))
		return id;
	record = tkp_record_begin(out, TKP_RECORD_EVENT_KIND);
	tkp_put_number(out, id);
	tkp_put_text(out, system);
	tkp_put_text(out, name);
	tkp_put_number(out, count);
	for (size_t at = 0; at < count; at++) {
		tkp_put_text(out, fields[at].name);
		tkp_put_number(out, fields[at].type);
	}
	tkp_record_end(out, record);
	return id;
}

uint32_t tkp_kernel_define_thread(struct tkp_kernel_encoder *encoder, uint32_t tid,
				  const char *name)
{
	struct tkp_output *out = &encoder->sections[TKP_DEFINITIONS];
	uint32_t id = ++encoder->threads;

	if (reserve(encoder, out, strlen(name)))
		tkp_put_thread_record(out, id, tid, name);
	return id;
}

void tkp_kernel_add_event(struct tkp_kernel_encoder *encoder, const struct tkp_kernel_event *event)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	struct tkp_chunk_header *header = &encoder->header;
	/* An event can arrive after later ones if its CPU was delayed while writing it. It takes
	 * the previous event's time, so that times never decrease. */
	uint64_t time_ns = tkp_max(header->last_ns, event->time_ns);

	if (!reserve(encoder, out, 0))
		return;
	if (!encoder->events_record) {
		encoder->events_record = tkp_record_begin(out, TKP_RECORD_KERNEL_EVENTS);
		header->first_ns = header->last_ns = time_ns;
	}
	tkp_put_number(out, event->kind);
	tkp_put_number(out, time_ns - header->last_ns);
	tkp_put_number(out, event->thread);
	tkp_put_number(out, 2 * (uint64_t)event->cpu + event->in_interrupt);
	header->last_ns = time_ns;
}

void tkp_kernel_add_unsigned(struct tkp_kernel_encoder *encoder, uint64_t number)
{
	if (reserve(encoder, &encoder->sections[TKP_EVENTS], 0))
		tkp_put_number(&encoder->sections[TKP_EVENTS], number);
}

/* Zigzag encoding keeps small numbers of either sign short. */
void tkp_kernel_add_signed(struct tkp_kernel_encoder *encoder, int64_t number)
{
	uint64_t bits = (uint64_t)number;

	tkp_kernel_add_unsigned(encoder, bits << 1 ^ -(bits >> 63));
}

void tkp_kernel_add_text(struct tkp_kernel_encoder *encoder, const char *text, size_t length)
{
	if (reserve(encoder, &encoder->sections[TKP_EVENTS], length))
		tkp_put_span(&encoder->sections[TKP_EVENTS], text, length);
}

bool tkp_kernel_chunk_is_full(const struct tkp_kernel_encoder *encoder)
{
	return encoder->sections[TKP_EVENTS].size >= CHUNK_TARGET;
}

const struct tkp_output *tkp_kernel_finish_chunk(struct tkp_kernel_encoder *encoder, uint64_t lost)
{
	const uint64_t counts[TKP_COUNTERS] = { [TICKPROF_LOSS_EVENT] = lost };
	struct tkp_output *definitions = &encoder->sections[TKP_DEFINITIONS];
	struct tkp_output *events = &encoder->sections[TKP_EVENTS];

	if (!reserve(encoder, events, 0))
		return NULL;
	if (!encoder->events_record)
		encoder->events_record = tkp_record_begin(events, TKP_RECORD_KERNEL_EVENTS);
	tkp_record_end(events, encoder->events_record);
	tkp_put_counters_record(events, counts);
	encoder->chunk.size = 0;
	if (!reserve(encoder, &encoder->chunk,
		     TKP_HEADER_SIZE + compressBound(definitions->size) +
			     compressBound(events->size)) ||
	    (!encoder->zlib.state && deflateInit(&encoder->zlib, Z_BEST_SPEED) != Z_OK) ||
	    !tkp_build_chunk(&encoder->chunk, &encoder->header, encoder->sections,
			     &encoder->zlib)) {
		encoder->out_of_memory = true;
		return NULL;
	}
	definitions->size = 0;
	events->size = 0;
	encoder->events_record = 0;
	encoder->header.first_ns = encoder->header.last_ns;
	encoder->header.sequence++;
	return &encoder->chunk;
}

void tkp_kernel_encoder_free(struct tkp_kernel_encoder *encoder)
{
	if (encoder->zlib.state)
		deflateEnd(&encoder->zlib);
	for (int section = 0; section < TKP_SECTIONS; section++)
		free(encoder->sections[section].bytes);
	free(encoder->chunk.bytes);
}
