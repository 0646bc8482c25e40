/* pprof's gzipped Profile message. Each frame is a location. */
#include <unistd.h>
#include <zlib.h>

#include "common/fail.h"
#include "export/formats.h"
#include "export/protobuf.h"
#include "profile/summary.h"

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
};

struct encoding {
	struct export_job *job;
	struct tree cells; /* threads, below them label sets, and below those stacks */
	struct message out;
	struct interner strings; /* only those that are used: the filters may hide others */
};

static void add_sample(void *context, const struct sample *sample)
{
	struct tree *cells = &((struct encoding *)context)->cells;
	uint32_t cell = tree_child(cells, tree_child(cells, 0, sample->thread), sample->labels);

	cell = tree_child(cells, cell, sample->stack);
	weight_add(&cells->nodes.items[cell].self, &sample->weight);
}

static void put_text(struct encoding *encoding, struct message *message, unsigned field,
		     const char *text)
{
	put_number(message, field, intern(&encoding->strings, text, strlen(text)));
}

/* A ValueType and a Label have the same shape. */
static void put_pair(struct encoding *encoding, struct message *message, unsigned field,
		     const char *first, const char *second)
{
	struct message pair = { 0 };

	put_text(encoding, &pair, 1, first);
	put_text(encoding, &pair, 2, second);
	put_message(message, field, &pair);
}

static void put_labels(struct encoding *encoding, struct message *message,
		       const struct sample *sample)
{
	const struct profile *profile = &encoding->job->profile;
	const struct thread *thread = &profile->threads.items[sample->thread];
	const struct process *process = &profile->processes.items[thread->process];
	const struct label own[] = { { string_from("thread"), thread->name },
				     { string_from("service"), process->service } };
	uint32_t sets[] = { sample->labels, process->labels };

	for (size_t set = 0; set < TKP_COUNT(sets); set++) {
		const struct label *labels;

		for (size_t at = profile_labels(profile, sets[set], &labels); at-- > 0;) {
			if (sample_label(profile, sample, labels[at].key) == &labels[at] &&
			    (set == 0 || sets[0] != sets[1]))
				put_pair(encoding, message, 3, string_text(labels[at].key),
					 string_text(labels[at].value));
		}
	}
	for (size_t at = 0; at < TKP_COUNT(own); at++) {
		if (!sample_label(profile, sample, own[at].key))
			put_pair(encoding, message, 3, string_text(own[at].key),
				 string_text(own[at].value));
	}
}

static void put_samples(struct encoding *encoding, bool *frame_is_used)
{
	const struct node *stacks = encoding->job->profile.stacks.nodes.items;
	const struct node *cells = encoding->cells.nodes.items;

	for (const struct node *cell = cells; cell < cells + encoding->cells.nodes.count; cell++) {
		const struct node *set = &cells[cell->parent];
		struct message message = { 0 };
		struct message locations = { 0 };

		if (cell->self.ns[encoding->job->clock] == 0)
			continue;
		for (uint32_t at = cell->key; at; at = stacks[at].parent) {
			put_varint(&locations, stacks[at].key + 1);
			frame_is_used[stacks[at].key] = true;
		}
		put_message(&message, 1, &locations);
		put_number(&message, 2, cell->self.samples);
		put_number(&message, 2, cell->self.ns[encoding->job->clock]);
		put_labels(
			encoding, &message,
			&(struct sample){ .thread = cells[set->parent].key, .labels = set->key });
		put_message(&encoding->out, SAMPLE, &message);
	}
}

static void put_location(struct encoding *encoding, struct map *functions, uint32_t number)
{
	const struct frame *frame = profile_frame(&encoding->job->profile, number);
	uint32_t *function = map_at(functions, pair_key(frame->name, frame->file));
	struct message message = { 0 };
	struct message line = { 0 };

	if (!*function) {
		*function = (uint32_t)functions->count;
		put_number(&message, 1, *function);
		put_text(encoding, &message, 2, string_text(frame->name));
		put_text(encoding, &message, 4, string_text(frame->file));
		put_message(&encoding->out, FUNCTION, &message);
	}
	put_number(&line, 1, *function);
	put_number(&line, 2, frame->line);
	put_number(&message, 1, number + 1);
	put_number(&message, 2, frame->module);
	put_message(&message, 4, &line);
	put_message(&encoding->out, LOCATION, &message);
}

/* They are marked as having functions, so that pprof does not look for the binaries. */
static void put_mappings(struct encoding *encoding)
{
	const struct profile *profile = &encoding->job->profile;

	for (uint32_t at = 0; at < profile->modules.values.count; at++) {
		struct message message = { 0 };

		put_number(&message, 1, at + 1);
		put_text(encoding, &message, 5, string_text(profile_module(profile, at)->path));
		put_text(encoding, &message, 6, string_text(profile_module(profile, at)->build_id));
		put_number(&message, 7, true);
		put_message(&encoding->out, MAPPING, &message);
	}
}

static void write_gzipped(FILE *out, const struct message *message)
{
	gzFile gzip = gzdopen(dup(fileno(out)), "wb");

	if (!gzip || gzfwrite(message->items, 1, message->count, gzip) != message->count ||
	    gzclose(gzip) != Z_OK)
		fail("cannot write the export: %s", strerror(errno));
}

void export_pprof(struct export_job *job)
{
	const struct profile *profile = &job->profile;
	struct encoding encoding = { .job = job };
	struct map functions = { 0 };
	bool *frame_is_used;

	profile_scan(&job->profile, job->paths, add_sample, &encoding);
	profile_require_samples(profile);
	frame_is_used = allocate(profile->frames.values.count, sizeof *frame_is_used);
	intern(&encoding.strings, "", 0);
	put_pair(&encoding, &encoding.out, SAMPLE_TYPE, "samples", "count");
	put_pair(&encoding, &encoding.out, SAMPLE_TYPE, clock_names[job->clock], "nanoseconds");
	put_pair(&encoding, &encoding.out, PERIOD_TYPE, clock_names[job->clock], "nanoseconds");
	put_number(&encoding.out, PERIOD, main_process(profile)->period_ns);
	put_number(&encoding.out, TIME, profile->first_ns);
	put_number(&encoding.out, DURATION, profile->last_ns - profile->first_ns);
	put_samples(&encoding, frame_is_used);
	put_mappings(&encoding);
	for (uint32_t frame = 0; frame < profile->frames.values.count; frame++) {
		if (frame_is_used[frame])
			put_location(&encoding, &functions, frame);
	}
	for (size_t at = 0; at < encoding.strings.values.count; at++)
		put_bytes(&encoding.out, STRING, encoding.strings.values.items[at].bytes,
			  encoding.strings.values.items[at].size);
	write_gzipped(job->out, &encoding.out);
	free(frame_is_used);
	free(encoding.out.items);
	map_free(&functions);
	tree_free(&encoding.cells);
	interner_free(&encoding.strings);
}
