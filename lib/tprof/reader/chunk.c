/* Reads, checks and inflates a stream's chunks. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "tprof/reader/stream.h"

static const struct tkp_input_file *current_input(const struct tkp_stream *stream)
{
	return &stream->catalog->inputs[stream->extent->input];
}

void tkp_stream_warn(struct tkp_stream *stream, const char *problem, const char *consequence)
{
	tkp_catalog_warn(stream->catalog, "%s: the chunk at offset %llu %s; %s (%.3f s of samples)",
			 current_input(stream)->name, (unsigned long long)stream->chunk_offset,
			 problem, consequence,
			 (double)(stream->header.last_ns - stream->header.first_ns) / TKP_SECOND);
}

static int inflate_section(struct tkp_stream *stream, const uint8_t *body, enum tkp_section section,
			   struct tkp_input *out)
{
	const struct tkp_chunk_header *header = &stream->header;
	struct tkp_buffer *buffer = &stream->inflated;
	uLongf size = header->inflated[section];
	int status = Z_OK;

	if (size >= buffer->capacity) {
		free(buffer->bytes);
		buffer->bytes = malloc(size + 1);
		buffer->capacity = buffer->bytes ? size + 1 : 0;
		if (!buffer->bytes)
			return -ENOMEM;
	}
	if (size > 0)
		status = uncompress(
			buffer->bytes, &size,
			body + (section == TKP_EVENTS ? header->stored[TKP_DEFINITIONS] : 0),
			header->stored[section]);
	if (status != Z_OK || size != header->inflated[section])
		return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
	*out = (struct tkp_input){ buffer->bytes, buffer->bytes + size, false };
	return 0;
}

static int take_in(struct tkp_stream *stream, const uint8_t *body, bool with_events)
{
	struct tkp_input definitions;
	int error = inflate_section(stream, body, TKP_DEFINITIONS, &definitions);

	if (!error)
		error = tkp_definitions_read(&stream->definitions, definitions);
	if (!error && with_events) {
		stream->catalog->summary.sample_bytes_inflated +=
			stream->header.inflated[TKP_EVENTS];
		error = inflate_section(stream, body, TKP_EVENTS, &stream->events);
	}
	if (error == -ENOMEM)
		return error;
	if (error)
		tkp_stream_warn(stream,
				error == -E2BIG ? "is over a limit on names, depth or tables"
						: "is malformed",
				"it is lost");
	return 0;
}

static int load_body(struct tkp_stream *stream, int fd)
{
	const struct tkp_chunk_header *header = &stream->header;
	bool with_events = tkp_real_time(header, header->last_ns) >= stream->from_ns &&
			   header->sequence >= stream->first_chunk;
	size_t size = tkp_body_size(header);
	uint8_t *body;
	int error = 0;

	if (header->sequence < stream->next_sequence ||
	    (!with_events && header->inflated[TKP_DEFINITIONS] == 0))
		return 0;
	body = malloc(size + 1);
	if (!body)
		return -ENOMEM;
	if (tkp_input_file_read(current_input(stream), fd, stream->chunk_offset + TKP_HEADER_SIZE,
				body, size) &&
	    tkp_crc(body, size) == header->body_crc) {
		stream->next_sequence = (uint64_t)header->sequence + 1;
		error = take_in(stream, body, with_events);
	} else {
		tkp_stream_warn(stream, "fails its checksum", "it is lost");
	}
	free(body);
	return error;
}

int tkp_stream_load_chunk(struct tkp_stream *stream)
{
	uint8_t bytes[TKP_HEADER_SIZE];
	const struct tkp_input_file *input;
	int error = 0;
	int fd;

	if (stream->offset >= stream->extent->end) {
		if (stream->extent + 1 == stream->extents_end)
			return 0;
		stream->offset = (++stream->extent)->start;
	}
	input = current_input(stream);
	stream->chunk_offset = stream->offset;
	fd = tkp_input_file_open(stream->catalog, input);
	if (fd < 0 && fd != -ENOENT)
		return tkp_catalog_fail(stream->catalog, fd, "%s: %s", input->name, strerror(-fd));
	if (fd >= 0 && tkp_input_file_read(input, fd, stream->offset, bytes, sizeof bytes) &&
	    tkp_header_decode(bytes, &stream->header) == TKP_HEADER_GOOD &&
	    stream->header.tables_id == stream->tables_id) {
		stream->offset += TKP_HEADER_SIZE + tkp_body_size(&stream->header);
		error = load_body(stream, fd);
	} else {
		tkp_catalog_warn(
			stream->catalog,
			"%s: removed or changed while being read; the part after offset %llu is lost",
			input->name, (unsigned long long)stream->offset);
		stream->offset = stream->extent->end;
	}
	if (fd >= 0)
		close(fd);
	stream->catalog->summary.bytes_read += stream->offset - stream->chunk_offset;
	return error ? tkp_catalog_fail(stream->catalog, error, "out of memory") : 1;
}
