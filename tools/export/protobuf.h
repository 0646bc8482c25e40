/* The part of the protocol buffers' wire format that pprof needs. The .tprof format encodes
 * numbers and strings in the same way. */
#ifndef TOOL_EXPORT_PROTOBUF_H
#define TOOL_EXPORT_PROTOBUF_H

#include "common/containers.h"

/* Zeroed memory is an empty message. */
struct message {
	uint8_t *items;
	size_t count;
	size_t capacity;
};

static inline void put_varint(struct message *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		ARRAY_PUSH(message) = (uint8_t)(value | 0x80);
	ARRAY_PUSH(message) = (uint8_t)value;
}

static inline void put_span(struct message *message, const void *bytes, size_t size)
{
	put_varint(message, size);
	ARRAY_RESERVE(message, message->count + size);
	if (size > 0)
		memcpy(message->items + message->count, bytes, size);
	message->count += size;
}

static inline void put_string(struct message *message, const char *text)
{
	put_span(message, text, strlen(text));
}

static inline void put_number(struct message *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3);
	put_varint(message, value);
}

static inline void put_bytes(struct message *message, unsigned field, const void *bytes,
			     size_t size)
{
	put_varint(message, field << 3 | 2);
	put_span(message, bytes, size);
}

/* Frees the inner message. */
static inline void put_message(struct message *message, unsigned field, struct message *inner)
{
	put_bytes(message, field, inner->items, inner->count);
	free(inner->items);
	*inner = (struct message){ 0 };
}

#endif
