/* Chrome trace events, for Perfetto: a slice lasts for as long as samples show its frame. */
#include <inttypes.h>

#include "common/text.h"
#include "export/formats.h"

/* A sample's time is that of a tick, which may fall anywhere in its period. */
#define GAP_PERIODS 2

struct track {
	ARRAY(string_id) open;
	uint64_t end_us;
};

struct tracing {
	struct export_job *job;
	ARRAY(struct track) tracks;
	struct path path;
	bool started;
};

static void print_event(struct tracing *tracing, uint32_t thread_number, const char *kind,
			const char *name)
{
	const struct profile *profile = &tracing->job->profile;
	const struct thread *thread = &profile->threads.items[thread_number];
	FILE *out = tracing->job->out;

	fprintf(out, "%s\n{\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ",\"ph\":%s\"name\":",
		tracing->started ? "," : "{\"traceEvents\":[",
		profile->processes.items[thread->process].pid, thread->tid,
		tracing->tracks.items[thread_number].end_us, kind);
	print_json_string(out, name);
	fputs(strchr(kind, '{') ? "}}" : "}", out);
	tracing->started = true;
}

static void close_slices(struct tracing *tracing, uint32_t thread, size_t kept)
{
	struct track *track = &tracing->tracks.items[thread];

	while (track->open.count > kept)
		print_event(tracing, thread, "\"E\",",
			    string_text(track->open.items[--track->open.count]));
}

static void trace_sample(void *context, const struct sample *sample)
{
	struct tracing *tracing = context;
	const struct profile *profile = &tracing->job->profile;
	const struct process *process =
		&profile->processes.items[profile->threads.items[sample->thread].process];
	struct track *track = &ARRAY_AT(&tracing->tracks, sample->thread);
	uint64_t start_us = tkp_excess(sample->time_ns, sample->weight.ns[CLOCK_WALL]) / TKP_US;

	/* Time that is known without a sample has no place of its own. */
	if (sample->weight.samples == 0)
		return;
	if (start_us > track->end_us + GAP_PERIODS * process->period_ns / TKP_US) {
		close_slices(tracing, sample->thread, 0);
		track->end_us = start_us;
	}
	tree_path(&profile->stacks, sample->stack, &tracing->path);
	for (size_t depth = 0; depth < tracing->path.count; depth++) {
		string_id name = stack_frame(profile, tracing->path.items[depth])->name;

		if (depth < track->open.count && track->open.items[depth] == name)
			continue;
		close_slices(tracing, sample->thread, depth);
		ARRAY_PUSH(&track->open) = name;
		print_event(tracing, sample->thread, "\"B\",", string_text(name));
	}
	close_slices(tracing, sample->thread, tracing->path.count);
	track->end_us = tkp_max(track->end_us, sample->time_ns / TKP_US);
}

void export_trace(struct export_job *job)
{
	const struct profile *profile = &job->profile;
	struct tracing tracing = { .job = job };

	profile_scan(&job->profile, job->paths, trace_sample, &tracing);
	profile_require_samples(profile);
	for (uint32_t at = 0; at < tracing.tracks.count; at++) {
		const struct thread *thread = &profile->threads.items[at];

		if (!weight_has_time(&thread->weight))
			continue;
		close_slices(&tracing, at, 0);
		print_event(&tracing, at, "\"M\",\"name\":\"thread_name\",\"args\":{",
			    string_text(thread->name));
		print_event(&tracing, at, "\"M\",\"name\":\"process_name\",\"args\":{",
			    string_text(profile->processes.items[thread->process].service));
		free(tracing.tracks.items[at].open.items);
	}
	fputs("\n]}\n", job->out);
	free(tracing.tracks.items);
	free(tracing.path.items);
}
