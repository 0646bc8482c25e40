/* A JSON object a line, for each run of samples and each sample of a lock, and then for each cell
 * of the heap. */
#include <inttypes.h>

#include "export/formats.h"
#include "model/json.h"
#include "model/request_filter.h"
#include "model/runs.h"

struct lines {
	struct export_job *job;
	struct path path;
};

static void print_request(FILE *out, const struct profile *profile,
			  const struct known_request *request)
{
	if (!request)
		return;
	fprintf(out,
		",\"request\":{\"handle\":\"%s\",\"name\":", request_handle(profile, request).text);
	print_json_string(out, request_name_of(&profile->requests, request));
	fputs(",\"id\":", out);
	print_json_string(out, string_text(request->id));
	fprintf(out, ",\"duration_ns\":%" PRIu64 ",\"open\":%s}", request->duration_ns,
		request->is_open ? "true" : "false");
}

static void print_line(struct lines *lines, const struct sample *sample,
		       const struct weights *weights, struct metric_list metrics)
{
	const struct profile *profile = &lines->job->profile;
	const struct thread *thread = &profile->threads.items[sample->thread];
	const struct process *process = &profile->processes.items[thread->process];
	FILE *out = lines->job->out;

	fprintf(out, "{\"time_ns\":%" PRIu64 ",\"samples\":%" PRIu64, sample->time_ns,
		sample->weight.samples);
	for (size_t at = 0; at < metrics.count; at++)
		fprintf(out, ",\"%s\":%" PRIu64, tkp_metrics[metrics.items[at]].json_key,
			weights_value(weights, metrics.items[at]));
	fprintf(out, ",\"pid\":%u,\"tid\":%u,\"service\":", process->pid, thread->tid);
	print_json_string(out, string_text(process->service));
	fputs(",\"host\":", out);
	print_json_string(out, string_text(process->host));
	fprintf(out, ",\"run\":\"%s\",\"thread\":", run_handle(process->run).text);
	print_json_string(out, string_text(thread->name));
	fputs(",\"labels\":", out);
	print_json_labels(out, profile, sample->labels);
	print_request(out, profile, sample_request(profile, sample));
	fputs(",\"stack\":[", out);
	tree_path(&profile->stacks, sample->stack, &lines->path);
	for (size_t at = 0; at < lines->path.count; at++) {
		fputs(at ? "," : "", out);
		print_json_string(out,
				  string_text(stack_frame(profile, lines->path.items[at])->name));
	}
	fputs("]}\n", out);
}

static void print_sample(void *lines, const struct sample *sample)
{
	print_line(lines, sample, &(struct weights){ .of[TKP_GROUP_TIME] = sample->weight },
		   all_metrics(false));
}

/* It has no CPU or wall time, and counts as no sample of those. */
static void print_lock_sample(void *lines, const struct sample *sample,
			      const struct lock_entry *entry)
{
	struct metric_list metrics = all_metrics(false);
	struct sample without_time = *sample;
	struct weights weights = { 0 };

	if (entry->is_open)
		return;
	metrics.items[metrics.count++] = entry->metric;
	weights.of[group_of(entry->metric)] = sample->weight;
	without_time.weight.samples = 0;
	print_line(lines, &without_time, &weights, metrics);
}

static void print_heap(struct lines *lines, const struct heap *heap)
{
	for (size_t at = 0; at < heap->cells.count; at++) {
		const struct heap_cell *cell = &heap->cells.items[at];
		struct sample sample = heap_sample(heap, cell, TKP_GROUP_TIME);

		/* A cell holds the blocks of many requests. */
		sample.request = 0;
		if (cell->is_taken && weights_have_value(&cell->weights))
			print_line(lines, &sample, &cell->weights,
				   allowed_metrics(&lines->job->profile.query->filter,
						   all_metrics(true)));
	}
}

bool export_jsonl(struct export_job *job, struct error *error)
{
	struct lines lines = { .job = job };
	bool ok;

	job->profile.order = SAMPLES_BY_TIME;
	job->profile.request_use = REQUESTS_KNOWN;
	job->profile.visit_lock = print_lock_sample;
	ok = profile_load(&job->profile, print_sample, &lines, error);
	if (ok)
		print_heap(&lines, &job->profile.heap);
	free(lines.path.items);
	return ok;
}
