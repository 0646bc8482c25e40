/* Chrome trace events, for Perfetto: a slice lasts for as long as samples show its frame. With
 * kernel events, a thread has a second track for its states, and other events are instants. The
 * heap is a counter for each process. */
#include <inttypes.h>

#include "common/text.h"
#include "export/formats.h"
#include "model/filter.h"
#include "model/request_filter.h"
#include "model/runs.h"
#include "model/scheduler.h"

/* A sample's time is that of a tick, which may fall anywhere in its wall period. */
#define GAP_PERIODS 2
/* Added to a thread's ID, which Linux keeps below 2^22. */
#define STATE_TRACK (UINT32_C(1) << 30)
/* IDs from here on are ours, for those that another process or thread has already. */
#define FIRST_SPARE_ID (UINT32_C(1) << 22)
/* Some versions of Perfetto keep a slice's depth in a byte. */
#define DEPTH_MAX 250
#define HEAP_COLUMNS 1000

struct track {
	ARRAY(string_id) open;
	uint64_t end_ns;
	uint32_t tid; /* in the trace, plus one; 0 until it has one */
	bool has_states;
};

struct track_id {
	uint32_t pid;
	uint32_t tid;
};

struct tracing {
	struct export_job *job;
	ARRAY(struct track) tracks; /* by the first entry of a thread */
	ARRAY(uint32_t) pids;	    /* in the trace, by process; likewise */
	struct map taken_ids;
	uint32_t spare_ids;
	struct scheduler scheduler;
	struct path path;
	bool started;
};

/* Perfetto knows a process or a thread by its ID alone, and every container has the same ones. */
static uint32_t take_id(struct tracing *tracing, uint32_t wanted)
{
	return wanted < FIRST_SPARE_ID && !(*map_at(&tracing->taken_ids, wanted))++
		       ? wanted
		       : FIRST_SPARE_ID + tracing->spare_ids++;
}

static uint32_t pid_of(struct tracing *tracing, uint32_t process)
{
	uint32_t *pid = &ARRAY_AT(&tracing->pids, process);

	if (!*pid)
		*pid = 1 + take_id(tracing, tracing->job->profile.processes.items[process].pid);
	return *pid - 1;
}

static struct track_id track_of(struct tracing *tracing, uint32_t number, uint32_t offset)
{
	const struct profile *profile = &tracing->job->profile;
	const struct thread *thread = &profile->threads.items[number];
	uint32_t pid = pid_of(tracing, thread->process);
	uint32_t *tid = &ARRAY_AT(&tracing->tracks, thread->first).tid;

	if (!*tid && thread->tid == profile->processes.items[thread->process].pid)
		*tid = 1 + pid;
	else if (!*tid)
		*tid = 1 + take_id(tracing, thread->tid ? thread->tid : FIRST_SPARE_ID);
	return (struct track_id){ pid, *tid - 1 + offset };
}

/* The caller closes the object. */
static void begin_event(struct tracing *tracing, struct track_id track, char phase,
			uint64_t time_us, const char *name)
{
	FILE *out = tracing->job->out;

	fprintf(out, "%s\n{\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ",\"ph\":\"%c\",\"name\":",
		tracing->started ? "," : "{\"traceEvents\":[", track.pid, track.tid, time_us,
		phase);
	print_json_string(out, name);
	tracing->started = true;
}

static void end_with_argument(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\"args\":{\"%s\":", key);
	print_json_string(out, text);
	fputs("}}", out);
}

static void print_edge(struct tracing *tracing, uint32_t thread, char phase, string_id name)
{
	struct track_id id = track_of(tracing, thread, 0);

	begin_event(tracing, id, phase, tracing->tracks.items[thread].end_ns / TKP_US,
		    string_text(name));
	fputc('}', tracing->job->out);
}

static void close_slices(struct tracing *tracing, uint32_t thread, size_t kept)
{
	struct track *track = &tracing->tracks.items[thread];

	while (track->open.count > kept)
		print_edge(tracing, thread, 'E', track->open.items[--track->open.count]);
}

/* Replaces the path with names. One that is too deep keeps its two ends. */
static void name_slices(const struct profile *profile, const struct sample *sample,
			struct path *path)
{
	const size_t outer = DEPTH_MAX / 2;
	const size_t inner = DEPTH_MAX - outer - 1;

	names_on_track(profile, sample->thread, sample->stack, path);
	if (path->count <= DEPTH_MAX)
		return;
	path->items[outer] = string_from("[truncated]");
	memmove(&path->items[outer + 1], &path->items[path->count - inner],
		inner * sizeof *path->items);
	path->count = DEPTH_MAX;
}

/* A slice is exactly as long as its samples' wall time, and begins where the last one ended unless
 * that would be too early. */
static void trace_sample(void *context, const struct sample *sample)
{
	struct tracing *tracing = context;
	const struct profile *profile = &tracing->job->profile;
	const struct process *process = sample_process(profile, sample);
	uint32_t thread = profile->threads.items[sample->thread].first;
	struct track *track = &ARRAY_AT(&tracing->tracks, thread);
	uint64_t wall_ns = sample->weight.values[TKP_METRIC_WALL];
	uint64_t start_ns = tkp_sat_sub(sample->time_ns, wall_ns);

	/* Time that is known without a sample has no position on the timeline. */
	if (sample->weight.samples == 0)
		return;
	scheduler_note_sample(&tracing->scheduler, sample);
	if (start_ns > track->end_ns + GAP_PERIODS * process->wall_period_ns) {
		close_slices(tracing, thread, 0);
		track->end_ns = start_ns;
	}
	name_slices(profile, sample, &tracing->path);
	for (size_t depth = 0; depth < tracing->path.count; depth++) {
		string_id name = tracing->path.items[depth];

		if (depth < track->open.count && track->open.items[depth] == name)
			continue;
		close_slices(tracing, thread, depth);
		ARRAY_PUSH(&track->open) = name;
		print_edge(tracing, thread, 'B', name);
	}
	close_slices(tracing, thread, tracing->path.count);
	track->end_ns += wall_ns;
}

static void print_state(struct tracing *tracing, uint32_t thread, const char *name,
			struct span time, string_id waker)
{
	struct span range = tracing->job->profile.range;
	uint64_t start_us = tkp_max(time.start_ns, range.start_ns) / TKP_US;
	uint64_t end_us = tkp_min(time.end_ns, range.end_ns) / TKP_US;
	FILE *out = tracing->job->out;

	if (end_us <= start_us)
		return;
	ARRAY_AT(&tracing->tracks, tracing->job->profile.threads.items[thread].first).has_states =
		true;
	begin_event(tracing, track_of(tracing, thread, STATE_TRACK), 'X', start_us, name);
	fprintf(out, ",\"dur\":%" PRIu64, end_us - start_us);
	if (waker)
		end_with_argument(out, "woken_by", string_text(waker));
	else
		fputc('}', out);
}

static void trace_wait(void *context, uint32_t number)
{
	static const char *const names[] = { "Asleep", "Uninterruptible", "Waiting for a CPU" };
	struct tracing *tracing = context;
	const struct task *task = &tracing->scheduler.tasks.items[number];
	const struct wait *wait = &task->wait;

	if (!tracing->job->profile.threads.items[task->thread].is_wanted)
		return;
	if (task->running_ns)
		print_state(tracing, task->thread, "Running",
			    (struct span){ task->running_ns, wait->start_ns }, 0);
	print_state(tracing, task->thread, names[wait->state],
		    (struct span){ wait->start_ns, wait->woken_ns }, wait->waker);
	print_state(tracing, task->thread, names[RUNNABLE],
		    (struct span){ wait->woken_ns, wait->end_ns }, 0);
}

static void print_fields(FILE *out, const struct event *event)
{
	for (size_t at = 0; at < event->field_count; at++) {
		struct event_field field = event_field(event, at);

		fputs(at ? "," : "", out);
		print_json_string(out, field.name);
		fputc(':', out);
		if (field.type == FIELD_TEXT)
			print_json_string(out, field.text);
		else if (field.type == FIELD_SIGNED)
			fprintf(out, "%" PRId64, (int64_t)field.number);
		else if (field.type == FIELD_ADDRESS || field.number > INT64_MAX)
			fprintf(out, "\"0x%" PRIx64 "\"", field.number);
		else
			fprintf(out, "%" PRIu64, field.number);
	}
}

/* An event in a thread without samples is shown under the process that recorded it. */
static void trace_event(void *context, const struct event *event)
{
	struct tracing *tracing = context;
	const struct profile *profile = &tracing->job->profile;
	const struct filter_options *filter = &profile->query->filter;
	FILE *out = tracing->job->out;
	const struct task *task;

	if (scheduler_take(&tracing->scheduler, event) ||
	    event->time_ns < profile->range.start_ns || event->time_ns > profile->range.end_ns)
		return;
	task = scheduler_task_of(&tracing->scheduler, event);
	if (task ? !profile->threads.items[task->thread].is_wanted
		 : filter->threads.count || filters_processes(filter))
		return;
	begin_event(tracing,
		    task ? track_of(tracing, task->thread, 0)
			 : (struct track_id){ event->recorder_pid, event->tid },
		    'i', event->time_ns / TKP_US, event->name);
	fputs(",\"s\":\"t\",\"cat\":", out);
	print_json_string(out, event->system);
	fputs(",\"args\":{", out);
	print_fields(out, event);
	fputs("}}", out);
}

static void name_track(struct tracing *tracing, struct track_id track, const char *kind,
		       const char *name)
{
	begin_event(tracing, track, 'M', 0, kind);
	end_with_argument(tracing->job->out, "name", name);
}

/* The viewer adds the ID, so the name has the true one only where they may differ. */
static void name_process(struct tracing *tracing, struct track_id track, uint32_t number)
{
	const struct profile *profile = &tracing->job->profile;
	const struct process *process = &profile->processes.items[number];
	bool is_plain =
		track.pid == process->pid && !profile->has_many_hosts && !process->has_namesake;

	name_track(tracing, track, "process_name",
		   string_text(is_plain ? process->service : process_title(profile, number)));
}

static void end_track(struct tracing *tracing, uint32_t number)
{
	const struct profile *profile = &tracing->job->profile;
	const struct thread *thread = &profile->threads.items[number];
	char *states = format_text("%s %u state", string_text(thread->name), thread->tid);
	struct track_id id = track_of(tracing, number, 0);

	close_slices(tracing, number, 0);
	name_track(tracing, id, "thread_name",
		   string_text(id.tid == thread->tid && !thread->is_renamed
				       ? thread->name
				       : track_title(profile, number)));
	name_process(tracing, id, thread->process);
	if (tracing->tracks.items[number].has_states)
		name_track(tracing, track_of(tracing, number, STATE_TRACK), "thread_name", states);
	free(states);
}

static struct columns lay_out_heap(void *context, uint32_t process, uint64_t start_ns)
{
	const struct profile *profile = &((struct tracing *)context)->job->profile;
	uint64_t first_ns = tkp_min(start_ns, profile->range.start_ns);

	(void)process;
	return (struct columns){ first_ns,
				 tkp_sat_sub(profile->range.end_ns, first_ns) / HEAP_COLUMNS + 1,
				 HEAP_COLUMNS };
}

/* `changes` has the change of the live bytes in each of the run's columns, modulo 2^64. */
static void print_counters(struct tracing *tracing, const struct heap_run *run,
			   const uint64_t *changes)
{
	const struct profile *profile = &tracing->job->profile;
	uint32_t pid = pid_of(tracing, run->process);
	struct track_id track = { pid, pid };
	FILE *out = tracing->job->out;
	uint64_t live = 0;

	name_process(tracing, track, run->process);
	for (uint32_t at = 0; at < run->columns.count; at++) {
		uint64_t end_ns = column_start(&profile->heap.columns, run->first_column + at + 1);
		uint64_t resident = run->columns.items[at].resident;

		if (at > 0 && !changes[at] && resident == run->columns.items[at - 1].resident)
			continue;
		live += changes[at];
		begin_event(tracing, track, 'C', tkp_min(end_ns, run->span.end_ns) / TKP_US,
			    "memory");
		fprintf(out, ",\"args\":{\"live_bytes\":%" PRIu64, live);
		if (resident)
			fprintf(out, ",\"resident_bytes\":%" PRIu64, resident);
		fputs("}}", out);
	}
}

static void trace_heap(struct tracing *tracing, const struct heap *heap)
{
	uint64_t **changes = allocate(heap->runs.count, sizeof *changes);
	uint64_t *levels = allocate(heap->cells.count, sizeof *levels);

	for (size_t at = 0; at < heap->runs.count; at++)
		changes[at] = allocate(heap->runs.items[at].columns.count, sizeof **changes);
	for (size_t at = 0; at < heap->rows.count; at++) {
		const struct heap_row *row = &heap->rows.items[at];
		const struct heap_cell *cell = &heap->cells.items[row->cell];
		uint64_t level = cell->is_taken ? weights_value(&row->weights, TKP_METRIC_LIVE) : 0;

		changes[cell->run][row->column - heap->runs.items[cell->run].first_column] +=
			level - levels[row->cell];
		levels[row->cell] = level;
	}
	for (size_t at = 0; at < heap->runs.count; at++) {
		if (heap->runs.items[at].is_taken)
			print_counters(tracing, &heap->runs.items[at], changes[at]);
		free(changes[at]);
	}
	free(changes);
	free(levels);
}

static void end_trace(struct tracing *tracing)
{
	scheduler_finish(&tracing->scheduler);
	for (uint32_t at = 0; at < tracing->tracks.count; at++) {
		if (tracing->tracks.items[at].tid)
			end_track(tracing, at);
	}
	if (is_metric_allowed(&tracing->job->profile.query->filter, TKP_METRIC_LIVE))
		trace_heap(tracing, &tracing->job->profile.heap);
	fputs("\n]}\n", tracing->job->out);
}

bool export_trace(struct export_job *job, struct error *error)
{
	struct tracing tracing = { .job = job };
	bool ok;

	tracing.scheduler = (struct scheduler){ &job->profile, trace_wait, .context = &tracing };
	job->profile.order = SAMPLES_BY_TIME;
	job->profile.visit_event = trace_event;
	job->profile.lay_out_heap = lay_out_heap;
	ok = profile_load(&job->profile, trace_sample, &tracing, error);
	if (ok)
		end_trace(&tracing);
	scheduler_free(&tracing.scheduler);
	for (size_t at = 0; at < tracing.tracks.count; at++)
		free(tracing.tracks.items[at].open.items);
	free(tracing.tracks.items);
	free(tracing.pids.items);
	map_free(&tracing.taken_ids);
	free(tracing.path.items);
	return ok;
}
