/* Reads a query's profiles. Following kernel events or a survey takes two passes, and so may
 * leaving out idle threads: the first finds the threads and their weights. The table of requests
 * takes a pass of its own, which is made at the first sign of a request. */
#include <errno.h>

#include "model/debug_info.h"
#include "model/request_filter.h"
#include "model/runs.h"
#include "model/scan_values.h"
#include "model/stream_pass.h"

#define HOW_TO_PROFILE                                                                             \
	"Use tickprof record -- COMMAND, or set TICKPROF=1 for a program that is linked with "     \
	"libtickprof: it writes to TICKPROF_OUT "                                                  \
	"(default ./" DEFAULT_DIRECTORY ") every TICKPROF_FLUSH (default 5s) and at exit."

#define RECORDS_PER_PROGRESS_STEP 65536

static void pass_on_message(void *context, int is_error, const char *message)
{
	reader_log_add(&((struct scan *)context)->log, is_error, message);
}

/* For a pass whose warnings the last one will repeat. */
static void pass_on_error(void *context, int is_error, const char *message)
{
	if (is_error)
		pass_on_message(context, is_error, message);
}

static void count_message(void *context, int is_error, const char *message)
{
	((struct scan *)context)->warnings += !is_error;
	pass_on_message(context, is_error, message);
}

static void show_progress(void *context, uint64_t bytes, bool has_ended)
{
	struct scan *scan = context;
	const struct observer *observer = &scan->profile->query->observer;

	if (observer->progress)
		observer->progress(observer->context, scan->bytes_done + bytes,
				   scan->passes * tickprof_reader_summary_get(scan->reader)->bytes);
	scan->bytes_done += has_ended ? bytes : 0;
}

/* The pass is not one of those that are counted. */
static void repeat_progress(void *scan, uint64_t bytes, bool has_ended)
{
	(void)bytes;
	(void)has_ended;
	show_progress(scan, 0, false);
}

/* False if the filters refuse it. */
static bool update_process(struct profile *profile, struct tickprof_process *source)
{
	uint32_t number = profile_import_process(profile, source);
	struct process *process = &profile->processes.items[number];

	if (!filter_takes_process(&profile->query->filter, process))
		return false;
	profile_import_mappings(profile, source, process);
	import_timing(process, source);
	process->median_interval_ns = source->median_interval_ns;
	return true;
}

static void add_time_held_back(struct profile_counters *sum, const struct tickprof_record *record)
{
	const struct tickprof_process *process = record->process;
	uint64_t start_ns = tkp_sat_sub(record->time_ns, record->counters->held_back_ns);
	struct span *span = &sum->held_back.span;

	span->start_ns = sum->held_back.ns ? tkp_min(span->start_ns, start_ns) : start_ns;
	span->end_ns = tkp_max(span->end_ns, record->time_ns);
	sum->held_back.ns += record->counters->held_back_ns;
	sum->held_back.has_strides |= process->cpu_stride > 1 || process->wall_stride > 1;
	sum->held_back.cpu_period_ns =
		tkp_max(sum->held_back.cpu_period_ns, process->period_ns * process->cpu_stride);
	sum->held_back.wall_period_ns = tkp_max(sum->held_back.wall_period_ns,
						process->wall_period_ns * process->wall_stride);
}

static void take_counters(struct profile *profile, const struct tickprof_record *record)
{
	struct profile_counters *sum = &profile->counters;

	/* The recorder of kernel events has no period, and is not a process of the profile. */
	if (record->process->period_ns && !update_process(profile, record->process))
		return;
	if (record->process->period_ns)
		locks_note_flush(&profile->locks, profile_import_process(profile, record->process),
				 record->time_ns);
	sum->ticks += record->counters->ticks;
	sum->late_ticks += record->counters->late_ticks;
	sum->profiler_cpu_ns += record->counters->profiler_cpu_ns;
	sum->cost_in_host_ns += record->counters->cost_in_host_ns;
	if (record->counters->held_back_ns)
		add_time_held_back(sum, record);
	for (int cause = 0; cause < TICKPROF_LOSS_SLOTS; cause++)
		sum->losses[cause] += record->counters->losses[cause];
}

static uint32_t *is_past_range(struct scan *scan, const struct tickprof_process *process)
{
	return map_at(&scan->past_range,
		      run_key(process->host, process->pid, process->start_monotonic_ns));
}

/* A notice has the time of its chunk's end, so one dated after the range may belong within it. */
static bool came_after_range(struct scan *scan, const struct tickprof_record *record)
{
	uint64_t age_ns = tkp_sat_sub(record->monotonic_ns, record->process->start_monotonic_ns);
	uint64_t end_ns = scan->filter.range.end_ns;

	return record->time_ns > end_ns && (tkp_sat_sub(record->time_ns, age_ns) > end_ns ||
					    *is_past_range(scan, record->process));
}

static void take_notice(void *context, const struct tickprof_record *record)
{
	const struct tickprof_process *source = record->process;
	struct scan *scan = context;

	if (is_last_pass(scan) && !filter_refuses_source(&scan->profile->query->filter, source) &&
	    !came_after_range(scan, record))
		notices_add(&scan->profile->notices, record->notice,
			    (struct notice_origin){ source->host, source->service, source->pid });
}

static void take_event(struct scan *scan, const struct tickprof_record *record)
{
	struct profile *profile = scan->profile;

	profile->events += record->time_ns >= profile->range.start_ns &&
			   record->time_ns <= profile->range.end_ns;
	if (profile->visit_event) {
		struct event event = import_event(record);

		profile->visit_event(scan->context, &event);
	}
}

static bool pass_over_samples(void *context, const struct decoded_samples *samples)
{
	(void)context;
	(void)samples;
	return true;
}

static bool take_request_record(void *context, const struct tickprof_record *record)
{
	if (record->latencies || record->request)
		profile_import_request_record(((struct scan *)context)->profile, record);
	return true;
}

static bool run_pass(struct scan *scan, struct stream_pass *pass)
{
	int code = stream_pass_run(pass);

	return !scan->has_failed && (code == 0 || reader_log_fail(&scan->log, code, scan->error));
}

static bool read_requests(struct scan *scan)
{
	struct profile *profile = scan->profile;
	struct stream_pass pass = {
		.reader = scan->reader,
		.range = profile->requests.range,
		.from_ns = requests_first_ns(&profile->requests),
		.reads_past_range = true,
		.filter = &profile->query->filter,
		.summing = SUM_BY_THREAD,
		.visitor = { pass_over_samples, take_request_record, scan },
		.log = pass_on_error,
		.progress = repeat_progress,
	};

	if (!run_pass(scan, &pass))
		return false;
	requests_finish_table(&profile->requests);
	return apply_request_filter(profile, scan->error);
}

/* For anything of a request. A profile without any is so spared the pass for the table. */
static bool have_table(struct scan *scan)
{
	const struct profile *profile = scan->profile;

	if (!profile->requests.has_table && profile->request_use != REQUESTS_COUNTED)
		scan->has_failed = !read_requests(scan);
	return !scan->has_failed;
}

static bool note_request(struct scan *scan, struct tickprof_process *source, uint64_t number,
			 uint64_t samples, uint64_t time_ns)
{
	struct profile *profile = scan->profile;
	struct requests *requests = &profile->requests;
	uint32_t process;

	if (!have_table(scan))
		return false;
	if (!requests->has_table || !is_last_pass(scan) || time_ns > scan->filter.range.end_ns)
		return true;
	process = profile_import_process(profile, source);
	if (filter_takes_process(&profile->query->filter, &profile->processes.items[process])) {
		requests->samples_inside += samples;
		requests->samples_without_record +=
			requests_find(requests, process, number) ? 0 : samples;
	}
	return true;
}

static bool take_samples(void *context, const struct decoded_samples *samples)
{
	struct scan *scan = context;

	if (samples->request && scan->idle_phase != IDLE_READING_DEFERRED &&
	    !note_request(scan, samples->process, samples->request, samples->weight.samples,
			  samples->time.end_ns))
		return false;
	if (scan->wants_time)
		scan_take_samples(scan, samples);
	else
		import_thread(scan->profile, samples->process, samples->thread);
	return !scan->profile->query->symbolizer->error;
}

static bool take_record(void *context, const struct tickprof_record *record)
{
	struct scan *scan = context;
	struct profile *profile = scan->profile;
	uint64_t request = enclosing_request(record);
	uint64_t end_ns = scan->filter.range.end_ns;

	if (scan->idle_phase == IDLE_READING_DEFERRED)
		return true;
	if ((record->latencies && !have_table(scan)) ||
	    (request && !note_request(scan, record->process, request, 1, record->time_ns)))
		return false;
	if (record->latencies && !profile->requests.has_table && is_last_pass(scan))
		profile_import_request_record(profile, record);
	else if (record->heap)
		scan_take_heap_entry(scan, record);
	else if (record->counters && record->time_ns >= scan->filter.range.start_ns &&
		 record->time_ns <= end_ns && is_last_pass(scan))
		take_counters(profile, record);
	else if (record->lock)
		scan_take_lock_entry(scan, record);
	else if (record->type == TICKPROF_RECORD_EVENT && is_last_pass(scan))
		take_event(scan, record);
	else if (record->notice)
		take_notice(scan, record);
	if (record->counters && record->time_ns >= end_ns && is_last_pass(scan))
		*is_past_range(scan, record->process) = true;
	return !profile->query->symbolizer->error;
}

/* The idle threads' weights are put aside. Before a second pass, the others' start again. */
static void leave_out_idle_threads(struct profile *profile, bool is_between_passes)
{
	find_idle_threads(profile);
	find_namesakes(profile);
	for (size_t at = 0; at < profile->threads.count; at++) {
		struct thread *thread = &profile->threads.items[at];

		if (is_left_out(profile, thread)) {
			profile->processes.items[thread->process].has_idle_threads = true;
			profile->idle.threads += thread->first == at;
			profile->idle.stack =
				first_entry(profile, (uint32_t)at)->activity.main_wait;
			weight_add(&profile->idle.weight, &thread->weight);
		}
		thread->is_wanted =
			!is_left_out(profile, thread) && weight_has_value(&thread->weight);
		if (is_between_passes || !thread->is_wanted)
			thread->weight = (struct weight){ 0 };
	}
}

static int take_in_time_order(void *context, const struct tickprof_record *record)
{
	struct scan *scan = context;
	struct decoded_samples samples;

	if (++scan->records % RECORDS_PER_PROGRESS_STEP == 0)
		show_progress(scan, tickprof_reader_summary_get(scan->reader)->bytes_read, false);
	if (tkp_sat_sub(record->time_ns, scan->filter.range.end_ns) > SAMPLE_LENGTH_MAX)
		return 1;
	if (!record->sample)
		return !take_record(scan, record);
	samples = decode_sample(record);
	return !take_samples(scan, &samples);
}

static bool read_in_time_order(struct scan *scan)
{
	int code;

	tickprof_reader_seek(scan->reader,
			     scan->profile->visit_event ? 0 : scan->filter.range.start_ns);
	code = tickprof_reader_each(scan->reader, take_in_time_order, scan);
	return !scan->has_failed && (code >= 0 || reader_log_fail(&scan->log, code, scan->error));
}

static enum summing choose_summing(const struct scan *scan)
{
	const struct profile *profile = scan->profile;
	const struct filter_options *options = &profile->query->filter;

	if (!scan->wants_time)
		return SUM_BY_THREAD;
	if (is_last_pass(scan))
		return profile->order == SAMPLES_SUMMED ? SUM_BY_STACK : SUM_NOTHING;
	return profile->survey || options->focus.count || options->ignore.count ? SUM_BY_STACK
										: SUM_BY_THREAD;
}

/* Some processes matter although the filters refuse them. The time of a brief one is divided like
 * that of others, and a heap is gone once a later run has its PID. */
static bool read_related(struct scan *scan, struct stream_pass *pass)
{
	const struct profile *profile = scan->profile;
	struct map pids = { 0 };
	bool ok;
	const struct filter_options *filter = &profile->query->filter;
	/* The runs of one PID are all on one host, but may differ in anything else. */
	bool may_split_pids = filter->processes.count || filter->programs.count;

	for (size_t at = 0; may_split_pids && at < profile->heap.runs.count; at++) {
		const struct process *process =
			&profile->processes.items[profile->heap.runs.items[at].process];

		*map_at(&pids, run_key(string_text(process->host), process->pid, 0)) = true;
	}
	pass->reads_only_refused = true;
	pass->refused_pids = scan->brief.held.count ? NULL : &pids;
	pass->progress = repeat_progress;
	ok = (scan->brief.held.count == 0 && pids.count == 0) || run_pass(scan, pass);
	pass->refused_pids = NULL;
	map_free(&pids);
	return ok;
}

static bool read_by_stream(struct scan *scan)
{
	const struct profile *profile = scan->profile;
	bool takes_all = is_last_pass(scan) && scan->idle_phase != IDLE_READING_DEFERRED;
	struct stream_pass pass = {
		.reader = scan->reader,
		.range = scan->filter.range,
		.from_ns = profile->visit_event ? 0 : scan->filter.range.start_ns,
		/* Kernel events name threads that the filters refuse. */
		.filter = profile->visit_event ? NULL : &profile->query->filter,
		.summing = choose_summing(scan),
		.visitor = { take_samples, take_record, scan },
		.wants_earlier_notices = takes_all,
		.log = takes_all ? count_message : pass_on_error,
		.progress = show_progress,
	};

	return run_pass(scan, &pass) && (pass.refused_streams == 0 || read_related(scan, &pass));
}

/* `ok` is whether the pass that held them was. */
static bool end_holding(struct scan *scan, bool ok)
{
	leave_out_idle_threads(scan->profile, false);
	release_samples(&scan->held);
	if (!ok || !scan->held.has_deferred)
		return ok;
	scan->idle_phase = IDLE_READING_DEFERRED;
	scan->bytes_done = 0;
	ok = read_by_stream(scan);
	brief_finish(&scan->brief, scan->profile, scan_add_sample, scan);
	return ok;
}

static bool make_passes(struct scan *scan)
{
	struct profile *profile = scan->profile;
	const struct observer *observer = &profile->query->observer;
	bool ok = true;

	for (; scan->pass < scan->passes && ok; scan->pass++) {
		if (scan->pass > 0)
			leave_out_idle_threads(profile, true);
		if (scan->pass > 0 && profile->survey)
			profile->survey->end(scan->context, scan->surveyed);
		ok = is_last_pass(scan) && profile->order == SAMPLES_BY_TIME
			     ? read_in_time_order(scan)
			     : read_by_stream(scan);
		profile->has_divided_time |=
			brief_finish(&scan->brief, profile, scan_add_sample, scan);
		if (scan->idle_phase == IDLE_HOLDING)
			ok = end_holding(scan, ok);
	}
	find_namesakes(profile);
	if (observer->finished)
		observer->finished(observer->context);
	return ok;
}

/* A filter that no request passes is an error before anything is printed. */
static bool begin_requests(struct scan *scan, struct error *error)
{
	struct profile *profile = scan->profile;
	const struct filter_options *options = &profile->query->filter;

	profile->requests.range = scan->filter.range;
	if (!filters_requests(options) && profile->request_use != REQUESTS_WHOLE)
		return true;
	if (!request_filter_allows(options, profile->metric, error) || !read_requests(scan))
		return false;
	if (profile->request_use == REQUESTS_WHOLE)
		scan->filter.range = requests_whole_range(&profile->requests);
	return true;
}

/* A profile that is still growing always has some. */
static void warn_of_unknown_latencies(const struct profile *profile)
{
	char *message = explain_unknown_latencies(&profile->requests);

	if (message && !profile->may_be_empty)
		observer_log(&profile->query->observer, true, message);
	free(message);
}

static bool open_reader(struct scan *scan, struct error *error)
{
	const struct query *query = scan->profile->query;
	const char *fallback = DEFAULT_DIRECTORY;
	const char *const *paths = query->paths.count ? query->paths.items : &fallback;
	size_t count = tkp_max(query->paths.count, 1);
	struct tickprof_reader_opts opts = TICKPROF_READER_OPTS_INIT;
	const struct tickprof_reader_summary *input;
	char *message;
	int code;

	opts.log = pass_on_message;
	opts.earlier_notice = take_notice;
	opts.context = scan;
	code = tickprof_reader_open(paths, count, &opts, &scan->reader);
	if (code && code != -ENOENT)
		return reader_log_fail(&scan->log, code, error);
	reader_log_flush(&scan->log);
	if (code)
		return set_error(error, "nothing has been recorded there. " HOW_TO_PROFILE);
	input = tickprof_reader_summary_get(scan->reader);
	if (input->chunks > 0 || scan->profile->may_be_empty)
		return true;
	message = format_text("%s%s: no profile data%s", paths[0], count > 1 ? " and the rest" : "",
			      input->warnings ? " that can be read" : " yet");
	observer_log(&query->observer, false, message);
	free(message);
	return set_error(error, HOW_TO_PROFILE);
}

static bool read_records(struct scan *scan, struct error *error)
{
	const struct tickprof_reader_summary *input = tickprof_reader_summary_get(scan->reader);
	struct profile *profile = scan->profile;
	const struct query *query = profile->query;
	bool ok;

	if (!filter_begin(&scan->filter, &query->filter,
			  (struct span){ input->first_ns, input->last_ns }, error))
		return false;
	ok = begin_requests(scan, error);
	profile->range = (struct span){ tkp_max(input->first_ns, scan->filter.range.start_ns),
					tkp_min(input->last_ns, scan->filter.range.end_ns) };
	profile->heap =
		(struct heap){ .range = scan->filter.range,
			       .visit_level = profile->visit_level ? scan_pass_on_level : NULL,
			       .context = scan };
	ok = ok && make_passes(scan);
	scan_finish_heap(scan);
	locks_finish(&profile->locks, profile);
	profile->input = (struct profile_input){
		.files = input->files,
		.chunks = input->chunks,
		.bytes = input->bytes,
		.warnings = input->warnings + scan->warnings,
		.first_ns = input->first_ns,
		.last_ns = input->last_ns,
	};
	filter_end(&scan->filter);
	map_free(&scan->past_range);
	thread_waits_free(&scan->waits);
	if (!ok)
		return false;
	reader_log_flush(&scan->log);
	warn_of_unknown_latencies(profile);
	if (query->symbolizer->error)
		return set_error(error, "%s", query->symbolizer->error);
	return true;
}

bool profile_scan(struct profile *profile, sample_visitor *visit, void *context,
		  struct error *error)
{
	const struct filter_options *options = &profile->query->filter;
	bool wants_time = is_time_metric(profile->metric);
	bool hides_idle = wants_time && (options->no_idle || options->no_idle_pools);
	/* Holding samples changes their order, and keeps none that the filters refuse. */
	bool holds = hides_idle && profile->order == SAMPLES_SUMMED && !profile->survey &&
		     !profile->visit_refused && !options->focus.count;
	struct scan scan = {
		.profile = profile,
		.visit = visit,
		.context = context,
		.error = error,
		.log.observer = &profile->query->observer,
		.wants_time = wants_time,
		.idle_phase = holds ? IDLE_HOLDING : IDLE_KNOWN,
		.held = { profile, scan_release_sample, .context = &scan },
		.passes = (hides_idle && !holds) || profile->visit_event || profile->survey ? 2 : 1,
	};
	bool ok = open_reader(&scan, error) && read_records(&scan, error);

	tickprof_reader_close(scan.reader);
	for (size_t at = 0; at < profile->threads.count; at++) {
		const struct thread *thread = &profile->threads.items[at];

		weight_add(&profile->processes.items[thread->process].weight, &thread->weight);
		weight_add(&profile->total, &thread->weight);
	}
	return ok;
}
