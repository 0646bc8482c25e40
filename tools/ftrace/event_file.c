#include "ftrace/event_file.h"

#include <stdio.h>

#include "common/fail.h"
#include "ftrace/fields.h"
#include "os/sys.h"
#include "sink/files.h"

#define SERVICE "kernel-events"
#define STREAM_THREADS_MAX 100000
/* In an event's common flags: a hard interrupt, a soft one, or an NMI. */
#define IN_INTERRUPT 0x58

/* The fields at the start of every kernel event. */
struct common_fields {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	uint32_t tid;
};

static void begin_stream(struct event_file *file)
{
	for (size_t at = 0; at < file->kinds.count; at++)
		file->kinds.items[at].id = 0;
	file->threads.count = 0;
	map_free(&file->thread_ids);
	tkp_kernel_begin_stream(&file->encoder, SERVICE);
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
			kind->comm_field = field;
	}
}

static uint32_t define_kind(struct event_file *file, struct event_kind *kind)
{
	struct tkp_kernel_field fields[TKP_EVENT_FIELDS_MAX];

	if (kind->id)
		return kind->id;
	for (size_t at = 0; at < kind->fields.count; at++) {
		fields[at].name = kind->fields.items[at]->name;
		fields[at].type = field_type(kind->fields.items[at]);
	}
	kind->id = tkp_kernel_define_kind(&file->encoder, kind->event->system, kind->event->name,
					  fields, kind->fields.count);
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

	/* The idle tasks of all CPUs share thread ID 0 but differ in name, so their names are not
	 * tracked. */
	if (kind->comm_field && tid) {
		struct bytes name = field_bytes(kind->comm_field, event);

		memcpy(thread.name, name.start, tkp_min(name.size, sizeof thread.name - 1));
		if (*id && strcmp(file->threads.items[*id - 1].name, thread.name) == 0)
			return *id;
	} else if (*id) {
		return *id;
	} else {
		look_up_name(&thread);
	}
	ARRAY_PUSH(&file->threads) = thread;
	*id = tkp_kernel_define_thread(&file->encoder, tid, thread.name);
	return *id;
}

void event_file_add(struct event_file *file, const struct raw_event *event)
{
	struct tkp_kernel_event entry = { .time_ns = event->time_ns, .cpu = event->cpu };
	struct common_fields common = { 0 };
	struct event_kind *kind;

	memcpy(&common, event->data, tkp_min(event->size, sizeof common));
	if (common.type >= file->kinds.count || !file->kinds.items[common.type].event)
		return;
	kind = &file->kinds.items[common.type];
	entry.kind = define_kind(file, kind);
	entry.thread = define_thread(file, kind, event, common.tid);
	entry.in_interrupt = common.flags & IN_INTERRUPT;
	tkp_kernel_add_event(&file->encoder, &entry);
	for (size_t at = 0; at < kind->fields.count; at++)
		add_field(&file->encoder, kind->fields.items[at], event);
	file->count++;
	if (tkp_kernel_chunk_is_full(&file->encoder))
		event_file_flush(file);
}

/* A chunk that is only partly written is cut off the file again. */
static int write_chunk(struct event_file *file)
{
	const struct tkp_output *chunk =
		tkp_kernel_finish_chunk(&file->encoder, file->lost - file->lost_reported);
	off_t start = lseek(file->fd, 0, SEEK_CUR);
	int error;

	if (!chunk)
		fail("out of memory");
	error = tkp_write_all(file->fd, chunk->bytes, chunk->size);
	if (error && ftruncate(file->fd, start) == 0)
		lseek(file->fd, start, SEEK_SET);
	return error;
}

void event_file_flush(struct event_file *file)
{
	int error;

	if (file->count == 0 && file->lost == file->lost_reported)
		return;
	error = write_chunk(file);
	if (error && !file->has_warned)
		notice("cannot write kernel events: %s; they are counted as lost",
		       strerror(-error));
	file->has_warned |= error != 0;
	*(error ? &file->lost : &file->written) += file->count;
	if (!error)
		file->lost_reported = file->lost;
	file->count = 0;
	if (error || file->threads.count >= STREAM_THREADS_MAX)
		begin_stream(file);
}

void event_file_close(struct event_file *file)
{
	/* An empty file would be taken for one whose writer was killed. */
	if (lseek(file->fd, 0, SEEK_CUR) == 0)
		write_chunk(file);
	close(file->fd);
	for (size_t at = 0; at < file->kinds.count; at++)
		free(file->kinds.items[at].fields.items);
	free(file->kinds.items);
	free(file->threads.items);
	map_free(&file->thread_ids);
	tkp_kernel_encoder_free(&file->encoder);
}
