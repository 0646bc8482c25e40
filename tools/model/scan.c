/* Reads a query's profiles. Leaving out idle threads, or following kernel events, takes two passes:
 * the first finds the threads and their weights. The table of requests takes a pass of its own. */
#include <errno.h>

#include "model/debug_info.h"
#include "model/import.h"
#include "model/request_filter.h"
#include "model/scan_values.h"

#define HOW_TO_PROFILE                                                                             \
	"Use tickprof record -- COMMAND, or set TICKPROF=1 for a program that is linked with "     \
	"libtickprof: it writes to TICKPROF_OUT "                                                  \
	"(default ./" DEFAULT_DIRECTORY ") every TICKPROF_FLUSH (default 5s) and at exit."

/* The longest flush period. Only an idle thread's sample can cover more time than this, so the scan
 * stops this long after the range's end. */
#define SAMPLE_LENGTH_MAX (3600 * TKP_SECOND)
#define RECORDS_PER_PROGRESS_STEP 65536

static void pass_on_message(void *context, int is_error, const char *message)
{
	struct scan *scan = context;

	/* The last pass repeats the first one's warnings. */
	if (!is_error && scan->reader && (scan->pass + 1 < scan->passes || scan->is_quiet))
		return;
	reader_log_add(&scan->log, is_error, message);
}

/* False if the filters refuse it. */
static bool update_process(struct profile *profile, struct tickprof_process *source)
{
	uint32_t number = profile_import_process(profile, source);
	struct process *process = &profile->processes.items[number];

	if (!filter_takes_process(&profile->query->filter, process))
		return false;
	profile_import_mappings(profile, source, process);
	process->cpu_method = import_cpu_method(source);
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
	uint64_t key[] = { process->pid, process->start_monotonic_ns };

	return map_at(&scan->past_range, tkp_hash(0, key, sizeof key));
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
	struct process process = { .pid = source->pid, .service = string_from(source->service) };
	struct scan *scan = context;

	if (is_last_pass(scan) && !scan->is_quiet &&
	    filter_takes_process(&scan->profile->query->filter, &process) &&
	    !came_after_range(scan, record))
		notices_add(&scan->profile->notices, record->notice,
			    (struct notice_origin){ source->host, source->service, source->pid });
}

static void take_event(struct scan *scan, const struct tickprof_record *record)
{
	struct profile *profile = scan->profile;
	struct event event = import_event(record);

	profile->events += record->time_ns >= profile->range.start_ns &&
			   record->time_ns <= profile->range.end_ns;
	if (profile->visit_event)
		profile->visit_event(scan->context, &event);
}

static int take_request_record(void *context, const struct tickprof_record *record)
{
	struct profile *profile = context;

	if (record->latencies || record->request)
		profile_import_request_record(profile, record);
	return tkp_sat_sub(record->time_ns, profile->requests.range.end_ns) > SAMPLE_LENGTH_MAX;
}

static bool read_requests(struct scan *scan, struct error *error)
{
	struct profile *profile = scan->profile;
	const struct tickprof_reader_summary *input = tickprof_reader_summary_get(scan->reader);
	uint64_t warnings = input->warnings;
	int result;

	scan->is_quiet = true;
	tickprof_reader_seek(scan->reader, requests_first_ns(&profile->requests));
	result = tickprof_reader_each(scan->reader, take_request_record, profile);
	scan->is_quiet = false;
	scan->repeated_warnings += input->warnings - warnings;
	if (result < 0)
		return reader_log_fail(&scan->log, result, error);
	requests_finish_table(&profile->requests);
	return apply_request_filter(profile, error);
}

/* For a record with anything of a request. False if the table must be read first, which a profile
 * without requests is so spared. */
static bool note_request(struct scan *scan, const struct tickprof_record *record)
{
	struct profile *profile = scan->profile;
	struct requests *requests = &profile->requests;
	uint64_t number = enclosing_request(record);
	uint64_t samples = record->sample ? record->sample->count : 1;
	uint32_t process;

	if (!requests->has_table) {
		if (record->latencies && is_last_pass(scan) &&
		    profile->request_use == REQUESTS_COUNTED)
			profile_import_request_record(profile, record);
		return profile->request_use == REQUESTS_COUNTED;
	}
	if (!number || !is_last_pass(scan) || record->time_ns > scan->filter.range.end_ns)
		return true;
	process = profile_import_process(profile, record->process);
	if (filter_takes_process(&profile->query->filter, &profile->processes.items[process])) {
		requests->samples_inside += samples;
		requests->samples_without_record +=
			requests_find(requests, process, number) ? 0 : samples;
	}
	return true;
}

static int take_record(void *context, const struct tickprof_record *record)
{
	struct scan *scan = context;
	const struct query *query = scan->profile->query;
	const struct observer *observer = &query->observer;
	uint64_t end_ns = scan->filter.range.end_ns;

	scan->is_quiet = ++scan->records_in_pass < scan->first_record;
	if (scan->is_quiet)
		return 0;
	scan->is_paused =
		(record->latencies || enclosing_request(record)) && !note_request(scan, record);
	if (scan->is_paused)
		return 1;
	if (++scan->records % RECORDS_PER_PROGRESS_STEP == 0 && observer->progress) {
		const struct tickprof_reader_summary *input =
			tickprof_reader_summary_get(scan->reader);

		observer->progress(observer->context, input->bytes_read,
				   scan->passes * input->bytes);
	}
	if (record->sample && scan->wants_time)
		scan_take_sample(scan, record);
	else if (record->sample)
		profile_import_thread(scan->profile, record);
	else if (record->heap && is_last_pass(scan))
		scan_take_heap_entry(scan, record);
	else if (record->counters && record->time_ns >= scan->filter.range.start_ns &&
		 record->time_ns <= end_ns && is_last_pass(scan))
		take_counters(scan->profile, record);
	else if (record->lock)
		scan_take_lock_entry(scan, record);
	else if (record->event && is_last_pass(scan))
		take_event(scan, record);
	else if (record->notice)
		take_notice(scan, record);
	if (record->counters && record->time_ns >= end_ns && is_last_pass(scan))
		*is_past_range(scan, record->process) = true;
	return tkp_sat_sub(record->time_ns, end_ns) > SAMPLE_LENGTH_MAX || query->symbolizer->error;
}

/* Between the passes: the idle threads' weights are put aside, and the others' start again. */
static void leave_out_idle_threads(struct profile *profile)
{
	find_idle_threads(profile);
	for (size_t at = 0; at < profile->threads.count; at++) {
		struct thread *thread = &profile->threads.items[at];

		if (is_left_out(profile, thread)) {
			profile->processes.items[thread->process].has_idle_threads = true;
			profile->idle.threads++;
			profile->idle.stack = thread->longest_stack;
			weight_add(&profile->idle.weight, &thread->weight);
		}
		thread->is_wanted =
			!is_left_out(profile, thread) && weight_has_value(&thread->weight);
		thread->weight = (struct weight){ 0 };
	}
}

/* The record with the number `first`, counting from 1, is the first that is taken. */
static bool take_records(struct scan *scan, uint64_t first, struct error *error)
{
	int result;

	scan->records_in_pass = 0;
	scan->first_record = first;
	scan->is_quiet = scan->is_paused;
	scan->is_paused = false;
	tickprof_reader_seek(scan->reader,
			     scan->profile->visit_event ? 0 : scan->filter.range.start_ns);
	result = tickprof_reader_each(scan->reader, take_record, scan);
	return result >= 0 || reader_log_fail(&scan->log, result, error);
}

static bool make_pass(struct scan *scan, struct error *error)
{
	const struct tickprof_reader_summary *input = tickprof_reader_summary_get(scan->reader);
	uint64_t warnings = input->warnings;

	if (!take_records(scan, 1, error))
		return false;
	if (!scan->is_paused)
		return true;
	scan->repeated_warnings += input->warnings - warnings;
	return read_requests(scan, error) && take_records(scan, scan->records_in_pass, error);
}

static bool make_passes(struct scan *scan, struct error *error)
{
	const struct observer *observer = &scan->profile->query->observer;
	bool ok = true;

	for (; scan->pass < scan->passes && ok; scan->pass++) {
		if (scan->pass > 0)
			leave_out_idle_threads(scan->profile);
		ok = make_pass(scan, error);
		brief_finish(&scan->brief, scan->profile, scan_add_sample, scan);
	}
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
	if (!request_filter_allows(options, profile->metric, error) || !read_requests(scan, error))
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
	ok = ok && make_passes(scan, error);
	scan_finish_heap(scan);
	locks_finish(&profile->locks, profile);
	profile->input = (struct profile_input){
		.files = input->files,
		.chunks = input->chunks,
		.bytes = input->bytes,
		.warnings = input->warnings - scan->repeated_warnings,
		.first_ns = input->first_ns,
		.last_ns = input->last_ns,
	};
	filter_end(&scan->filter);
	map_free(&scan->past_range);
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
	struct scan scan = {
		.profile = profile,
		.visit = visit,
		.context = context,
		.log.observer = &profile->query->observer,
		.wants_time = wants_time,
		.passes = hides_idle || profile->visit_event ? 2 : 1,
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
