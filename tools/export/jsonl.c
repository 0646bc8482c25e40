/* A JSON object a line, for each run of samples, with every metric. */
#include <inttypes.h>

#include "export/formats.h"
#include "model/json.h"

struct lines {
	struct export_job *job;
	struct path path;
};

static void print_sample(void *context, const struct sample *sample)
{
	struct lines *lines = context;
	const struct profile *profile = &lines->job->profile;
	const struct thread *thread = &profile->threads.items[sample->thread];
	const struct process *process = &profile->processes.items[thread->process];
	struct metric_list metrics = metrics_of(&sample->weight);
	FILE *out = lines->job->out;

	fprintf(out, "{\"time_ns\":%" PRIu64 ",\"samples\":%" PRIu64, sample->time_ns,
		sample->weight.samples);
	for (size_t at = 0; at < metrics.count; at++)
		fprintf(out, ",\"%s\":%" PRIu64, tkp_metrics[metrics.items[at]].json_key,
			sample->weight.values[metrics.items[at]]);
	fprintf(out, ",\"pid\":%u,\"tid\":%u,\"service\":", process->pid, thread->tid);
	print_json_string(out, string_text(process->service));
	fputs(",\"thread\":", out);
	print_json_string(out, string_text(thread->name));
	fputs(",\"labels\":", out);
	print_json_labels(out, profile, sample->labels);
	fputs(",\"stack\":[", out);
	tree_path(&profile->stacks, sample->stack, &lines->path);
	for (size_t at = 0; at < lines->path.count; at++) {
		fputs(at ? "," : "", out);
		print_json_string(out,
				  string_text(stack_frame(profile, lines->path.items[at])->name));
	}
	fputs("]}\n", out);
}

bool export_jsonl(struct export_job *job, struct error *error)
{
	struct lines lines = { .job = job };
	bool ok = profile_load(&job->profile, print_sample, &lines, error);

	free(lines.path.items);
	return ok;
}
