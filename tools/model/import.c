/* Except for stacks and functions, each of the reader's objects caches its number, plus one, in its
 * `user` field. */
#include "model/import.h"

#include <fnmatch.h>

#include "model/debug_info.h"
#include "model/filter.h"
#include "model/runs.h"

static uint32_t import_labels(struct profile *profile, struct tickprof_label_set *set)
{
	if (!set->user) {
		struct label *labels = allocate(set->count, sizeof *labels);

		for (size_t at = 0; at < set->count; at++)
			labels[at] = (struct label){ string_from(set->labels[at].key),
						     string_from(set->labels[at].value) };
		set->user = 1 + intern(&profile->label_sets, labels, set->count * sizeof *labels);
		free(labels);
	}
	return (uint32_t)set->user - 1;
}

void import_timing(struct process *process, const struct tickprof_process *source)
{
	process->period_ns = source->period_ns;
	process->wall_period_ns = source->wall_period_ns;
	process->strides = (struct strides){ source->cpu_stride, source->wall_stride };
	process->cpu_method =
		cpu_method(source->cpu_method) ? source->cpu_method : TICKPROF_CPU_UNKNOWN;
}

uint32_t profile_import_process(struct profile *profile, struct tickprof_process *process)
{
	if (!process->user) {
		uint64_t key[] = { process->start_monotonic_ns,
				   pair_key(process->pid, string_from(process->host)) };
		uint32_t number = intern(&profile->process_keys, key, sizeof key);

		if (number == profile->processes.count)
			ARRAY_PUSH(&profile->processes) = (struct process){
				.pid = process->pid,
				.parent_pid = process->parent_pid,
				.start_monotonic_ns = process->start_monotonic_ns,
				.service = string_from(process->service),
				.host = string_from(process->host),
				.program = string_from(process->program),
				.version = string_from(process->version),
				.labels = import_labels(profile, &process->labels),
				.budget_ppm = process->budget_ppm,
				.run = run_key(process->host, process->pid,
					       process->start_monotonic_ns),
			};
		import_timing(&profile->processes.items[number], process);
		if (profile->processes.items[number].mappings.count == 0)
			profile_import_mappings(profile, process,
						&profile->processes.items[number]);
		process->user = 1 + number;
	}
	return (uint32_t)process->user - 1;
}

/* A thread has an entry for each of its names. Where its name is not known, it is the latest. */
static uint32_t find_thread(struct profile *profile, uint32_t process, uint32_t tid, string_id name)
{
	uint32_t *latest = map_at(&profile->latest_threads, pair_key(process, tid));
	uint32_t *named;

	if (*latest && !name)
		return *latest - 1;
	named = map_at(&profile->named_threads, tkp_mix(pair_key(process, tid)) + name);
	if (!*named && *latest && !profile->threads.items[*latest - 1].name) {
		profile->threads.items[*latest - 1].name = name;
		*named = *latest;
	} else if (!*named) {
		uint32_t first = *latest ? profile->threads.items[*latest - 1].first
					 : (uint32_t)profile->threads.count;

		ARRAY_PUSH(&profile->threads) = (struct thread){
			.process = process, .tid = tid, .name = name, .first = first
		};
		profile->threads.items[first].is_renamed = *latest != 0;
		*named = (uint32_t)profile->threads.count;
	}
	*latest = *named;
	return *latest - 1;
}

uint32_t import_thread(struct profile *profile, struct tickprof_process *process,
		       struct tickprof_thread *thread)
{
	if (!thread->user)
		thread->user = 1 + find_thread(profile, profile_import_process(profile, process),
					       thread->tid, string_from(thread->name));
	return (uint32_t)thread->user - 1;
}

uint32_t import_module(struct profile *profile, struct tickprof_module *module)
{
	if (!module->user) {
		struct module known = { string_from(module->path), string_from(module->build_id) };

		module->user = 1 + intern(&profile->modules, &known, sizeof known);
	}
	return (uint32_t)module->user - 1;
}

void profile_import_mappings(struct profile *profile, const struct tickprof_process *source,
			     struct process *process)
{
	process->mappings.count = 0;
	for (size_t at = 0; at < source->mapping_count; at++) {
		const struct tickprof_mapping *mapping = &source->mappings[at];
		struct mapping own = { import_module(profile, mapping->module), mapping->start,
				       mapping->end, mapping->file_offset };

		ARRAY_PUSH(&process->mappings) = own;
		if (!ARRAY_AT(&profile->first_mappings, own.module).end)
			profile->first_mappings.items[own.module] = own;
	}
}

static struct weight import_weight(const struct tickprof_sample *source)
{
	return (struct weight){
		.samples = source->count,
		.values[TKP_METRIC_CPU] = source->cpu_ns,
		.values[TKP_METRIC_WALL] = source->wall_ns,
	};
}

struct decoded_samples decode_sample(const struct tickprof_record *record)
{
	const struct tickprof_sample *source = record->sample;

	return (struct decoded_samples){
		.process = record->process,
		.thread = source->thread,
		.stack = source->stack,
		.labels = source->labels,
		.request = source->request,
		.time = { tkp_sat_sub(record->time_ns, source->wall_ns), record->time_ns },
		.weight = import_weight(source),
	};
}

struct sample profile_import_samples(struct profile *profile, const struct decoded_samples *source)
{
	struct sample sample = { .time_ns = source->time.end_ns,
				 .weight = source->weight,
				 .request = source->request };

	profile_import_process(profile, source->process);
	sample.thread = import_thread(profile, source->process, source->thread);
	sample.stack = import_stack(profile, source->stack);
	sample.labels = import_labels(profile, source->labels);
	return sample;
}

struct weight import_heap_weight(const struct tickprof_heap_entry *source)
{
	return (struct weight){
		.samples = source->samples,
		.values[TKP_SLOT_BYTES] = source->bytes,
		.values[TKP_SLOT_BLOCKS] = source->count,
		.squares[TKP_SLOT_BYTES] =
			(double)source->bytes_deviation * (double)source->bytes_deviation,
		.squares[TKP_SLOT_BLOCKS] =
			(double)source->count_deviation * (double)source->count_deviation,
	};
}

static bool is_inlined_from_cxx_library(const struct frame *frame)
{
	const char *name = string_text(frame->name);

	return frame->inlined && (strncmp(name, "std::", strlen("std::")) == 0 ||
				  strncmp(name, "__gnu_cxx::", strlen("__gnu_cxx::")) == 0);
}

/* Otherwise nearly all of a C++ program's memory would belong to std::allocator. */
static uint32_t import_allocating_stack(struct profile *profile, struct tickprof_stack *source)
{
	uint32_t stack = import_stack(profile, source);

	while (is_inlined_from_cxx_library(stack_frame(profile, stack)))
		stack = profile->stacks.nodes.items[stack].parent;
	return stack;
}

struct heap_entry profile_import_heap_entry(struct profile *profile,
					    const struct tickprof_record *record)
{
	const struct tickprof_heap_entry *source = record->heap;
	uint64_t age_ns = tkp_sat_sub(record->monotonic_ns, record->process->start_monotonic_ns);
	struct heap_entry entry = {
		.kind = source->kind,
		.time_ns = source->time_ns,
		.flush_ns = record->time_ns,
		.flush_id = record->monotonic_ns,
		.run_start_ns = tkp_sat_sub(record->time_ns, age_ns),
		.process = profile_import_process(profile, record->process),
		.weight = import_heap_weight(source),
		.request = source->request,
	};
	const struct process *process = &profile->processes.items[entry.process];

	entry.host_and_pid = pair_key(process->host, process->pid);
	entry.service = process->service;
	if (source->stack) {
		entry.thread = import_thread(profile, record->process, source->thread);
		entry.stack = import_allocating_stack(profile, source->stack);
		entry.labels = import_labels(profile, source->labels);
	}
	return entry;
}

static void import_latencies(struct requests *requests, uint32_t process,
			     const struct tickprof_record *record)
{
	const struct tickprof_latencies *source = record->latencies;
	struct latency_period period = {
		.process = process,
		.system_process = tkp_hash(record->process->pid, record->process->host,
					   strlen(record->process->host)),
		.name = requests_name(requests, string_from(source->name)),
		.span = { tkp_sat_sub(record->time_ns, source->period_ns), record->time_ns },
		.max_ns = source->max_ns,
		.open = source->open,
	};
	struct latencies *latencies = requests_add_period(requests, &period);

	for (size_t at = 0; latencies && at < source->bucket_count; at++) {
		const struct tickprof_latency_bucket *bucket = &source->buckets[at];

		latencies_add(latencies,
			      (struct latency_bucket){ bucket->low_ns, bucket->high_ns,
						       bucket->count, bucket->queued_ns });
	}
}

void profile_import_request_record(struct profile *profile, const struct tickprof_record *record)
{
	const struct tickprof_request_entry *source = record->request;
	uint32_t process = profile_import_process(profile, record->process);
	struct requests *requests = &profile->requests;

	if (!filter_takes_process(&profile->query->filter, &profile->processes.items[process]))
		return;
	if (!source)
		import_latencies(requests, process, record);
	else if (requests_want(requests, source->begin_ns))
		ARRAY_PUSH(&requests->table) = (struct known_request){
			.number = source->number,
			.process = process,
			.name = requests_name(requests, string_from(source->name)),
			.id = string_from(source->id),
			.labels = import_labels(profile, source->labels),
			.begin_ns = source->begin_ns,
			.duration_ns = source->duration_ns,
			.queued_ns = source->queued_ns,
			.written_ns = record->time_ns,
			.is_open = source->is_open,
		};
}

uint64_t enclosing_request(const struct tickprof_record *record)
{
	if (record->heap)
		return record->heap->request;
	return record->lock ? record->lock->request : 0;
}

struct weight import_lock_weight(const struct tickprof_lock_entry *source)
{
	return (struct weight){
		.samples = 1,
		.values[TKP_SLOT_DELAY] = source->ns,
		.values[TKP_SLOT_CONTENTIONS] = source->count,
		.squares[TKP_SLOT_DELAY] =
			(double)source->deviation_ns * (double)source->deviation_ns,
	};
}

enum tkp_metric import_lock_metric(const struct tickprof_lock_entry *source)
{
	return source->kind == TICKPROF_LOCK_HOLD ? TKP_METRIC_LOCK_HOLD : TKP_METRIC_LOCK_WAIT;
}

static bool is_locking_code_of_cxx_library(const struct frame *frame)
{
	static const char *const patterns[] = { "__gthread_*", "std::*lock*", "std::*mutex*",
						"std::*condvar*", "std::*condition_variable*" };
	const char *name = string_text(frame->name);
	char start[64];

	/* Template arguments may be the program's own names. */
	tkp_text_copy(start, tkp_min(sizeof start, strcspn(name, "<") + 1), name);
	for (size_t at = 0; at < TKP_COUNT(patterns); at++) {
		if (fnmatch(patterns[at], start, 0) == 0)
			return true;
	}
	return false;
}

/* Otherwise all of a C++ program's waits would belong to std::mutex. */
static uint32_t import_locking_stack(struct profile *profile, struct tickprof_stack *source)
{
	uint32_t stack = import_stack(profile, source);

	while (profile->stacks.nodes.items[stack].parent &&
	       is_locking_code_of_cxx_library(stack_frame(profile, stack)))
		stack = profile->stacks.nodes.items[stack].parent;
	return stack;
}

static string_id name_lock(struct profile *profile, const struct tickprof_lock_entry *source)
{
	struct debug_info *info =
		source->module ? debug_info_for(profile->query->symbolizer, source->module->path,
						source->module->build_id)
			       : NULL;

	return info ? debug_info_variable_at(info, source->module_address) : 0;
}

struct lock_entry profile_import_lock_entry(struct profile *profile,
					    const struct tickprof_record *record,
					    struct sample *sample)
{
	const struct tickprof_lock_entry *source = record->lock;
	size_t known = profile->locks.all.count;
	uint32_t lock = locks_find(
		&profile->locks, profile_import_process(profile, record->process), source->address);

	if (lock == known)
		profile->locks.all.items[lock].symbol = name_lock(profile, source);
	*sample =
		(struct sample){ .time_ns = source->time_ns,
				 .weight = import_lock_weight(source),
				 .stack = import_locking_stack(profile, source->stack),
				 .thread = import_thread(profile, record->process, source->thread),
				 .labels = import_labels(profile, source->labels),
				 .request = source->request };
	return (struct lock_entry){ .lock = lock,
				    .metric = import_lock_metric(source),
				    .is_open = source->kind == TICKPROF_LOCK_OPEN_WAIT,
				    .has_timeout = source->has_timeout,
				    .holder_tid = source->holder_tid,
				    .flush_ns = record->time_ns };
}

struct event import_event(const struct tickprof_record *record)
{
	const struct tickprof_event *source = record->event;

	return (struct event){
		.time_ns = record->time_ns,
		.recorder_pid = record->process->pid,
		.tid = source->thread->tid,
		.system = source->kind->system,
		.name = source->kind->name,
		.field_count = source->kind->field_count,
		.record = record,
	};
}

static enum field_type import_field_type(uint32_t type)
{
	switch (type) {
	case TICKPROF_FIELD_SIGNED:
		return FIELD_SIGNED;
	case TICKPROF_FIELD_ADDRESS:
		return FIELD_ADDRESS;
	case TICKPROF_FIELD_TEXT:
		return FIELD_TEXT;
	default:
		return FIELD_UNSIGNED;
	}
}

struct event_field event_field(const struct event *event, size_t index)
{
	const struct tickprof_event *source = event->record->event;
	const struct tickprof_field *field = &source->kind->fields[index];

	return (struct event_field){ field->name, import_field_type(field->type),
				     source->values[index].number, source->values[index].text };
}

void reader_log_flush(struct reader_log *log)
{
	if (log->error)
		observer_log(log->observer, false, log->error);
	free(log->error);
	log->error = NULL;
}

void reader_log_add(struct reader_log *log, bool is_error, const char *message)
{
	reader_log_flush(log);
	if (is_error)
		log->error = format_text("%s", message);
	else
		observer_log(log->observer, true, message);
}

bool reader_log_fail(struct reader_log *log, int code, struct error *error)
{
	set_error(error, "%s", log->error ? log->error : strerror(-code));
	free(log->error);
	log->error = NULL;
	return false;
}
