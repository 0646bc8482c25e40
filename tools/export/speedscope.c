/* speedscope's own format: a profile for each thread, with its samples in time order. */
#include <inttypes.h>

#include "common/text.h"
#include "export/formats.h"
#include "model/runs.h"

struct run {
	uint32_t thread;
	uint32_t stack;
	uint64_t value;
};

struct runs {
	struct run *items;
	size_t count;
	size_t capacity;
	uint64_t total;
};

struct document {
	struct export_job *job;
	ARRAY(struct runs) threads; /* by their first entries */
	struct interner names;	    /* speedscope's frames, one for each name */
};

static void add_sample(void *context, const struct sample *sample)
{
	struct document *document = context;
	struct runs *runs = &ARRAY_AT(&document->threads,
				      document->job->profile.threads.items[sample->thread].first);
	uint64_t value = sample->weight.values[slot_of(document->job->metric)];

	runs->total += value;
	if (runs->count > 0 && runs->items[runs->count - 1].stack == sample->stack &&
	    runs->items[runs->count - 1].thread == sample->thread)
		runs->items[runs->count - 1].value += value;
	else if (value > 0)
		ARRAY_PUSH(runs) = (struct run){ sample->thread, sample->stack, value };
}

static void print_profile(struct document *document, uint32_t thread)
{
	const struct profile *profile = &document->job->profile;
	const struct runs *runs = &document->threads.items[thread];
	FILE *out = document->job->out;
	struct path path = { 0 };

	fprintf(out, "\n{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
		tkp_units[tkp_metrics[document->job->metric].unit].speedscope_name);
	print_json_string(out, string_text(track_title(profile, thread)));
	fprintf(out, ",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[", runs->total);
	for (size_t at = 0; at < runs->count; at++) {
		names_on_track(profile, runs->items[at].thread, runs->items[at].stack, &path);
		fputs(at ? ",[" : "[", out);
		for (size_t depth = 0; depth < path.count; depth++)
			fprintf(out, "%s%u", depth ? "," : "",
				intern(&document->names, &path.items[depth], sizeof(string_id)));
		fputc(']', out);
	}
	fputs("],\"weights\":[", out);
	for (size_t at = 0; at < runs->count; at++)
		fprintf(out, "%s%" PRIu64, at ? "," : "", runs->items[at].value);
	fputs("]}", out);
	free(path.items);
}

static void print_document(struct document *document)
{
	const struct export_job *job = document->job;
	uint64_t heaviest_value = 0;
	unsigned heaviest = 0;
	unsigned shown = 0;

	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
	      "\"exporter\":\"tickprof " TICKPROF_VERSION "\",\"profiles\":[",
	      job->out);
	for (uint32_t thread = 0; thread < document->threads.count; thread++) {
		uint64_t value = document->threads.items[thread].total;

		if (value == 0)
			continue;
		if (value > heaviest_value) {
			heaviest_value = value;
			heaviest = shown;
		}
		fputs(shown++ ? "," : "", job->out);
		print_profile(document, thread);
	}
	fprintf(job->out, "],\n\"activeProfileIndex\":%u,\"shared\":{\"frames\":[", heaviest);
	for (uint32_t at = 0; at < document->names.values.count; at++) {
		fputs(at ? ",{\"name\":" : "{\"name\":", job->out);
		print_json_string(job->out,
				  string_text(*(const string_id *)interned(&document->names, at)));
		fputc('}', job->out);
	}
	fputs("]}}\n", job->out);
}

bool export_speedscope(struct export_job *job, struct error *error)
{
	struct document document = { .job = job };
	bool ok;

	job->profile.order = SAMPLES_BY_PROCESS;
	ok = profile_load(&job->profile, add_sample, &document, error);
	if (ok && job->profile.total.values[slot_of(job->metric)] == 0)
		ok = set_error(error, "there is no %s to export; try another --metric",
			       tkp_metrics[job->metric].noun);
	if (ok)
		print_document(&document);
	for (size_t thread = 0; thread < document.threads.count; thread++)
		free(document.threads.items[thread].items);
	free(document.threads.items);
	interner_free(&document.names);
	return ok;
}
