/* One of a reader's streams, read apart from the others. Several threads may each read one at the
 * same time, and the reader's own cursor is not moved. This is for the command, which links the
 * reader statically. */
#ifndef TKP_TPROF_READER_SINGLE_STREAM_H
#define TKP_TPROF_READER_SINGLE_STREAM_H

#include <stdbool.h>

#include <tickprof/reader.h>

struct tkp_single_stream;

struct tkp_stream_outline {
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t bytes;
};

/* Streams are numbered from 0, in the order of their first times. */
size_t tkp_stream_count(const struct tickprof_reader *reader);
struct tkp_stream_outline tkp_stream_outline(const struct tickprof_reader *reader, size_t number);

/* `opts` is whole, and replaces the reader's. NULL if there is no memory. */
struct tkp_single_stream *tkp_single_stream_open(struct tickprof_reader *reader, size_t number,
						 const struct tickprof_reader_opts *opts,
						 uint64_t from_ns);
/* Before the first record: the stream's process and its timing, from the first bytes of its first
 * chunk, or NULL if they are not there. `start_ns` becomes the real time at which it began to
 * sample. */
const struct tickprof_process *tkp_single_stream_peek(struct tkp_single_stream *single,
						      uint64_t *start_ns);
/* As tickprof_reader_next(), but threads, stacks, labels and modules last until the stream is
 * closed. */
int tkp_single_stream_next(struct tkp_single_stream *single, const struct tickprof_record **out);
uint64_t tkp_single_stream_bytes_read(const struct tkp_single_stream *single);
void tkp_single_stream_close(struct tkp_single_stream *single);

#endif
