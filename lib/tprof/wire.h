/* Numbers, texts and records, to and from bytes. */
#ifndef TKP_TPROF_WIRE_H
#define TKP_TPROF_WIRE_H

#include "util/util.h"

#define TKP_NUMBER_MAX ((size_t)10)

/* The caller checks tkp_output_room() before it writes. */
struct tkp_output {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
};

static inline size_t tkp_output_room(const struct tkp_output *out)
{
	return out->capacity - out->size;
}

static inline void tkp_put_number(struct tkp_output *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		out->bytes[out->size++] = (uint8_t)(number | 0x80);
	out->bytes[out->size++] = (uint8_t)number;
}

static inline void tkp_put_span(struct tkp_output *out, const void *bytes, size_t length)
{
	tkp_put_number(out, length);
	memcpy(out->bytes + out->size, bytes, length);
	out->size += length;
}

static inline void tkp_put_text(struct tkp_output *out, const char *text)
{
	tkp_put_span(out, text, strlen(text));
}

/* Returns what tkp_record_end() needs. The pair takes up to 2 * TKP_NUMBER_MAX bytes. */
static inline size_t tkp_record_begin(struct tkp_output *out, unsigned type)
{
	tkp_put_number(out, type);
	out->size += TKP_NUMBER_MAX;
	return out->size;
}

static inline void tkp_record_end(struct tkp_output *out, size_t payload)
{
	size_t length = out->size - payload;

	out->size = payload - TKP_NUMBER_MAX;
	tkp_put_number(out, length);
	memmove(out->bytes + out->size, out->bytes + payload, length);
	out->size += length;
}

/* A read past the end gives zero and sets `bad`, so one check after several reads is enough. */
struct tkp_input {
	const uint8_t *at;
	const uint8_t *end;
	bool bad;
};

static inline bool tkp_input_more(const struct tkp_input *in)
{
	return in->at < in->end;
}

static inline void tkp_input_fail(struct tkp_input *in)
{
	in->at = in->end;
	in->bad = true;
}

static inline uint64_t tkp_get_number(struct tkp_input *in)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
		uint8_t byte = *in->at++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	tkp_input_fail(in);
	return 0;
}

/* A length and that many bytes: a text, or a record's payload. */
static inline struct tkp_input tkp_get_span(struct tkp_input *in)
{
	uint64_t length = tkp_get_number(in);
	struct tkp_input span;

	if (length > (uint64_t)(in->end - in->at)) {
		tkp_input_fail(in);
		length = 0;
	}
	span = (struct tkp_input){ in->at, in->at + length, in->bad };
	in->at += length;
	return span;
}

/* For a field that older files lack. */
static inline uint64_t tkp_get_number_or(struct tkp_input *in, uint64_t absent)
{
	return tkp_input_more(in) ? tkp_get_number(in) : absent;
}

#endif
