/* Encodes kernel events as chunks. It uses malloc, so only the command links it. Once an
 * allocation has failed, nothing more is encoded and tkp_kernel_finish_chunk() fails. */
#ifndef TKP_TPROF_KERNEL_EVENTS_H
#define TKP_TPROF_KERNEL_EVENTS_H

#include "tprof/builder.h"

struct tkp_kernel_field {
	const char *name;
	enum tickprof_field_type type;
};

struct tkp_kernel_event {
	uint32_t kind;	 /* from tkp_kernel_define_kind() */
	uint32_t thread; /* from tkp_kernel_define_thread() */
	uint64_t time_ns;
	uint32_t cpu;
	bool in_interrupt;
};

/* Zero it before the first tkp_kernel_begin_stream(). */
struct tkp_kernel_encoder {
	z_stream zlib;
	bool out_of_memory;

	/* The current stream. */
	struct tkp_chunk_header header;
	uint32_t kinds;
	uint32_t threads;

	/* The current chunk. */
	struct tkp_output sections[TKP_SECTIONS];
	size_t events_record; /* 0 until the record is open */
	struct tkp_output chunk;
};

/* Makes the next chunk a first one, so kinds and threads must be defined again. Call it only
 * between chunks. */
void tkp_kernel_begin_stream(struct tkp_kernel_encoder *encoder, const char *service);

/* Each returns the ID of the new definition, which is never 0. */
uint32_t tkp_kernel_define_kind(struct tkp_kernel_encoder *encoder, const char *system,
				const char *name, const struct tkp_kernel_field *fields,
				size_t count);
uint32_t tkp_kernel_define_thread(struct tkp_kernel_encoder *encoder, uint32_t tid,
				  const char *name);

/* Starts an event. One of the three calls below must follow for each field of its kind. */
void tkp_kernel_add_event(struct tkp_kernel_encoder *encoder, const struct tkp_kernel_event *event);
void tkp_kernel_add_unsigned(struct tkp_kernel_encoder *encoder, uint64_t number);
void tkp_kernel_add_signed(struct tkp_kernel_encoder *encoder, int64_t number);
void tkp_kernel_add_text(struct tkp_kernel_encoder *encoder, const char *text, size_t length);

bool tkp_kernel_chunk_is_full(const struct tkp_kernel_encoder *encoder);
/* Returns the chunk, which is valid until the next one is finished, or NULL without memory.
 * `lost` is the number of events lost since the previous chunk. */
const struct tkp_output *tkp_kernel_finish_chunk(struct tkp_kernel_encoder *encoder, uint64_t lost);
void tkp_kernel_encoder_free(struct tkp_kernel_encoder *encoder);

#endif
