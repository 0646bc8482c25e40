#include "export/pprof_writer.h"

#include <zlib.h>

#include "common/fail.h"

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define GZIP_MEMORY_LEVEL 8

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING,
	TIME = 9,
	DURATION,
	PERIOD_TYPE,
	PERIOD,
	DEFAULT_SAMPLE_TYPE = 14,
};

static void put_text(struct pprof_writer *writer, struct message *message, unsigned field,
		     const char *text)
{
	if (writer->strings.values.count == 0)
		intern(&writer->strings, "", 0);
	put_number(message, field, intern(&writer->strings, text, strlen(text)));
}

/* A ValueType and a Label have the same shape. */
static void put_pair(struct pprof_writer *writer, struct message *message, unsigned field,
		     const char *first, const char *second)
{
	struct message pair = { 0 };

	put_text(writer, &pair, 1, first);
	put_text(writer, &pair, 2, second);
	put_message(message, field, &pair);
}

struct metric_list pprof_types(enum tkp_metric metric)
{
	struct metric_list group = metrics_beside(metric);

	if (!is_heap_metric(metric) || group.count == 1)
		return (struct metric_list){ { metric }, 1 };
	return (struct metric_list){ { group.items[TKP_SLOT_BLOCKS], group.items[TKP_SLOT_BYTES] },
				     2 };
}

void pprof_add(struct pprof_writer *writer, uint32_t stack, const struct weights *weights,
	       const struct label *labels, size_t label_count)
{
	const struct node *stacks = writer->profile->stacks.nodes.items;
	struct message message = { 0 };
	struct message locations = { 0 };

	for (; stack; stack = stacks[stack].parent)
		put_varint(&locations,
			   1 + intern(&writer->frames, &stacks[stack].key, sizeof stacks->key));
	put_message(&message, 1, &locations);
	if (writer->with_counts)
		put_number(&message, 2, weights->of[TKP_GROUP_TIME].samples);
	if (is_lock_metric(writer->metric))
		put_number(&message, 2,
			   weights->of[group_of(writer->metric)].values[TKP_SLOT_CONTENTIONS]);
	for (size_t at = 0; at < writer->types.count; at++)
		put_number(&message, 2, weights_value(weights, writer->types.items[at]));
	for (size_t at = 0; at < label_count; at++)
		put_pair(writer, &message, 3, string_text(labels[at].key),
			 string_text(labels[at].value));
	put_message(&writer->out, SAMPLE, &message);
}

static void put_location(struct pprof_writer *writer, struct map *functions, uint32_t id,
			 const struct frame *frame)
{
	uint32_t *function = map_at(functions, pair_key(frame->name, frame->file));
	struct message message = { 0 };
	struct message line = { 0 };

	if (!*function) {
		*function = (uint32_t)functions->count;
		put_number(&message, 1, *function);
		put_text(writer, &message, 2, string_text(frame->name));
		put_text(writer, &message, 4, string_text(frame->file));
		put_message(&writer->out, FUNCTION, &message);
	}
	put_number(&line, 1, *function);
	put_number(&line, 2, frame->line);
	put_number(&message, 1, id);
	put_number(&message, 2, frame->module);
	put_message(&message, 4, &line);
	put_message(&writer->out, LOCATION, &message);
}

/* The mapping is marked as having functions, so that pprof does not look for the binary. */
static void put_mapping(struct pprof_writer *writer, uint32_t number)
{
	const struct module *module = profile_module(writer->profile, number);
	struct message message = { 0 };

	put_number(&message, 1, number + 1);
	put_text(writer, &message, 5, string_text(module->path));
	put_text(writer, &message, 6, string_text(module->build_id));
	put_number(&message, 7, true);
	put_message(&writer->out, MAPPING, &message);
}

static void put_frames(struct pprof_writer *writer)
{
	size_t modules = writer->profile->modules.values.count;
	bool *module_is_used = allocate(modules + 1, sizeof *module_is_used);
	struct map functions = { 0 };

	for (uint32_t at = 0; at < writer->frames.values.count; at++) {
		const struct frame *frame = profile_frame(
			writer->profile, *(const uint32_t *)interned(&writer->frames, at));

		put_location(writer, &functions, at + 1, frame);
		module_is_used[frame->module] = true;
	}
	for (uint32_t at = 0; at < modules; at++) {
		if (module_is_used[at + 1])
			put_mapping(writer, at);
	}
	free(module_is_used);
	map_free(&functions);
}

static void put_type(struct pprof_writer *writer, unsigned field, enum tkp_metric metric)
{
	put_pair(writer, &writer->out, field, tkp_metrics[metric].pprof_type,
		 tkp_units[tkp_metrics[metric].unit].pprof_name);
}

struct message pprof_finish(struct pprof_writer *writer)
{
	if (writer->with_counts)
		put_pair(writer, &writer->out, SAMPLE_TYPE, "samples", "count");
	if (is_lock_metric(writer->metric))
		put_pair(writer, &writer->out, SAMPLE_TYPE, "contentions", "count");
	for (size_t at = 0; at < writer->types.count; at++)
		put_type(writer, SAMPLE_TYPE, writer->types.items[at]);
	if (is_heap_metric(writer->metric)) {
		put_pair(writer, &writer->out, PERIOD_TYPE, "space", "bytes");
		put_text(writer, &writer->out, DEFAULT_SAMPLE_TYPE,
			 tkp_metrics[writer->metric].pprof_type);
	} else if (is_lock_metric(writer->metric)) {
		put_pair(writer, &writer->out, PERIOD_TYPE, "contentions", "count");
	} else {
		put_type(writer, PERIOD_TYPE, writer->metric);
	}
	put_number(&writer->out, PERIOD, writer->period);
	put_number(&writer->out, TIME, writer->time.start_ns);
	put_number(&writer->out, DURATION, writer->time.end_ns - writer->time.start_ns);
	put_frames(writer);
	for (size_t at = 0; at < writer->strings.values.count; at++)
		put_bytes(&writer->out, STRING, writer->strings.values.items[at].bytes,
			  writer->strings.values.items[at].size);
	interner_free(&writer->strings);
	interner_free(&writer->frames);
	return writer->out;
}

struct message gzip_message(struct message plain)
{
	z_stream stream = { .next_in = plain.items, .avail_in = (uInt)plain.count };
	struct message packed = { 0 };

	if (plain.count > INT32_MAX ||
	    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		fail("the profile is too large for pprof's format; choose a part with the filters");
	stream.avail_out = (uInt)deflateBound(&stream, plain.count);
	ARRAY_RESERVE(&packed, stream.avail_out);
	stream.next_out = packed.items;
	deflate(&stream, Z_FINISH);
	packed.count = stream.total_out;
	deflateEnd(&stream);
	free(plain.items);
	return packed;
}
