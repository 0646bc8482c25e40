#include "ftrace/event_file.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "common/fail.h"
#include "ftrace/fields.h"
#include "os/sys.h"
#include "sink/files.h"

#define SERVICE "kernel-events"
#define CHUNK_TARGET (256 * TKP_KIB)
#define THREADS_A_STREAM 100000
/* In an event's common flags: a hard interrupt, a soft one, or an NMI. */
#define IN_INTERRUPT 0x58

/* What every event starts with. */
struct common_fields {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	uint32_t tid;
};

static void put_record(struct message *section, enum tkp_record type, struct message *payload)
{
	put_varint(section, type);
	put_span(section, payload->items, payload->count);
	free(payload->items);
	*payload = (struct message){ 0 };
}

static void begin_stream(struct event_file *file)
{
	struct message process = { 0 };
	struct utsname system = { 0 };

	file->header.sequence = 0;
	file->header.tables_id = tkp_random();
	file->header.monotonic_ns = tkp_now_ns();
	file->header.real_ns = tkp_real_ns();
	file->kind_count = 0;
	for (size_t at = 0; at < file->kinds.count; at++)
		file->kinds.items[at].id = 0;
	file->threads.count = 0;
	map_free(&file->thread_ids);
	uname(&system);
	put_varint(&process, (uint64_t)getpid());
	put_varint(&process, (uint64_t)getppid());
	put_varint(&process, file->header.monotonic_ns);
	put_varint(&process, 0);
	put_string(&process, SERVICE);
	put_string(&process, system.nodename);
	put_string(&process, program_invocation_name);
	put_string(&process, TICKPROF_VERSION);
	put_varint(&process, 0);
	put_record(&file->definitions, TKP_RECORD_PROCESS, &process);
}

void event_file_open(struct event_file *file, const char *directory)
{
	int parent = tkp_directory_open(directory);
	struct tkp_file_name name;
	unsigned serial = 0;

	file->fd = parent < 0 ? parent : tkp_file_create(parent, SERVICE, getpid(), &serial, &name);
	if (file->fd < 0)
		fail("cannot write in %s: %s", directory, strerror(-file->fd));
	close(parent);
	file->header.first_ns = file->header.last_ns = tkp_now_ns();
	begin_stream(file);
}

void event_file_expect(struct event_file *file, const struct tep_event *event)
{
	struct event_kind *kind = &ARRAY_AT(&file->kinds, event->id);

	kind->event = event;
	kind->fields.count = 0;
	for (const struct tep_format_field *field = event->format.fields;
	     field && kind->fields.count < TKP_EVENT_FIELDS_MAX; field = field->next) {
		ARRAY_PUSH(&kind->fields) = field;
		if (strcmp(event->name, "sched_switch") == 0 &&
		    strcmp(field->name, "prev_comm") == 0)
			kind->own_name = field;
	}
}

static uint32_t define_kind(struct event_file *file, struct event_kind *kind)
{
	struct message record = { 0 };

	if (kind->id)
		return kind->id;
	kind->id = ++file->kind_count;
	put_varint(&record, kind->id);
	put_string(&record, kind->event->system);
	put_string(&record, kind->event->name);
	put_varint(&record, kind->fields.count);
	for (size_t at = 0; at < kind->fields.count; at++) {
		put_string(&record, kind->fields.items[at]->name);
		put_varint(&record, field_type(kind->fields.items[at]));
	}
	put_record(&file->definitions, TKP_RECORD_EVENT_KIND, &record);
	return kind->id;
}

static void look_up_name(struct event_thread *thread)
{
	char text[2 * sizeof thread->name];
	char path[32];

	snprintf(path, sizeof path, "/proc/%u/comm", thread->tid);
	tkp_read_file(path, text, sizeof text);
	snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(text, "\n"), text);
}

static uint32_t define_thread(struct event_file *file, const struct event_kind *kind,
			      const struct raw_event *event, uint32_t tid)
{
	uint32_t *id = map_at(&file->thread_ids, tid);
	struct event_thread thread = { .tid = tid };
	struct message record = { 0 };

	/* Each CPU's idle task has a name of its own, and the same ID. */
	if (kind->own_name && tid) {
		struct bytes name = field_bytes(kind->own_name, event);

		memcpy(thread.name, name.start, tkp_min(name.size, sizeof thread.name - 1));
		if (*id && strcmp(file->threads.items[*id - 1].name, thread.name) == 0)
			return *id;
	} else if (*id) {
		return *id;
	} else {
		look_up_name(&thread);
	}
	ARRAY_PUSH(&file->threads) = thread;
	*id = (uint32_t)file->threads.count;
	put_varint(&record, *id);
	put_varint(&record, tid);
	put_string(&record, thread.name);
	put_record(&file->definitions, TKP_RECORD_THREAD, &record);
	return *id;
}

void event_file_add(struct event_file *file, const struct raw_event *event)
{
	struct common_fields common = { 0 };
	struct event_kind *kind;

	memcpy(&common, event->data, tkp_min(event->size, sizeof common));
	if (common.type >= file->kinds.count || !file->kinds.items[common.type].event)
		return;
	kind = &file->kinds.items[common.type];
	/* One whose CPU was held up while writing it may come after later ones. */
	if (file->count++ == 0)
		file->header.first_ns = file->header.last_ns =
			tkp_max(file->header.last_ns, event->time_ns);
	put_varint(&file->entries, define_kind(file, kind));
	put_varint(&file->entries, tkp_sat_sub(event->time_ns, file->header.last_ns));
	put_varint(&file->entries, define_thread(file, kind, event, common.tid));
	put_varint(&file->entries, 2 * event->cpu + ((common.flags & IN_INTERRUPT) != 0));
	for (size_t at = 0; at < kind->fields.count; at++)
		put_field(&file->entries, kind->fields.items[at], event);
	file->header.last_ns = tkp_max(file->header.last_ns, event->time_ns);
	if (file->entries.count >= CHUNK_TARGET)
		event_file_flush(file);
}

static void put_losses(struct message *events, uint64_t lost)
{
	struct message counters = { 0 };

	for (int field = 0; field < 3; field++)
		put_varint(&counters, 0);
	put_varint(&counters, TICKPROF_LOSS_EVENT + 1);
	for (int cause = 0; cause <= TICKPROF_LOSS_EVENT; cause++)
		put_varint(&counters, cause == TICKPROF_LOSS_EVENT ? lost : 0);
	put_record(events, TKP_RECORD_COUNTERS, &counters);
}

/* Empties the section. */
static void put_section(struct message *chunk, struct tkp_chunk_header *header,
			enum tkp_section which, struct message *section)
{
	uLongf size = section->count ? compressBound(section->count) : 0;

	ARRAY_RESERVE(chunk, chunk->count + size);
	if (size && compress2(chunk->items + chunk->count, &size, section->items, section->count,
			      Z_BEST_SPEED) != Z_OK)
		fail("out of memory");
	header->inflated[which] = (uint32_t)section->count;
	header->stored[which] = (uint32_t)size;
	chunk->count += size;
	free(section->items);
	*section = (struct message){ 0 };
}

static int write_chunk(struct event_file *file)
{
	struct tkp_chunk_header *header = &file->header;
	struct message events = { 0 };
	struct message chunk = { 0 };
	off_t start = lseek(file->fd, 0, SEEK_CUR);
	int error;

	put_record(&events, TKP_RECORD_KERNEL_EVENTS, &file->entries);
	put_losses(&events, file->lost - file->lost_reported);
	(void)ARRAY_AT(&chunk, TKP_HEADER_SIZE - 1);
	put_section(&chunk, header, TKP_DEFINITIONS, &file->definitions);
	put_section(&chunk, header, TKP_EVENTS, &events);
	header->version = TKP_FORMAT_VERSION;
	header->body_crc = tkp_crc(chunk.items + TKP_HEADER_SIZE, tkp_body_size(header));
	tkp_header_encode(header, chunk.items);
	error = tkp_write_all(file->fd, chunk.items, chunk.count);
	if (error && ftruncate(file->fd, start) == 0)
		lseek(file->fd, start, SEEK_SET);
	free(chunk.items);
	return error;
}

void event_file_flush(struct event_file *file)
{
	int error;

	if (file->count == 0 && file->lost == file->lost_reported)
		return;
	error = write_chunk(file);
	if (error && !file->has_complained)
		notice("cannot write kernel events: %s; they are counted as lost",
		       strerror(-error));
	file->has_complained |= error != 0;
	*(error ? &file->lost : &file->written) += file->count;
	if (!error)
		file->lost_reported = file->lost;
	file->count = 0;
	file->header.first_ns = file->header.last_ns;
	file->header.sequence++;
	if (error || file->threads.count >= THREADS_A_STREAM)
		begin_stream(file);
}

void event_file_close(struct event_file *file)
{
	close(file->fd);
	for (size_t at = 0; at < file->kinds.count; at++)
		free(file->kinds.items[at].fields.items);
	free(file->kinds.items);
	free(file->threads.items);
	map_free(&file->thread_ids);
	free(file->definitions.items);
}
