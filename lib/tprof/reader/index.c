/* Walks an input from header to header. After damage it searches for the next valid header. */
#include <errno.h>
#include <stdlib.h>

#include "tprof/reader/catalog.h"

/* An input with no marker within this many bytes is not a profile. */
#define FIRST_MARKER_WITHIN (16 * TKP_MIB)
/* Limits the body checksums computed while indexing, because a file of nested headers could
 * otherwise cause any number of them. */
#define SUSPECT_CHECKS_MAX 256

struct walk {
	struct tkp_catalog *catalog;
	const struct tkp_input_file *input;
	int fd;
	unsigned suspect_checks;
	bool after_damage;
	uint64_t block_start;
	size_t block_size;
	char block[64 * TKP_KIB];
};

/* The offset of the first marker in [from, limit), or the input's size. */
static uint64_t find_marker(struct walk *walk, uint64_t from, uint64_t limit)
{
	const struct tkp_input_file *input = walk->input;

	while (from < limit && from + TKP_MARKER_SIZE <= input->size) {
		const char *found;

		if (from < walk->block_start ||
		    from + TKP_MARKER_SIZE > walk->block_start + walk->block_size) {
			walk->block_start = from;
			walk->block_size = tkp_min(sizeof walk->block, input->size - from);
			if (!tkp_input_file_read(input, walk->fd, from, walk->block,
						 walk->block_size))
				break;
		}
		found = memmem(walk->block + (from - walk->block_start),
			       walk->block_size - (from - walk->block_start), TKP_MARKER,
			       TKP_MARKER_SIZE);
		if (found)
			return walk->block_start + (uint64_t)(found - walk->block);
		from = walk->block_start + walk->block_size - (TKP_MARKER_SIZE - 1);
	}
	return input->size;
}

/* A truncated chunk with more data after it claims bytes of other chunks. The body's checksum is
 * computed here only if the body does not end at a marker. */
static bool body_is_whole(struct walk *walk, uint64_t body, const struct tkp_chunk_header *header)
{
	size_t size = tkp_body_size(header);
	char next[TKP_MARKER_SIZE];
	void *bytes;
	bool whole;

	if (body + size >= walk->input->size)
		return body + size == walk->input->size;
	if (tkp_input_file_read(walk->input, walk->fd, body + size, next, sizeof next) &&
	    memcmp(next, TKP_MARKER, sizeof next) == 0)
		return true;
	if (walk->suspect_checks >= SUSPECT_CHECKS_MAX)
		return false;
	bytes = malloc(size + 1);
	whole = bytes && tkp_input_file_read(walk->input, walk->fd, body, bytes, size) &&
		tkp_crc(bytes, size) == header->body_crc;
	free(bytes);
	walk->suspect_checks += !whole;
	return whole;
}

static int add_chunk(struct walk *walk, uint64_t start, const struct tkp_chunk_header *header)
{
	struct tkp_catalog *catalog = walk->catalog;
	struct tkp_extent *last =
		catalog->extent_count ? &catalog->extents[catalog->extent_count - 1] : NULL;
	struct tkp_extent extent = {
		.tables_id = header->tables_id,
		.first_sequence = header->sequence,
		.last_sequence = header->sequence,
		.input = catalog->input_count - 1,
		.start = start,
		.end = start + TKP_HEADER_SIZE + tkp_body_size(header),
		.first_ns = tkp_real_time(header, header->first_ns),
		.last_ns = tkp_real_time(header, header->last_ns),
		.after_damage = walk->after_damage,
	};

	catalog->summary.chunks++;
	walk->after_damage = false;
	if (last && last->input == extent.input && last->end == start &&
	    last->tables_id == extent.tables_id && last->last_sequence + 1 == header->sequence) {
		last->last_sequence = header->sequence;
		last->end = extent.end;
		last->last_ns = tkp_max(last->last_ns, extent.last_ns);
		return 0;
	}
	if (tkp_array_grow(&catalog->extents, catalog->extent_count, sizeof extent))
		return tkp_catalog_fail(catalog, -ENOMEM, "out of memory");
	catalog->extents[catalog->extent_count++] = extent;
	return 0;
}

static enum tkp_header_verdict read_header(struct walk *walk, uint64_t offset,
					   struct tkp_chunk_header *header)
{
	uint8_t bytes[TKP_HEADER_SIZE];

	return tkp_input_file_read(walk->input, walk->fd, offset, bytes, sizeof bytes)
		       ? tkp_header_decode(bytes, header)
		       : TKP_HEADER_ABSENT;
}

/* Returns the offset of the next valid header. */
static uint64_t pass_over_damage(struct walk *walk, uint64_t start, enum tkp_header_verdict verdict,
				 const struct tkp_chunk_header *header)
{
	const struct tkp_input_file *input = walk->input;
	struct tkp_chunk_header next;
	char lost[80] = "";
	uint64_t end = start;
	const char *problem;

	do
		end = find_marker(walk, end + 1, input->size);
	while (end < input->size && read_header(walk, end, &next) == TKP_HEADER_DAMAGED);
	if (verdict == TKP_HEADER_GOOD)
		snprintf(lost, sizeof lost, " (%.3f s of samples)",
			 (double)(header->last_ns - header->first_ns) / TKP_SECOND);
	if (verdict == TKP_HEADER_OVERSIZED)
		problem = "a chunk over the size limit";
	else if (verdict == TKP_HEADER_GOOD || input->size - start < TKP_HEADER_SIZE)
		problem = "a cut-off chunk";
	else
		problem = "damage";
	tkp_catalog_warn(walk->catalog, "%s: %s at offset %llu; %llu bytes are lost%s", input->name,
			 problem, (unsigned long long)start, (unsigned long long)(end - start),
			 lost);
	walk->after_damage = true;
	return end;
}

static bool is_profile(struct walk *walk)
{
	const struct tkp_input_file *input = walk->input;
	char start[TKP_MARKER_SIZE];

	if (input->size < sizeof start)
		return tkp_input_file_read(input, walk->fd, 0, start, input->size) &&
		       memcmp(start, TKP_MARKER, input->size) == 0;
	for (uint64_t at = 0; (at = find_marker(walk, at, FIRST_MARKER_WITHIN)) < input->size;
	     at++) {
		struct tkp_chunk_header header;
		enum tkp_header_verdict verdict = read_header(walk, at, &header);

		/* A marker alone does not prove a profile: this library's binary holds one too. */
		if (at == 0 || (verdict != TKP_HEADER_DAMAGED && verdict != TKP_HEADER_ABSENT))
			return true;
	}
	return false;
}

int tkp_catalog_index(struct tkp_catalog *catalog, int fd)
{
	const struct tkp_input_file *input = &catalog->inputs[catalog->input_count - 1];
	struct walk walk = { .catalog = catalog, .input = input, .fd = fd };
	int error = 0;

	if (!is_profile(&walk))
		return -EBADMSG;
	catalog->summary.files++;
	catalog->summary.bytes += input->size;
	for (uint64_t offset = 0; !error && offset < input->size;) {
		struct tkp_chunk_header header = { 0 };
		enum tkp_header_verdict verdict = read_header(&walk, offset, &header);

		if (verdict == TKP_HEADER_NEWER)
			return tkp_catalog_fail(
				catalog, -EPROTONOSUPPORT,
				"%s: format version %u is newer than this tickprof, which reads up to version %d; upgrade it",
				input->name, header.version, TKP_FORMAT_VERSION);
		if (verdict == TKP_HEADER_GOOD &&
		    body_is_whole(&walk, offset + TKP_HEADER_SIZE, &header)) {
			error = add_chunk(&walk, offset, &header);
			offset += TKP_HEADER_SIZE + tkp_body_size(&header);
		} else {
			offset = pass_over_damage(&walk, offset, verdict, &header);
		}
	}
	return error;
}
