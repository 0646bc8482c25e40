/* The interface through which the writer sends chunks. lib/sink implements it, and only the flusher
 * calls it. */
#ifndef TKP_TPROF_OUTPUT_H
#define TKP_TPROF_OUTPUT_H

#include "runtime/counters.h"
#include "settings/settings.h"

/* Returned by `write` when earlier chunks are gone. The writer then sends the same samples again as
 * a first chunk. */
#define TKP_SINK_RESTART 1

struct tkp_chunk {
	const void *bytes;
	size_t size;
	uint64_t samples;
	bool first;
	uint64_t counts[TKP_COUNTERS]; /* the counter increases that the chunk reports */
};

struct tkp_sink {
	/* Returns 0, TKP_SINK_RESTART or -errno. After anything but 0 a first chunk follows. */
	int (*write)(struct tkp_sink *sink, const struct tkp_chunk *chunk);
	/* Optional: does what is pending, and returns when to be called again, or TKP_NEVER. */
	uint64_t (*poll)(struct tkp_sink *sink);
	/* Optional. Returns -errno if chunks that it had taken are lost. */
	int (*close)(struct tkp_sink *sink);
	/* Whether it calls the host's code, or uses the host's descriptors. */
	bool needs_callback_thread;
	/* The counts of chunks that it took and then dropped. The writer reports them again. */
	uint64_t dropped_counts[TKP_COUNTERS];
};

/* The size at which the next chunk is a first one. Several files must fit under the disk cap. */
static inline uint64_t tkp_rotation_size(const struct tkp_settings *settings)
{
	return tkp_min(settings->opts.rotate_bytes, settings->opts.disk_bytes / 4);
}

#endif
