#include "model_input.h"

#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "common/intern.h"
#include "export/protobuf.h"

#define START_NS (1700000000 * TKP_SECOND)
#define ALL_SAMPLE_FIELDS 63

enum record_type {
	PROCESS = 1,
	TIMING,
	THREAD,
	FUNCTION,
	STACK,
	LABELS,
	SAMPLES = 32,
};

struct encoder {
	struct message definitions;
	struct message samples;
	struct interner threads;
	struct interner functions;
	uint32_t stacks;
	uint32_t label_sets;
	uint64_t end_ns;
};

/* `fields` has a letter for each argument: u for an unsigned, s for a string. */
static void define(struct encoder *encoder, enum record_type type, const char *fields, ...)
{
	struct message payload = { 0 };
	va_list arguments;

	va_start(arguments, fields);
	for (; *fields; fields++) {
		if (*fields == 'u')
			put_varint(&payload, va_arg(arguments, unsigned));
		else
			put_string(&payload, va_arg(arguments, const char *));
	}
	va_end(arguments);
	put_varint(&encoder->definitions, type);
	put_span(&encoder->definitions, payload.items, payload.count);
	free(payload.items);
}

static uint32_t define_stack(struct encoder *encoder, const char *names)
{
	for (const char *name = names; *name;) {
		size_t length = strcspn(name, ";");
		size_t known = encoder->functions.values.count;
		uint32_t function = 1 + intern(&encoder->functions, name, length);

		if (function > known)
			define(encoder, FUNCTION, "uussu", function, 0,
			       interned(&encoder->functions, function - 1), "src/shop.c", function);
		define(encoder, STACK, "uuuu", ++encoder->stacks, name != names, 1, 2 * function);
		name += length + (name[length] == ';');
	}
	return encoder->stacks;
}

static void add_run(struct encoder *encoder, const struct run *run, uint64_t records)
{
	size_t known = encoder->threads.values.count;
	uint32_t thread = 1 + intern(&encoder->threads, &run->tid, sizeof run->tid);
	uint32_t stack = define_stack(encoder, run->stack);
	uint32_t labels = run->route ? ++encoder->label_sets : 0;
	uint64_t wall_ns = run->wall_ms * TKP_MS / records;
	const uint64_t fields[] = { ALL_SAMPLE_FIELDS,
				    wall_ns / TKP_US,
				    thread,
				    stack,
				    labels,
				    wall_ns / TKP_MS,
				    wall_ns,
				    run->cpu_ms * TKP_MS / records };

	if (thread > known)
		define(encoder, THREAD, "uus", thread, run->tid, run->thread);
	if (labels)
		define(encoder, LABELS, "uuss", labels, 1, "route", run->route);
	for (size_t at = 0; at < records * TKP_COUNT(fields); at++)
		put_varint(&encoder->samples, fields[at % TKP_COUNT(fields)]);
	encoder->end_ns += run->wall_ms * TKP_MS;
}

static void put_fixed(struct message *out, uint64_t value, int bytes)
{
	for (; bytes > 0; bytes--, value >>= 8)
		ARRAY_PUSH(out) = (uint8_t)value;
}

/* Returns the size that it adds to `body`. */
static uint64_t put_deflated(struct message *body, const struct message *plain)
{
	uLongf size = compressBound(plain->count);

	ARRAY_RESERVE(body, body->count + size);
	assert_int_equal(compress(body->items + body->count, &size, plain->items, plain->count),
			 Z_OK);
	body->count += size;
	return size;
}

static void write_chunk(FILE *out, const struct encoder *encoder, uint64_t stream_id)
{
	const uint64_t ids_and_times[] = { stream_id, 0, encoder->end_ns, 0, START_NS };
	struct message events = { 0 };
	struct message header = { 0 };
	struct message body = { 0 };

	put_varint(&events, SAMPLES);
	put_span(&events, encoder->samples.items, encoder->samples.count);
	for (const char *marker = "\x89TPROF\r\n"; *marker; marker++)
		ARRAY_PUSH(&header) = (uint8_t)*marker;
	put_fixed(&header, 1, 4); /* version */
	put_fixed(&header, 0, 4); /* sequence */
	for (size_t at = 0; at < TKP_COUNT(ids_and_times); at++)
		put_fixed(&header, ids_and_times[at], 8);
	put_fixed(&header, put_deflated(&body, &encoder->definitions), 4);
	put_fixed(&header, put_deflated(&body, &events), 4);
	put_fixed(&header, encoder->definitions.count, 4);
	put_fixed(&header, events.count, 4);
	put_fixed(&header, crc32(0, body.items, (uInt)body.count), 4);
	put_fixed(&header, crc32(0, header.items, (uInt)header.count), 4);
	fwrite(header.items, 1, header.count, out);
	fwrite(body.items, 1, body.count, out);
	free(events.items);
	free(header.items);
	free(body.items);
}

static void write_process(FILE *out, const struct input_process *process)
{
	struct encoder encoder = { 0 };

	define(&encoder, PROCESS, "uuuussssuss", process->pid, 1, 0, 128, process->service, "box",
	       "/bin/shop", "0.1.0", 1, "version", process->version);
	define(&encoder, TIMING, "uuu", (unsigned)TKP_MS, (unsigned)TKP_MS, 1);
	for (const struct run *run = process->runs; run->stack; run++)
		add_run(&encoder, run, process->as_single_samples ? run->wall_ms : 1);
	write_chunk(out, &encoder, process->pid);
	free(encoder.definitions.items);
	free(encoder.samples.items);
	interner_free(&encoder.threads);
	interner_free(&encoder.functions);
}

char *input_write(const struct input_process *processes, size_t count)
{
	char *path = format_text("/tmp/tickprof-test-XXXXXX");
	FILE *out = fdopen(mkstemp(path), "w");

	assert_non_null(out);
	for (size_t at = 0; at < count; at++)
		write_process(out, &processes[at]);
	assert_int_equal(fclose(out), 0);
	return path;
}

void input_remove(char *path)
{
	unlink(path);
	free(path);
}
