#include "record/brief_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/fail.h"
#include "common/units.h"
#include "os/sys.h"
#include "sink/files.h"

#define SERVICE "brief-processes"
/* A note's texts and the labels are far less. */
#define SECTION_CAPACITY (4 * TKP_KIB)
#define ZLIB_WINDOW_BITS 12
#define ZLIB_MEMORY_LEVEL 3
#define THREAD_ID 1

static struct {
	const struct tkp_settings *settings;
	int fd;
	off_t size;
	z_stream zlib;
	uint64_t lost;
	int error; /* the last */
} file = { .fd = -1 };

void brief_file_open(const struct tkp_settings *settings)
{
	char *digest = format_text("%" PRIu64, tkp_brief_digest(settings));

	if (deflateInit2(&file.zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, ZLIB_WINDOW_BITS,
			 ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		fail("out of memory");
	file.settings = settings;
	setenv(TKP_BRIEF_VARIABLE, digest, 1);
	free(digest);
}

static void put_timing(struct tkp_output *out, const uint64_t *fields)
{
	size_t record = tkp_record_begin(out, TKP_RECORD_TIMING);

	tkp_put_number(out, fields[TKP_BRIEF_PERIOD_NS]);
	tkp_put_number(out, 0); /* the median interval */
	tkp_put_number(out, TICKPROF_CPU_TIMERS);
	tkp_put_number(out, fields[TKP_BRIEF_WALL_PERIOD_NS]);
	tkp_record_end(out, record);
}

/* Defines a function and a stack, which both get `id`. */
static void put_marker(struct tkp_output *out, uint32_t id, const char *name)
{
	size_t record = tkp_record_begin(out, TKP_RECORD_FUNCTION);

	tkp_put_number(out, id);
	tkp_put_number(out, TICKPROF_FUNCTION_MARKER);
	tkp_put_text(out, name);
	tkp_put_text(out, ""); /* its file and line */
	tkp_put_number(out, 0);
	tkp_record_end(out, record);
	record = tkp_record_begin(out, TKP_RECORD_STACK);
	tkp_put_number(out, id);
	tkp_put_number(out, 0); /* no parent, and one frame */
	tkp_put_number(out, 1);
	tkp_put_number(out, 2 * (uint64_t)id);
	tkp_record_end(out, record);
}

static void put_time(struct tkp_output *out, uint32_t stack, uint64_t wall_ns, uint64_t cpu_ns)
{
	if (!wall_ns && !cpu_ns)
		return;
	out->bytes[out->size++] = TKP_SAMPLE_THREAD | TKP_SAMPLE_STACK | TKP_SAMPLE_COUNT |
				  TKP_SAMPLE_WALL | TKP_SAMPLE_CPU;
	tkp_put_number(out, 0); /* the step in time */
	tkp_put_number(out, THREAD_ID);
	tkp_put_number(out, stack);
	tkp_put_number(out, 0); /* the count */
	tkp_put_number(out, wall_ns);
	tkp_put_number(out, cpu_ns);
}

static void put_sections(struct tkp_output sections[TKP_SECTIONS],
			 const struct tkp_brief_note *note)
{
	enum {
		TOO_BRIEF = 1,
		STARTING
	};
	const uint64_t *fields = note->fields;
	const uint64_t counts[TKP_COUNTERS] = { [TKP_TICKS] = fields[TKP_BRIEF_TICKS],
						[TKP_PROFILER_CPU_NS] =
							fields[TKP_BRIEF_PROFILER_CPU_NS] };
	struct tkp_output *definitions = &sections[TKP_DEFINITIONS];
	struct tkp_output *events = &sections[TKP_EVENTS];
	size_t record;

	tkp_put_process_record(definitions, &note->process);
	put_timing(definitions, fields);
	tkp_put_thread_record(definitions, THREAD_ID, 0, "[other threads]");
	put_marker(definitions, TOO_BRIEF, "[too brief]");
	put_marker(definitions, STARTING, "[starting or ending]");
	record = tkp_record_begin(events, TKP_RECORD_SAMPLES);
	put_time(events, TOO_BRIEF, fields[TKP_BRIEF_WALL_NS], fields[TKP_BRIEF_CPU_NS]);
	put_time(events, STARTING, 0, fields[TKP_BRIEF_STARTING_CPU_NS]);
	tkp_record_end(events, record);
	tkp_put_counters_record(events, counts);
}

static int create_file(void)
{
	int directory = tkp_directory_open(file.settings->out);
	struct tkp_file_name name;
	unsigned serial = 0;

	file.fd = directory < 0 ? directory
				: tkp_file_create(directory, SERVICE, getpid(), &serial, &name);
	tkp_close(directory);
	return file.fd < 0 ? file.fd : 0;
}

/* A chunk that is only partly written is cut off the file again. */
static int append(const struct tkp_output *chunk)
{
	int error = file.fd < 0 ? create_file() : 0;

	if (error)
		return error;
	error = tkp_write_all(file.fd, chunk->bytes, chunk->size);
	if (!error)
		file.size += (off_t)chunk->size;
	else if (ftruncate(file.fd, file.size) == 0)
		lseek(file.fd, file.size, SEEK_SET);
	return error;
}

bool brief_file_add(struct tkp_brief_note *note)
{
	uint8_t memory[TKP_SECTIONS][SECTION_CAPACITY];
	uint8_t chunk_memory[sizeof memory];
	struct tkp_output sections[TKP_SECTIONS];
	struct tkp_output chunk = { .bytes = chunk_memory, .capacity = sizeof chunk_memory };
	uint64_t end_ns = note->fields[TKP_BRIEF_END_NS];
	struct tkp_chunk_header header = { .tables_id = tkp_random(),
					   .first_ns = end_ns,
					   .last_ns = end_ns,
					   .monotonic_ns = end_ns,
					   .real_ns = note->fields[TKP_BRIEF_REAL_END_NS] };
	int error;

	if (!file.settings)
		return false;
	for (int at = 0; at < TKP_SECTIONS; at++)
		sections[at] =
			(struct tkp_output){ .bytes = memory[at], .capacity = SECTION_CAPACITY };
	note->process.labels = file.settings->labels;
	put_sections(sections, note);
	error = tkp_build_chunk(&chunk, &header, sections, &file.zlib) ? append(&chunk) : -ENOMEM;
	if (error) {
		file.lost++;
		file.error = error;
	}
	return true;
}

void brief_file_close(void)
{
	if (!file.settings)
		return;
	if (file.lost)
		notice("the CPU time of %s without a sample is missing: cannot write in %s: %s",
		       say_number_of(file.lost, "process", "processes").text, file.settings->out,
		       strerror(-file.error));
	deflateEnd(&file.zlib);
	tkp_close(file.fd);
}
