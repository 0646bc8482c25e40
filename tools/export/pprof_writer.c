#include "export/pprof_writer.h"

#include <zlib.h>

#include "common/fail.h"
#include "export/pprof_code.h"

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define GZIP_MEMORY_LEVEL 8

/* A ValueType and a Label have the same shape. */
static void put_pair(struct pprof_writer *writer, struct message *message, unsigned field,
		     const char *first, const char *second)
{
	struct message pair = { 0 };

	pprof_put_text(writer, &pair, 1, first);
	pprof_put_text(writer, &pair, 2, second);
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
	struct message message = { 0 };
	struct message locations = { 0 };

	while (stack)
		put_varint(&locations, pprof_next_location(writer, &stack));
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
	put_message(&writer->out, PPROF_SAMPLE, &message);
}

static void put_type(struct pprof_writer *writer, unsigned field, enum tkp_metric metric)
{
	put_pair(writer, &writer->out, field, tkp_metrics[metric].pprof_type,
		 tkp_units[tkp_metrics[metric].unit].pprof_name);
}

struct message pprof_finish(struct pprof_writer *writer)
{
	if (writer->with_counts)
		put_pair(writer, &writer->out, PPROF_SAMPLE_TYPE, "samples", "count");
	if (is_lock_metric(writer->metric))
		put_pair(writer, &writer->out, PPROF_SAMPLE_TYPE, "contentions", "count");
	for (size_t at = 0; at < writer->types.count; at++)
		put_type(writer, PPROF_SAMPLE_TYPE, writer->types.items[at]);
	if (is_heap_metric(writer->metric)) {
		put_pair(writer, &writer->out, PPROF_PERIOD_TYPE, "space", "bytes");
		pprof_put_text(writer, &writer->out, PPROF_DEFAULT_SAMPLE_TYPE,
			       tkp_metrics[writer->metric].pprof_type);
	} else if (is_lock_metric(writer->metric)) {
		put_pair(writer, &writer->out, PPROF_PERIOD_TYPE, "contentions", "count");
	} else {
		put_type(writer, PPROF_PERIOD_TYPE, writer->metric);
	}
	put_number(&writer->out, PPROF_PERIOD, writer->period);
	put_number(&writer->out, PPROF_TIME, writer->time.start_ns);
	put_number(&writer->out, PPROF_DURATION, writer->time.end_ns - writer->time.start_ns);
	pprof_put_code(writer);
	for (size_t at = 0; at < writer->strings.values.count; at++)
		put_bytes(&writer->out, PPROF_STRING, writer->strings.values.items[at].bytes,
			  writer->strings.values.items[at].size);
	interner_free(&writer->strings);
	interner_free(&writer->locations);
	free(writer->inlined.items);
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
