#include "tprof/writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "os/sys.h"
#include "runtime/log.h"
#include "runtime/notices.h"

/* On records of the heap, zlib's default takes a third longer to save 3%. */
#define COMPRESSION_LEVEL 5
#define CLOCK_STEP_NS (10 * TKP_MS)
/* zlib clears its tables, so small ones spare a short process most of its page faults. */
#define SMALL_WINDOW_BITS 13
#define SMALL_MEMORY_LEVEL 5
#define FULL_MEMORY_LEVEL 8

static uint64_t recorder_digest; /* fixed at load; 0 if there is none */

void tkp_writer_setup(void)
{
	const char *digest = secure_getenv(TKP_BRIEF_VARIABLE);

	recorder_digest = digest ? strtoull(digest, NULL, 10) : 0;
}

static void *zlib_allocate(void *arena, unsigned count, unsigned size)
{
	return tkp_arena_take(arena, count, size);
}

static void zlib_free(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

void tkp_writer_layout(struct tkp_writer *writer, struct tkp_arena *arena,
		       const struct tkp_settings *settings, struct tkp_thread_table *threads,
		       struct tkp_sink *sink)
{
	writer->settings = settings;
	writer->sink = sink;
	tkp_encoder_layout(&writer->encoder, arena, threads);
	writer->chunk = tkp_arena_take(arena, TKP_CHUNK_CAPACITY, 1);
	writer->zlib_arena.base = tkp_arena_take(arena, TKP_ZLIB_MEMORY, 1);
	writer->zlib_arena.size = TKP_ZLIB_MEMORY;
	writer->zlib.zalloc = zlib_allocate;
	writer->zlib.zfree = zlib_free;
	writer->zlib.opaque = &writer->zlib_arena;
}

/* It is read once, under the session lock, and holds for forked children too. */
static void copy_program(struct tkp_process *process)
{
	static char program[sizeof process->program];

	if (!*program)
		TKP_SYS(SYS_readlinkat, AT_FDCWD, TKP_PROGRAM_LINK, program, sizeof program - 1);
	tkp_text_copy(process->program, sizeof process->program,
		      *program ? program : program_invocation_name);
}

void tkp_writer_open(struct tkp_writer *writer, uint64_t start_ns, bool since_fork)
{
	struct tkp_process *process = &writer->process;
	struct utsname system = { 0 };

	TKP_SYS(SYS_uname, &system);
	tkp_text_copy(process->host, sizeof process->host, system.nodename);
	copy_program(process);
	process->pid = tkp_getpid();
	process->parent = (pid_t)TKP_SYS(SYS_getppid);
	process->start_ns = start_ns;
	process->max_depth = writer->settings->opts.max_depth;
	process->service = writer->settings->service;
	process->labels = writer->settings->labels;
	writer->encoder.last_ns = start_ns;
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
		writer->reported[counter] = since_fork ? 0 : tkp_counter(counter);
	/* Names and threads that were lost earlier are missing from this run too. */
	writer->reported[TICKPROF_LOSS_NAME] = 0;
	writer->reported[TICKPROF_LOSS_THREAD] = 0;
}

static bool prepare_zlib(struct tkp_writer *writer)
{
	const struct tkp_output *sections = writer->encoder.sections;
	bool is_small = tkp_max(sections[TKP_DEFINITIONS].size, sections[TKP_EVENTS].size) <
			(size_t)1 << SMALL_WINDOW_BITS;

	if (writer->zlib.state && (is_small || writer->zlib_is_full_size))
		return true;
	writer->zlib_arena.used = 0;
	writer->zlib_is_full_size = !is_small;
	return deflateInit2(&writer->zlib, COMPRESSION_LEVEL, Z_DEFLATED,
			    is_small ? SMALL_WINDOW_BITS : MAX_WBITS,
			    is_small ? SMALL_MEMORY_LEVEL : FULL_MEMORY_LEVEL,
			    Z_DEFAULT_STRATEGY) == Z_OK;
}

/* Returns the chunk's size, or 0 if zlib fails. */
static size_t assemble(struct tkp_writer *writer)
{
	struct tkp_chunk_header *header = &writer->header;
	z_stream *zlib = &writer->zlib;
	struct tkp_output chunk = { .bytes = writer->chunk, .capacity = TKP_CHUNK_CAPACITY };

	if (!prepare_zlib(writer))
		return 0;
	header->first_ns = writer->encoder.first_ns;
	header->last_ns = writer->encoder.last_ns;
	return tkp_build_chunk(&chunk, header, writer->encoder.sections, zlib) ? chunk.size : 0;
}

/* Reads both clocks within a few microseconds of each other, if it can. Returns the real time. */
static uint64_t read_both_clocks(uint64_t *monotonic_ns)
{
	uint64_t real_ns = 0;

	for (int tries = 0; tries < 4; tries++) {
		*monotonic_ns = tkp_now_ns();
		real_ns = tkp_real_ns();
		if (tkp_now_ns() - *monotonic_ns < 10 * TKP_US)
			break;
	}
	return real_ns;
}

static bool first_chunk_is_due(const struct tkp_writer *writer)
{
	const struct tkp_chunk_header *header = &writer->header;
	uint64_t now_ns;
	uint64_t real_ns = read_both_clocks(&now_ns);
	uint64_t expected_ns = header->real_ns + (now_ns - header->monotonic_ns);

	return writer->bytes_since_first >= tkp_rotation_size(writer->settings) ||
	       now_ns - header->monotonic_ns >= writer->settings->opts.rotate_ns ||
	       tkp_max(real_ns, expected_ns) - tkp_min(real_ns, expected_ns) > CLOCK_STEP_NS ||
	       tkp_encoder_exhausted(&writer->encoder);
}

static void begin_chunk(struct tkp_writer *writer, const struct tkp_timing *timing)
{
	struct tkp_chunk_header *header = &writer->header;

	if (header->sequence == 0) {
		header->tables_id = tkp_random();
		header->real_ns = read_both_clocks(&header->monotonic_ns);
		writer->bytes_since_first = 0;
	}
	tkp_encoder_begin(&writer->encoder, header->sequence ? NULL : &writer->process, timing);
}

static void take_back_dropped_counts(struct tkp_writer *writer)
{
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++) {
		writer->reported[counter] -= writer->sink->dropped_counts[counter];
		writer->sink->dropped_counts[counter] = 0;
	}
}

static int send_chunk(struct tkp_writer *writer, uint64_t samples)
{
	struct tkp_chunk chunk = { .bytes = writer->chunk,
				   .samples = samples,
				   .first = writer->header.sequence == 0 };
	int result;

	take_back_dropped_counts(writer);
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
		chunk.counts[counter] = tkp_counter(counter) - writer->reported[counter];
	tkp_encoder_end(&writer->encoder, chunk.counts);
	chunk.size = assemble(writer);
	result = chunk.size ? writer->sink->write(writer->sink, &chunk) : -ENOMEM;
	if (result != 0) {
		tkp_writer_restart(writer);
		return result;
	}
	writer->header.sequence++;
	writer->has_sent = true;
	writer->notices_sent = writer->encoder.notices;
	writer->bytes_since_first += chunk.size;
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
		writer->reported[counter] += chunk.counts[counter];
	tkp_count(TKP_SAMPLES, samples);
	tkp_count(TKP_CHUNKS, 1);
	tkp_count(TKP_BYTES, chunk.size);
	return 0;
}

static bool has_unreported_loss_or_notice(const struct tkp_writer *writer)
{
	for (unsigned cause = 0; cause < TICKPROF_LOSS_SLOTS; cause++) {
		if (tkp_counter(cause) != writer->reported[cause])
			return true;
	}
	return tkp_notices_at(writer->notices_sent) != NULL;
}

static uint64_t samples_in(const struct tkp_estimator *estimator, uint32_t from, uint32_t to)
{
	uint64_t samples = 0;

	while (from < to)
		samples += estimator->samples[from++].count;
	return samples;
}

bool tkp_writer_send_note(struct tkp_writer *writer, uint64_t fields[TKP_BRIEF_FIELDS])
{
	char *line = (char *)writer->chunk;
	size_t length;

	if (writer->has_sent || writer->settings->opts.sink ||
	    recorder_digest != tkp_brief_digest(writer->settings) ||
	    has_unreported_loss_or_notice(writer))
		return false;
	fields[TKP_BRIEF_REAL_END_NS] = read_both_clocks(&fields[TKP_BRIEF_END_NS]);
	length = tkp_brief_encode(&writer->process, fields, line);
	return length > 0 && tkp_log_send_to_recorder(line, length);
}

static bool send_window_as_note(struct tkp_writer *writer, const struct tkp_window *window)
{
	const struct tkp_estimator *estimator = window->estimator;
	uint64_t fields[TKP_BRIEF_FIELDS] = {
		[TKP_BRIEF_PERIOD_NS] = window->timing.period_ns,
		[TKP_BRIEF_WALL_PERIOD_NS] = window->timing.wall_period_ns,
		[TKP_BRIEF_TICKS] = tkp_counter(TKP_TICKS) - writer->reported[TKP_TICKS],
		[TKP_BRIEF_PROFILER_CPU_NS] =
			tkp_counter(TKP_PROFILER_CPU_NS) - writer->reported[TKP_PROFILER_CPU_NS],
	};

	for (uint32_t at = 0; at < estimator->count; at++) {
		const struct tkp_sample *sample = &estimator->samples[at];
		bool is_starting = sample->stack == tkp_marker_stack(TKP_MARKER_STARTING);

		if (!is_starting && sample->stack != tkp_marker_stack(TKP_MARKER_TOO_BRIEF))
			return false;
		fields[is_starting ? TKP_BRIEF_STARTING_CPU_NS : TKP_BRIEF_CPU_NS] +=
			sample->values[TKP_METRIC_CPU];
		fields[TKP_BRIEF_WALL_NS] += sample->values[TKP_METRIC_WALL];
	}
	return tkp_writer_send_note(writer, fields);
}

static bool has_unsent_names(const struct tkp_writer *writer, const struct tkp_window *window)
{
	return writer->encoder.late_names < window->sites->name_count;
}

/* How much of a window has been written. */
struct progress {
	uint32_t samples;
	uint32_t heap;
	uint32_t heap_before_restart;
	uint32_t requests;
	uint32_t locks;
};

static struct progress fill_chunk(struct tkp_encoder *encoder, const struct tkp_window *window,
				  struct progress next)
{
	struct tkp_estimator *estimator = window->estimator;

	if (!tkp_encoder_add_mappings(encoder, window->modules) ||
	    !tkp_encoder_add_late_names(encoder, window->sites))
		return next;
	for (; next.samples < estimator->count; next.samples++) {
		if (!tkp_encoder_add(encoder, estimator, &estimator->samples[next.samples]))
			return next;
	}
	if (next.requests < tkp_request_records_end(window->requests))
		next.requests = tkp_request_records_add(encoder, estimator, window->requests,
							next.requests);
	if (next.heap < tkp_heap_record_end(window->heap))
		next.heap = tkp_heap_record_add(encoder, estimator, window->heap, next.heap,
						next.heap_before_restart);
	/* Last, since their times count back from the chunk's. */
	if (next.locks < tkp_lock_records_end(window->locks))
		next.locks = tkp_lock_records_add(encoder, estimator, window->locks, next.locks);
	return next;
}

static bool is_written(const struct tkp_window *window, struct progress sent)
{
	return sent.samples == window->estimator->count &&
	       sent.requests == tkp_request_records_end(window->requests) &&
	       sent.locks == tkp_lock_records_end(window->locks) &&
	       sent.heap == tkp_heap_record_end(window->heap);
}

static void count_unwritten(const struct tkp_window *window, struct progress sent)
{
	tkp_count(TICKPROF_LOSS_SINK,
		  samples_in(window->estimator, sent.samples, window->estimator->count));
	tkp_count(TICKPROF_LOSS_LOCK, tkp_lock_records_end(window->locks) - sent.locks);
	if (sent.requests < tkp_request_records_end(window->requests))
		tkp_count(TICKPROF_LOSS_REQUEST, window->requests->ended);
	if (window->heap)
		tkp_count(TICKPROF_LOSS_HEAP, window->heap->allocations);
}

/* A note has room for none of these. */
static bool has_events(const struct tkp_window *window)
{
	return tkp_request_records_end(window->requests) || tkp_lock_records_end(window->locks) ||
	       (window->heap && window->heap->allocations);
}

static bool has_something_to_tell(const struct tkp_writer *writer, const struct tkp_window *window)
{
	return window->estimator->count > 0 || has_events(window) ||
	       (window->heap && window->heap->has_blocks) ||
	       has_unreported_loss_or_notice(writer) || has_unsent_names(writer, window) ||
	       (window->starts_file && writer->header.sequence == 0);
}

int tkp_writer_write(struct tkp_writer *writer, const struct tkp_window *window)
{
	const struct tkp_estimator *estimator = window->estimator;
	struct progress sent = { 0 };
	bool restarted = false;
	int result;

	take_back_dropped_counts(writer);
	if (!has_something_to_tell(writer, window) ||
	    (writer->process_exits && !has_events(window) && send_window_as_note(writer, window)))
		return 0;
	if (first_chunk_is_due(writer))
		tkp_writer_restart(writer);
	do {
		uint64_t last_ns = writer->encoder.last_ns;
		struct progress next;

		begin_chunk(writer, &window->timing);
		next = fill_chunk(&writer->encoder, window, sent);
		result = send_chunk(writer, samples_in(estimator, sent.samples, next.samples));
		if (result == 0) {
			restarted &= next.samples == sent.samples;
			sent = next;
		} else if (result == TKP_SINK_RESTART && !restarted) {
			restarted = true;
			writer->encoder.last_ns = last_ns;
			/* Changes mean nothing without the levels before them. */
			sent.heap_before_restart = sent.heap;
			sent.heap = 0;
		} else {
			count_unwritten(window, sent);
			return result < 0 ? result : -EIO;
		}
	} while (!is_written(window, sent) || has_unsent_names(writer, window) || result != 0);
	return 0;
}
