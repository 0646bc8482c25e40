#include "tprof/reader/single_stream.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "tprof/reader/cursor.h"

#define PEEK_BYTES 2048

struct tkp_single_stream {
	/* It has its own options and counts, and borrows the rest from the reader's. */
	struct tkp_catalog catalog;
	struct tkp_stream *stream;
};

size_t tkp_stream_count(const struct tickprof_reader *reader)
{
	return reader->plan_count;
}

struct tkp_stream_outline tkp_stream_outline(const struct tickprof_reader *reader, size_t number)
{
	const struct tkp_plan *plan = &reader->plans[number];
	struct tkp_stream_outline outline = { plan->first_ns, plan->last_ns, 0 };

	for (size_t at = 0; at < plan->count; at++)
		outline.bytes += plan->extents[at].end - plan->extents[at].start;
	return outline;
}

struct tkp_single_stream *tkp_single_stream_open(struct tickprof_reader *reader, size_t number,
						 const struct tickprof_reader_opts *opts,
						 uint64_t from_ns)
{
	const struct tkp_plan *plan = &reader->plans[number];
	struct tkp_single_stream *single = malloc(sizeof *single);

	if (!single)
		return NULL;
	single->catalog = reader->catalog;
	single->catalog.opts = *opts;
	single->catalog.summary = (struct tickprof_reader_summary){ 0 };
	single->stream = tkp_stream_open(&single->catalog, plan->extents, plan->count, from_ns,
					 plan->first_chunk);
	if (single->stream)
		return single;
	free(single);
	return NULL;
}

/* Returns the number of bytes. */
static size_t inflate_start(const struct tkp_stream *stream, struct tkp_chunk_header *header,
			    uint8_t out[PEEK_BYTES])
{
	const struct tkp_extent *extent = stream->extent;
	const struct tkp_input_file *input = &stream->catalog->inputs[extent->input];
	uint8_t stored[TKP_HEADER_SIZE + PEEK_BYTES];
	size_t size = tkp_min(sizeof stored, extent->end - extent->start);
	z_stream zlib = { .next_in = stored + TKP_HEADER_SIZE,
			  .avail_in = (uInt)(size - TKP_HEADER_SIZE),
			  .next_out = out,
			  .avail_out = PEEK_BYTES };
	int fd = tkp_input_file_open(stream->catalog, input);
	bool is_read = fd >= 0 && tkp_input_file_read(input, fd, extent->start, stored, size);
	int status;

	if (fd >= 0)
		close(fd);
	if (!is_read || tkp_header_decode(stored, header) != TKP_HEADER_GOOD ||
	    header->stored[TKP_DEFINITIONS] == 0 || inflateInit(&zlib) != Z_OK)
		return 0;
	status = inflate(&zlib, Z_SYNC_FLUSH);
	inflateEnd(&zlib);
	return status == Z_OK || status == Z_STREAM_END ? zlib.total_out : 0;
}

static bool pass_over_record(struct tkp_input *in, uint64_t type)
{
	return tkp_get_number(in) == type && !tkp_get_span(in).bad;
}

const struct tickprof_process *tkp_single_stream_peek(struct tkp_single_stream *single,
						      uint64_t *start_ns)
{
	struct tkp_definitions *definitions = &single->stream->definitions;
	struct tkp_chunk_header header;
	uint8_t bytes[PEEK_BYTES];
	struct tkp_input in = { bytes, bytes + inflate_start(single->stream, &header, bytes),
				false };

	if (!tkp_input_more(&in) || !pass_over_record(&in, TKP_RECORD_PROCESS) ||
	    !pass_over_record(&in, TKP_RECORD_TIMING) ||
	    tkp_definitions_read(definitions, (struct tkp_input){ bytes, in.at, false }) != 0)
		return NULL;
	*start_ns = tkp_real_time(
		&header, tkp_min(definitions->process.start_monotonic_ns, header.first_ns));
	return &definitions->process;
}

int tkp_single_stream_next(struct tkp_single_stream *single, const struct tickprof_record **out)
{
	*out = &single->stream->record;
	return tkp_stream_advance(single->stream);
}

uint64_t tkp_single_stream_bytes_read(const struct tkp_single_stream *single)
{
	return single->catalog.summary.bytes_read;
}

void tkp_single_stream_close(struct tkp_single_stream *single)
{
	tkp_stream_close(single->stream);
	free(single);
}
