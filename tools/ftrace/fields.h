/* Converts an event's fields from the kernel's layout to the profile's four field types. */
#ifndef TOOL_FTRACE_FIELDS_H
#define TOOL_FTRACE_FIELDS_H

#include <tickprof/reader.h>

#include "ftrace/rings.h"
#include "tprof/kernel_events.h"

struct bytes {
	const uint8_t *start;
	size_t size;
};

enum tickprof_field_type field_type(const struct tep_format_field *field);
/* Returns the field's bytes, clipped to the event. */
struct bytes field_bytes(const struct tep_format_field *field, const struct raw_event *event);
void add_field(struct tkp_kernel_encoder *encoder, const struct tep_format_field *field,
	       const struct raw_event *event);

#endif
