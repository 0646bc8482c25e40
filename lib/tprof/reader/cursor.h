/* The insides of a reader. */
#ifndef TKP_TPROF_READER_CURSOR_H
#define TKP_TPROF_READER_CURSOR_H

#include "tprof/reader/stream.h"

/* What is needed to open a stream later. */
struct tkp_plan {
	const struct tkp_extent *extents;
	size_t count;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t first_chunk;
	bool has_wanted_chunk;
};

/* Records are ordered by time, then stream, then their place in it. */
struct tkp_place {
	uint64_t time_ns;
	uint64_t tables_id;
	uint64_t taken; /* records of that stream and time that were already returned */
};

struct tickprof_reader {
	struct tkp_catalog catalog;
	struct tkp_late_names late_names;
	struct tkp_plan *plans; /* by first_ns */
	size_t plan_count;
	size_t next_plan;
	struct tkp_stream **heap;
	size_t heap_count;
	bool top_is_taken;
	uint64_t from_ns;
	struct tkp_place place;
};

#endif
