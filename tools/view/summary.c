#include "view/summary.h"

#include <tickprof/reader.h>

#include <ctype.h>
#include <math.h>

#include "common/fail.h"
#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"
#include "model/filter.h"
#include "model/idle.h"
#include "model/margin.h"
#include "model/request_filter.h"
#include "view/heap.h"
#include "view/locks.h"
#include "view/names.h"
#include "view/requests.h"
#include "view/unknown.h"

#define SERVICES_SHOWN 3
/* Rounding must not claim that sampling is exact. */
#define LEAST_MARGIN_SHOWN 0.1

const struct loss_name loss_names[TICKPROF_LOSS_SLOTS] = {
	[TICKPROF_LOSS_BUFFER_FULL] = { "buffer_full", "samples dropped at a full buffer" },
	[TICKPROF_LOSS_SINK] = { "sink", "samples dropped at a failing sink" },
	[TICKPROF_LOSS_THREAD] = { "thread", "threads untracked for want of memory" },
	[TICKPROF_LOSS_NAME] = { "name", "names over the cap (raise TICKPROF_MEMORY)" },
	[TICKPROF_LOSS_LABEL] = { "label", "labels cut or refused" },
	[TICKPROF_LOSS_DEPTH] = { "depth", "samples truncated (raise TICKPROF_DEPTH)" },
	[TICKPROF_LOSS_UNBALANCED] = { "unbalanced", "pops or scopes out of turn" },
	[TICKPROF_LOSS_UNWIND] = { "unwind",
				   "native stacks that could not be followed to their root" },
	[TICKPROF_LOSS_EVENT] = { "event",
				  "kernel events, which came faster than they could be written" },
	[TICKPROF_LOSS_MODULE] = { "module",
				   "modules untracked for want of memory, or left out of the list of mappings" },
	[TICKPROF_LOSS_HEAP] = { "heap",
				 "sampled allocations, or their stacks, lost at a full table or a failing sink" },
	[TICKPROF_LOSS_REQUEST] = { "request",
				    "requests past a limit on names or on open ones, or lost at a failing sink" },
	[TICKPROF_LOSS_REQUEST_MISUSE] = { "request_misuse",
					   "calls for a request that had ended, or out of turn" },
	[TICKPROF_LOSS_LOCK] = { "lock",
				 "samples of locks lost at a full buffer or a failing sink" },
};

struct phrase metric_heading(enum tkp_metric metric, const char *suffix)
{
	struct phrase heading;

	snprintf(heading.text, sizeof heading.text, "%s%s", tkp_metrics[metric].title, suffix);
	for (char *at = heading.text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return heading;
}

/* One that had several names counts once. */
static size_t count_threads(const struct profile *profile)
{
	struct map seen = { 0 };
	size_t count;

	for (size_t at = 0; at < profile->threads.count; at++) {
		const struct thread *thread = &profile->threads.items[at];

		if (thread->tid &&
		    (weight_has_value(&thread->weight) || is_left_out(profile, thread)))
			map_at(&seen, thread->first);
	}
	count = seen.count;
	map_free(&seen);
	return count;
}

static void print_subject(FILE *out, const struct profile *profile)
{
	struct map seen = { 0 };
	size_t processes = 0;
	struct map hosts = { 0 };

	fputs("Profile   ", out);
	for (size_t at = 0; at < profile->processes.count; at++) {
		const struct process *process = &profile->processes.items[at];

		if (!weight_has_value(&process->weight) && !process->has_idle_threads &&
		    !weights_have_value(heap_of_process(&profile->heap, (uint32_t)at)))
			continue;
		processes++;
		map_at(&hosts, process->host);
		if ((*map_at(&seen, process->service))++ || seen.count > SERVICES_SHOWN + 1)
			continue;
		fputs(seen.count > 1 ? ", " : "", out);
		print_text_within(
			out, seen.count > SERVICES_SHOWN ? "..." : string_text(process->service),
			name_columns(32));
	}
	fprintf(out, "%s%s", processes ? ": " : "",
		say_number_of(processes, "process", "processes").text);
	if (hosts.count > 1)
		fprintf(out, " on %s hosts", say_count(hosts.count).text);
	fprintf(out, ", %s\n", say_number_of(count_threads(profile), "thread", "threads").text);
	map_free(&seen);
	map_free(&hosts);
}

static void print_method(FILE *out, const struct profile *profile)
{
	const unsigned either = 1U << TICKPROF_CPU_TASK_CLOCK | 1U << TICKPROF_CPU_TIMERS;
	const unsigned both = 1U << TICKPROF_CPU_TASK_CLOCK_AND_TIMERS;
	unsigned used = 0;
	int shown = 0;

	for (size_t at = 0; at < profile->processes.count; at++) {
		const struct process *process = &profile->processes.items[at];

		if (filter_takes_process(&profile->query->filter, process))
			used |= 1U << process->cpu_method;
	}
	if ((used & either) == either || used & both)
		used = (used & ~either) | both;
	fputs("CPU from  ", out);
	for (uint32_t method = 0; cpu_method(method); method++) {
		if (used >> method & 1)
			fprintf(out, "%s%s", shown++ ? " and " : "", cpu_method(method)->text);
	}
	fputc('\n', out);
}

static void print_timing(FILE *out, const struct profile *profile)
{
	const struct process *process = main_process(profile);
	bool mixed = false;
	bool has_looks;

	if (!process)
		return;
	for (size_t at = 0; at < profile->processes.count; at++) {
		const struct process *other = &profile->processes.items[at];

		mixed |= (other->period_ns != process->period_ns ||
			  other->wall_period_ns != process->wall_period_ns) &&
			 filter_takes_process(&profile->query->filter, other);
	}
	has_looks = process->wall_period_ns != process->period_ns;
	fprintf(out, "Interval  %s", say_duration(process->period_ns).text);
	if (has_looks && cpu_resolution_ns(process) > process->period_ns)
		fputs(" (or the kernel's tick, if longer)", out);
	if (has_looks)
		fprintf(out,
			" of CPU time between samples; for wall time, a look at each thread every %s",
			say_duration(process->wall_period_ns).text);
	fprintf(out, "%s%s, median %s; %.1f%% of %s late\n", has_looks ? "" : " asked",
		mixed ? " (varies by process)" : "",
		process->median_interval_ns ? say_duration(process->median_interval_ns).text
					    : "unknown",
		percent(profile->counters.late_ticks, profile->counters.ticks),
		has_looks ? "looks" : "ticks");
}

static void print_losses(FILE *out, const struct profile *profile)
{
	const char *heading = "Losses";

	for (int cause = 0; cause < TICKPROF_LOSS_SLOTS; cause++) {
		if (!profile->counters.losses[cause])
			continue;
		fprintf(out, "%-10s%s %s\n", heading,
			say_count(profile->counters.losses[cause]).text,
			loss_names[cause].text ? loss_names[cause].text
					       : "of a kind that this version does not know");
		heading = "";
	}
	if (*heading)
		fputs("Losses    none\n", out);
}

static void print_notices(FILE *out, const struct notices *notices)
{
	char *line;

	for (uint32_t at = 0; (line = notices_line(notices, at, NOTICES_SHOWN)); at++) {
		fprintf(out, "%-10s", at ? "" : "Notices");
		print_text(out, line);
		fputc('\n', out);
		free(line);
	}
}

static void print_idle(FILE *out, const struct profile *profile)
{
	fprintf(out, "Left out  %s with %s of that wall time, as in ",
		say_number_of(profile->idle.threads, "idle thread", "idle threads").text,
		say_duration(profile->idle.weight.values[TKP_METRIC_WALL]).text);
	print_text_within(out, string_text(stack_frame(profile, profile->idle.stack)->name),
			  name_columns(24));
	fputs(profile->query->filter.no_idle ? "\n" : " (--keep-idle)\n", out);
}

static void print_totals(FILE *out, const struct weight *all)
{
	struct metric_list metrics = all_metrics(false);

	fprintf(out, "Samples   %s, worth ", say_count(all->samples).text);
	for (size_t at = 0; at < metrics.count; at++) {
		enum tkp_metric metric = metrics.items[at];
		bool is_last = at + 1 == metrics.count;

		fprintf(out, "%s%s of %s",
			at == 0	  ? ""
			: is_last ? " and "
				  : ", ",
			say_value(metric, all->values[metric]).text,
			is_last ? tkp_metrics[metric].noun : tkp_metrics[metric].title);
	}
	fputc('\n', out);
}

/* Frees the text, which may be NULL. */
static void print_line(FILE *out, const char *heading, char *text)
{
	if (text)
		fprintf(out, "%-10s%s\n", heading, text);
	free(text);
}

static void print_heap(FILE *out, const struct profile *profile)
{
	if (!profile->heap.is_present)
		return;
	if (filters_requests(&profile->query->filter)) {
		print_line(out, "Heap", describe_allocations(&profile->heap));
		return;
	}
	print_line(out, "Heap", describe_heap(&profile->heap));
	if (is_time_metric(profile->metric))
		fprintf(out, "%10sSee report --metric live, peak or alloc, and report --leaks.\n",
			"");
	print_line(out, "Resident", explain_resident(profile));
}

static void print_heap_totals(FILE *out, const struct profile *profile)
{
	const struct weight *total = &profile->total;

	fprintf(out, "Samples   %s, worth %s in %s\n", say_count(total->samples).text,
		say_amount(metrics_beside(profile->metric).items[0], total->values[TKP_SLOT_BYTES])
			.text,
		say_number_of(total->values[TKP_SLOT_BLOCKS], "block", "blocks").text);
}

static void print_heap_interval(FILE *out, const struct profile *profile)
{
	char *interval = describe_heap_interval(&profile->heap);

	if (profile->heap.interval.most)
		fprintf(out, "%-10s%s allocated between samples of the heap, on average\n",
			is_heap_metric(profile->metric) ? "Interval" : "", interval);
	free(interval);
}

static void print_margins(FILE *out, const struct profile *profile)
{
	struct metric_list metrics = metrics_beside(profile->metric);

	if (profile->total.samples == 0) {
		fputs("Margin    no share is known, since there are no samples\n", out);
		return;
	}
	fputs("Margin    shares are within ", out);
	for (size_t at = 0; at < metrics.count; at++)
		fprintf(out, "%s%.1f%s for %s", at ? ", " : "",
			fmax(profile_margin(profile, metrics.items[at]), LEAST_MARGIN_SHOWN),
			at ? "" : " points", tkp_metrics[metrics.items[at]].title);
	fputs(" (95% sure)\n", out);
}

static void print_unknown(FILE *out, const struct profile *profile)
{
	const char *heading = "Unknown";

	for (enum unknown_cause cause = 0; cause <= UNKNOWN_CAUSES; cause++) {
		char *line = cause < UNKNOWN_CAUSES ? explain_unknown(profile, cause)
						    : explain_runnable(profile);

		if (!line)
			continue;
		fprintf(out, "%-10s%s\n", heading, line);
		heading = "";
		free(line);
	}
}

static void print_missing_names(FILE *out, const struct profile *profile)
{
	char *line = explain_missing_names(profile);

	if (!line)
		return;
	fputs("Names     ", out);
	print_text(out, line);
	fputc('\n', out);
	free(line);
}

static void print_cost(FILE *out, const struct profile *profile)
{
	const struct profile_counters *counters = &profile->counters;
	const struct process *process = main_process(profile);
	uint64_t elapsed_ns = profile->last_ns - profile->first_ns;

	/* Chosen requests may cover a small part of the time that the counters do. */
	if (filters_requests(&profile->query->filter))
		elapsed_ns = tkp_sat_sub(profile->range.end_ns, profile->range.start_ns);
	fprintf(out, "Cost      %s of CPU in the profiler's threads",
		say_duration(counters->profiler_cpu_ns).text);
	if (counters->cost_in_host_ns)
		fprintf(out, " and %s in the program's",
			say_duration(counters->cost_in_host_ns).text);
	fprintf(out, " (%.2f%% of a core)",
		percent(counters->profiler_cpu_ns + counters->cost_in_host_ns, elapsed_ns));
	if (process && process->budget_ppm)
		fprintf(out, "; the budget is %g%%", percent(process->budget_ppm, TKP_PPM));
	fputc('\n', out);
	if (!counters->held_back.ns)
		return;
	fprintf(out, "Held back for %s within %s, to keep to TICKPROF_BUDGET: ",
		say_duration(counters->held_back.ns).text,
		say_time_range(counters->held_back.span.start_ns, counters->held_back.span.end_ns)
			.text);
	if (counters->held_back.has_strides)
		fprintf(out, "the interval grew to %s for CPU time and %s for wall time",
			say_duration(counters->held_back.cpu_period_ns).text,
			say_duration(counters->held_back.wall_period_ns).text);
	else if (!profile->heap.is_present ||
		 (locks_are_present(&profile->locks) &&
		  profile->heap.interval.least == profile->heap.interval.most))
		fputs("locks were sampled less often", out);
	else
		fprintf(out, "the heap's interval grew to %s",
			say_size(profile->heap.interval.most).text);
	fputs(". The shares and margins allow for that.\n", out);
}

static void print_summary(FILE *out, const struct profile *profile)
{
	bool is_of_time = is_time_metric(profile->metric);
	struct weight all = profile->total;
	uint64_t elapsed_ns = profile->last_ns - profile->first_ns;

	weight_add(&all, &profile->idle.weight);
	print_subject(out, profile);
	if (profile->last_ns)
		fprintf(out, "Time      %s (%s)\n",
			say_time_range(profile->first_ns, profile->last_ns).text,
			say_duration(elapsed_ns).text);
	if (is_of_time)
		print_totals(out, &all);
	else if (is_lock_metric(profile->metric))
		fprintf(out, "Samples   %s, worth %s\n", say_count(all.samples).text,
			say_amount(profile->metric, all.values[TKP_SLOT_DELAY]).text);
	else
		print_heap_totals(out, profile);
	if (profile->events)
		fprintf(out, "Events    %s from the kernel\n", say_count(profile->events).text);
	if (profile->idle.threads > 0)
		print_idle(out, profile);
	print_margins(out, profile);
	print_unknown(out, profile);
	print_requests_summary(out, profile);
	print_heap(out, profile);
	print_line(out, "Locks", describe_locks(profile));
	print_line(out, profile->locks.deadlocks ? "Deadlock" : "Waiting",
		   explain_open_waits(profile));
	print_missing_names(out, profile);
	if (is_of_time)
		print_timing(out, profile);
	if (!is_lock_metric(profile->metric))
		print_heap_interval(out, profile);
	if (is_of_time && main_process(profile))
		print_method(out, profile);
	print_cost(out, profile);
	print_losses(out, profile);
	print_notices(out, &profile->notices);
}

char *summary_text(const struct profile *profile)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (out)
		print_summary(out, profile);
	if (!out || fclose(out) != 0)
		fail("out of memory");
	return text;
}

/* A line that is too long continues below its text, not below its heading. */
void show_summary(const struct profile *profile)
{
	char *text = summary_text(profile);
	const int indent = 10;

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		int room = terminal_columns();
		char *space;

		while ((int)strlen(line) > room && room > 2 * indent &&
		       (space = memrchr(line + indent, ' ', (size_t)(room - indent)))) {
			printf("%.*s\n%*s", (int)(space - line), line, indent, "");
			line = space + 1;
			room = terminal_columns() - indent;
		}
		puts(line);
	}
	free(text);
}
