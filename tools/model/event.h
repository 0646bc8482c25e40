/* One of the kernel's trace events. It is valid only while its visitor runs. */
#ifndef TOOL_MODEL_EVENT_H
#define TOOL_MODEL_EVENT_H

#include <stddef.h>
#include <stdint.h>

struct event {
	uint64_t time_ns;
	uint32_t recorder_pid;
	uint32_t tid; /* that was on the CPU, or 0 */
	const char *system;
	const char *name;
	size_t field_count;
	const struct tickprof_record *record; /* for the model only */
};

enum field_type {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_ADDRESS,
	FIELD_TEXT
};

struct event_field {
	const char *name;
	enum field_type type;
	uint64_t number; /* a signed one is cast to int64_t */
	const char *text;
};

struct event_field event_field(const struct event *event, size_t index);

#endif
