/* Writes kernel events as a profile file. A chunk that cannot be written is counted as lost. */
#ifndef TOOL_FTRACE_EVENT_FILE_H
#define TOOL_FTRACE_EVENT_FILE_H

#include "common/intern.h"
#include "ftrace/rings.h"
#include "tprof/kernel_events.h"

struct event_kind {
	ARRAY(const struct tep_format_field *) fields;
	const struct tep_event *event;
	const struct tep_format_field *comm_field; /* the field naming the thread, or NULL */
	uint32_t id;				   /* in the stream; 0 until it is defined there */
};

struct event_thread {
	uint32_t tid;
	char name[16];
};

struct event_file {
	int fd;
	ARRAY(struct event_kind) kinds; /* indexed by the kernel's event ID */
	uint64_t written;
	uint64_t lost; /* the caller adds what the kernel lost */
	uint64_t lost_reported;
	bool has_warned;
	struct tkp_kernel_encoder encoder;
	uint64_t count; /* of the events in the current chunk */

	/* The threads that the current stream defines. */
	ARRAY(struct event_thread) threads; /* indexed by ID - 1 */
	struct map thread_ids;		    /* from tid to ID */
};

/* Ends the command if the file cannot be made. */
void event_file_open(struct event_file *file, const char *directory);
void event_file_expect(struct event_file *file, const struct tep_event *event);
void event_file_add(struct event_file *file, const struct raw_event *event);
void event_file_flush(struct event_file *file);
void event_file_close(struct event_file *file);

#endif
