#include "ftrace/fields.h"

#include <inttypes.h>
#include <stdio.h>

#define LIST_TEXT_MAX 1024

static bool is_number_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

enum tickprof_field_type field_type(const struct tep_format_field *field)
{
	if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) ||
	    !is_number_size((size_t)field->size))
		return TICKPROF_FIELD_TEXT;
	if (field->flags & TEP_FIELD_IS_POINTER)
		return TICKPROF_FIELD_ADDRESS;
	return field->flags & TEP_FIELD_IS_SIGNED ? TICKPROF_FIELD_SIGNED : TICKPROF_FIELD_UNSIGNED;
}

static struct bytes slice(const struct raw_event *event, size_t offset, size_t size)
{
	offset = tkp_min(offset, event->size);
	return (struct bytes){ event->data + offset, tkp_min(size, event->size - offset) };
}

static uint64_t number_of(struct bytes bytes)
{
	uint64_t number = 0;

	memcpy(&number, bytes.start, tkp_min(bytes.size, sizeof number));
	return number;
}

/* A dynamic field holds the length and offset of its bytes. A field of size 0 runs to the end of
 * the event. */
struct bytes field_bytes(const struct tep_format_field *field, const struct raw_event *event)
{
	size_t offset = (size_t)field->offset;
	size_t size = (size_t)field->size;
	struct bytes bytes = slice(event, offset, size ? size : event->size);
	uint64_t place = number_of(bytes);

	if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
		return bytes;
	return slice(event,
		     (place & UINT16_MAX) +
			     (field->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0),
		     place >> 16);
}

/* Writes an array as text such as "0x1 0x2a", cut off at LIST_TEXT_MAX. */
static void add_list(struct tkp_kernel_encoder *encoder, struct bytes bytes, size_t item_size)
{
	char text[LIST_TEXT_MAX + sizeof " 0x0123456789abcdef"] = "";
	size_t length = 0;

	for (size_t at = 0; at + item_size <= bytes.size && length < LIST_TEXT_MAX; at += item_size)
		length += (size_t)sprintf(text + length, "%s0x%" PRIx64, at ? " " : "",
					  number_of((struct bytes){ bytes.start + at, item_size }));
	tkp_kernel_add_text(encoder, text, length);
}

static int64_t sign_extend(uint64_t number, size_t size)
{
	uint64_t sign = UINT64_C(1) << (8 * size - 1);

	return (int64_t)((number ^ sign) - sign);
}

void add_field(struct tkp_kernel_encoder *encoder, const struct tep_format_field *field,
	       const struct raw_event *event)
{
	enum tickprof_field_type type = field_type(field);
	struct bytes bytes = field_bytes(field, event);

	if (type == TICKPROF_FIELD_SIGNED)
		tkp_kernel_add_signed(encoder, sign_extend(number_of(bytes), (size_t)field->size));
	else if (type != TICKPROF_FIELD_TEXT)
		tkp_kernel_add_unsigned(encoder, number_of(bytes));
	else if (strstr(field->type, "char") && !strstr(field->type, "unsigned"))
		tkp_kernel_add_text(
			encoder, (const char *)bytes.start,
			strnlen((const char *)bytes.start, tkp_min(bytes.size, LIST_TEXT_MAX * 4)));
	else
		add_list(encoder, bytes,
			 is_number_size(field->elementsize) ? field->elementsize : 1);
}
