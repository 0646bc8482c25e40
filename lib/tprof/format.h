/* The .tprof format, as docs/format.md specifies it. The writer and the reader share this file. */
#ifndef TKP_TPROF_FORMAT_H
#define TKP_TPROF_FORMAT_H

#include <tickprof/reader.h>

#include "util/util.h"

#define TKP_FORMAT_VERSION 1
#define TKP_MARKER "\x89TPROF\r\n"
#define TKP_MARKER_SIZE 8
#define TKP_HEADER_SIZE 80

/* A reader refuses anything beyond these limits. The writer stays far below each. */
#define TKP_STORED_MAX (4 * TKP_MIB)
#define TKP_INFLATED_MAX (16 * TKP_MIB)
#define TKP_TEXT_MAX (16 * TKP_KIB)
#define TKP_STACK_DEPTH_MAX 8192
#define TKP_EVENT_FIELDS_MAX 64
#define TKP_REQUEST_TEXT_MAX 255
#define TKP_ID_MAX (UINT32_C(1) << 24)

enum tkp_section {
	TKP_DEFINITIONS,
	TKP_EVENTS,
	TKP_SECTIONS
};

enum tkp_record {
	TKP_RECORD_PROCESS = 1,
	TKP_RECORD_TIMING = 2,
	TKP_RECORD_THREAD = 3,
	TKP_RECORD_FUNCTION = 4,
	TKP_RECORD_STACK = 5,
	TKP_RECORD_LABELS = 6,
	TKP_RECORD_MODULE = 7,
	TKP_RECORD_MAPPINGS = 8,
	TKP_RECORD_EVENT_KIND = 9,
	TKP_RECORD_LATE_NAME = 10,
	TKP_RECORD_SAMPLES = 32,
	TKP_RECORD_COUNTERS = 33,
	TKP_RECORD_KERNEL_EVENTS = 34,
	TKP_RECORD_NOTICE = 35,
	TKP_RECORD_HEAP = 36,
	TKP_RECORD_SAMPLE_REQUESTS = 37,
	TKP_RECORD_LATENCIES = 38,
	TKP_RECORD_REQUEST = 39,
	TKP_RECORD_LOCK = 40,
};

/* Whether a heap entry of this kind has the fields of blocks after its bytes. */
static inline bool tkp_heap_kind_has_blocks(uint64_t kind)
{
	return kind >= TICKPROF_HEAP_LIVE && kind <= TICKPROF_HEAP_FREE;
}

/* A sample's first byte: the fields that follow its time. */
enum tkp_sample_flag {
	TKP_SAMPLE_THREAD = 1,
	TKP_SAMPLE_STACK = 2,
	TKP_SAMPLE_LABELS = 4,
	TKP_SAMPLE_COUNT = 8,
	TKP_SAMPLE_WALL = 16,
	TKP_SAMPLE_CPU = 32,
	TKP_SAMPLE_IDLE = 64, /* no field: the CPU time is zero */
};

/* What a sample takes over from its thread's previous one in the same record. */
struct tkp_sample_context {
	uint32_t stack;
	uint32_t labels;
	uint64_t wall_each_ns;
	uint64_t cpu_each_ns;
};

/* The writer and the reader both call this after each sample, once `stack` and `labels` are
 * stored. */
static inline void tkp_sample_context_learn(struct tkp_sample_context *context, uint64_t count,
					    uint64_t wall_ns, uint64_t cpu_ns)
{
	if (count != 1)
		return;
	context->wall_each_ns = wall_ns;
	if (cpu_ns)
		context->cpu_each_ns = cpu_ns;
}

struct tkp_chunk_header {
	uint32_t version;
	uint32_t sequence; /* 0 starts the tables afresh */
	uint64_t tables_id;
	uint64_t first_ns; /* the events' range, on the monotonic clock */
	uint64_t last_ns;
	uint64_t monotonic_ns; /* one instant on both clocks */
	uint64_t real_ns;
	uint32_t stored[TKP_SECTIONS];
	uint32_t inflated[TKP_SECTIONS];
	uint32_t body_crc;
};

enum tkp_header_verdict {
	TKP_HEADER_GOOD,
	TKP_HEADER_ABSENT,
	TKP_HEADER_DAMAGED,
	TKP_HEADER_NEWER,
	TKP_HEADER_OVERSIZED,
};

void tkp_header_encode(const struct tkp_chunk_header *header, uint8_t bytes[TKP_HEADER_SIZE]);
enum tkp_header_verdict tkp_header_decode(const uint8_t bytes[TKP_HEADER_SIZE],
					  struct tkp_chunk_header *header);
uint32_t tkp_crc(const void *data, size_t size);

static inline size_t tkp_body_size(const struct tkp_chunk_header *header)
{
	return (size_t)header->stored[TKP_DEFINITIONS] + header->stored[TKP_EVENTS];
}

#endif
