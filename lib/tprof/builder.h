/* What the encoders of samples and of kernel events share: the records that both write, and the
 * assembly of a chunk from its sections. The caller provides all memory and checks for room. */
#ifndef TKP_TPROF_BUILDER_H
#define TKP_TPROF_BUILDER_H

#include <sys/types.h>

#define ZLIB_CONST
#include <zlib.h>

#include "runtime/counters.h"
#include "tprof/format.h"
#include "tprof/wire.h"

struct tkp_process {
	pid_t pid;
	pid_t parent;
	uint64_t start_ns;
	uint32_t max_depth;
	const char *service;
	const char *labels; /* as tkp_parse_labels() gives them */
	char host[65];
	char program[256];
};

/* `text` is `size` bytes of alternating keys and values, each ending in a NUL. */
void tkp_put_pairs(struct tkp_output *out, const char *text, size_t size);
void tkp_put_process_record(struct tkp_output *out, const struct tkp_process *process);
void tkp_put_thread_record(struct tkp_output *out, uint32_t id, uint32_t tid, const char *name);
/* `counts` are indexed like tkp_counters, and hold the increase since the previous chunk. */
void tkp_put_counters_record(struct tkp_output *out, const uint64_t counts[TKP_COUNTERS]);

/* Fills `chunk` with the header and the compressed sections, and sets the header's version, sizes
 * and checksum. `zlib` has been through deflateInit(). False if the chunk is too small. */
bool tkp_build_chunk(struct tkp_output *chunk, struct tkp_chunk_header *header,
		     const struct tkp_output sections[TKP_SECTIONS], z_stream *zlib);

#endif
