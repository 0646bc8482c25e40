/* Sends a closed window to the sink as compressed chunks, and decides which are first chunks. */
#ifndef TKP_TPROF_WRITER_H
#define TKP_TPROF_WRITER_H

#include "tprof/brief_note.h"
#include "tprof/heap_record.h"
#include "tprof/lock_records.h"
#include "tprof/output.h"
#include "tprof/request_records.h"

/* zlib documents 256 KiB and a little more for its default settings, and 0.1% of growth. */
#define TKP_ZLIB_MEMORY (384 * TKP_KIB)
#define TKP_CHUNK_CAPACITY (TKP_SECTIONS * (TKP_SECTION_CAPACITY + TKP_KIB))
/* What tkp_writer_layout() takes of the arena. */
#define TKP_WRITER_MEMORY                                                                          \
	(TKP_SECTIONS * TKP_SECTION_CAPACITY + TKP_CHUNK_CAPACITY + TKP_ZLIB_MEMORY)

/* A window that the estimator has closed, with what describes the process at its end. */
struct tkp_window {
	struct tkp_estimator *estimator;
	/* Each of these three may be NULL. */
	struct tkp_live_heap *heap;
	const struct tkp_request_window *requests;
	const struct tkp_lock_window *locks;
	const struct tkp_modules *modules;
	const struct tkp_sites *sites;
	struct tkp_timing timing;
	bool starts_file; /* write a first chunk even if the window is empty */
};

struct tkp_writer {
	const struct tkp_settings *settings;
	struct tkp_sink *sink;
	struct tkp_process process;
	struct tkp_encoder encoder;
	struct tkp_chunk_header header; /* of the next chunk; sequence 0 makes it a first one */
	uint64_t bytes_since_first;

	bool has_sent;
	bool process_exits; /* the next window is the process's last */

	unsigned notices_sent;
	z_stream zlib;
	bool zlib_is_full_size;
	struct tkp_arena zlib_arena;
	uint8_t *chunk;

	uint64_t reported[TKP_COUNTERS]; /* the counters as of the last chunk that arrived */
};

void tkp_writer_layout(struct tkp_writer *writer, struct tkp_arena *arena,
		       const struct tkp_settings *settings, struct tkp_thread_table *threads,
		       struct tkp_sink *sink);
/* Call before the profiler's threads start. Counts from before this call are left out of the
 * profile, unless `since_fork`. */
void tkp_writer_open(struct tkp_writer *writer, uint64_t start_ns, bool since_fork);

/* Writes nothing if there is no sample, loss or notice to tell of. Samples that the sink does
 * not take are counted as lost, and its error is returned. */
int tkp_writer_write(struct tkp_writer *writer, const struct tkp_window *window);

/* Sends a note in place of all chunks, and fills in its times of the end. False if the recorder
 * takes none, or there is more to tell than a note holds. Async-signal-safe. */
bool tkp_writer_send_note(struct tkp_writer *writer, uint64_t fields[TKP_BRIEF_FIELDS]);
/* At load. */
void tkp_writer_setup(void);

static inline void tkp_writer_restart(struct tkp_writer *writer)
{
	writer->header.sequence = 0;
}

#endif
