/* What a reader knows before it inflates anything: its files, and where their chunks lie. */
#ifndef TKP_TPROF_READER_CATALOG_H
#define TKP_TPROF_READER_CATALOG_H

#include <stdio.h>

#include <tickprof/reader.h>

#include "tprof/format.h"
#include "tprof/reader/late_names.h"

/* One file or pipe being read. If it cannot be read at any offset, it is first copied to the spool,
 * a temporary file. */
struct tkp_input_file {
	char *name;
	bool spooled;
	uint64_t base; /* in the spool */
	uint64_t size;
};

/* Chunks that follow one another both in an input and in their sequence. */
struct tkp_extent {
	uint64_t tables_id;
	uint32_t first_sequence;
	uint32_t last_sequence;
	size_t input;
	uint64_t start;
	uint64_t end;
	uint64_t first_ns; /* real time */
	uint64_t last_ns;
	bool after_damage;
};

struct tkp_catalog {
	struct tickprof_reader_opts opts;
	struct tickprof_reader_summary summary;
	FILE *spool;
	struct tkp_input_file *inputs;
	size_t input_count;
	struct tkp_extent *extents;
	size_t extent_count;
	struct tkp_late_names *late_names;
};

/* Makes room for one more item in an array of `count`. Returns 0 or -ENOMEM. */
int tkp_array_grow(void *array_pointer, size_t count, size_t item_size);

void tkp_catalog_warn(struct tkp_catalog *catalog, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Returns `error`. */
int tkp_catalog_fail(struct tkp_catalog *catalog, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

int tkp_catalog_add_path(struct tkp_catalog *catalog, const char *path);
/* Lists the chunks of the newest input, which `fd` holds. */
int tkp_catalog_index(struct tkp_catalog *catalog, int fd);
void tkp_catalog_free(struct tkp_catalog *catalog);

/* Files are opened for each chunk, so that any number of them can be merged. */
int tkp_input_file_open(const struct tkp_catalog *catalog, const struct tkp_input_file *input);
bool tkp_input_file_read(const struct tkp_input_file *input, int fd, uint64_t offset, void *data,
			 size_t size);

static inline uint64_t tkp_real_time(const struct tkp_chunk_header *header, uint64_t monotonic_ns)
{
	return monotonic_ns - header->monotonic_ns + header->real_ns;
}

#endif
