#include "view/summary.h"

#include <ctype.h>

#include "common/fail.h"
#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"

#define SERVICES_SHOWN 3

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
};

struct phrase metric_heading(enum tkp_metric metric, const char *suffix)
{
	struct phrase heading;

	snprintf(heading.text, sizeof heading.text, "%s%s", tkp_metrics[metric].title, suffix);
	for (char *at = heading.text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return heading;
}

static void print_subject(FILE *out, const struct profile *profile)
{
	struct map seen = { 0 };
	size_t processes = 0;
	size_t threads = profile->idle.threads;

	fputs("Profile   ", out);
	for (size_t at = 0; at < profile->processes.count; at++) {
		const struct process *process = &profile->processes.items[at];

		if (!weight_has_value(&process->weight) && !process->has_idle_threads)
			continue;
		processes++;
		if ((*map_at(&seen, process->service))++ || seen.count > SERVICES_SHOWN + 1)
			continue;
		fputs(seen.count > 1 ? ", " : "", out);
		print_text_within(
			out, seen.count > SERVICES_SHOWN ? "..." : string_text(process->service),
			32);
	}
	for (size_t at = 0; at < profile->threads.count; at++)
		threads += profile->threads.items[at].tid &&
			   weight_has_value(&profile->threads.items[at].weight);
	fprintf(out, "%s%s, %s\n", processes ? ": " : "",
		say_number_of(processes, "process", "processes").text,
		say_number_of(threads, "thread", "threads").text);
	map_free(&seen);
}

static void print_method(FILE *out, const struct profile *profile)
{
	unsigned used = 0;
	int shown = 0;

	for (size_t at = 0; at < profile->processes.count; at++)
		used |= 1U << profile->processes.items[at].cpu_method;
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

	if (!process)
		return;
	for (size_t at = 0; at < profile->processes.count; at++)
		mixed |= profile->processes.items[at].period_ns != process->period_ns;
	fprintf(out, "Interval  %s asked%s, median %s; %.1f%% of ticks late\n",
		say_duration(process->period_ns).text, mixed ? " (varies by process)" : "",
		process->median_interval_ns ? say_duration(process->median_interval_ns).text
					    : "unknown",
		percent(profile->counters.late_ticks, profile->counters.ticks));
	print_method(out, profile);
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
	print_text_within(out, string_text(stack_frame(profile, profile->idle.stack)->name), 24);
	fputs(profile->query->filter.no_idle ? "\n" : " (--keep-idle)\n", out);
}

static void print_totals(FILE *out, const struct weight *all)
{
	struct metric_list metrics = metrics_of(all);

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

static void print_margins(FILE *out, const struct weight *total)
{
	struct metric_list metrics = metrics_of(total);

	fputs("Margin    shares are within ", out);
	for (size_t at = 0; at < metrics.count; at++)
		fprintf(out, "%s%.1f%s for %s", at ? ", " : "",
			widest_margin(total, metrics.items[at]), at ? "" : " points",
			tkp_metrics[metrics.items[at]].title);
	fputs(" (95% sure)\n", out);
}

static void print_summary(FILE *out, const struct profile *profile)
{
	struct weight all = profile->total;
	uint64_t elapsed_ns = profile->last_ns - profile->first_ns;

	weight_add(&all, &profile->idle.weight);
	print_subject(out, profile);
	if (profile->last_ns)
		fprintf(out, "Time      %s (%s)\n",
			say_time_range(profile->first_ns, profile->last_ns).text,
			say_duration(elapsed_ns).text);
	print_totals(out, &all);
	if (profile->events)
		fprintf(out, "Events    %s from the kernel\n", say_count(profile->events).text);
	if (profile->idle.threads > 0)
		print_idle(out, profile);
	print_margins(out, &profile->total);
	print_timing(out, profile);
	fprintf(out, "Cost      %s of CPU in the profiler's threads (%.2f%% of a core)\n",
		say_duration(profile->counters.profiler_cpu_ns).text,
		percent(profile->counters.profiler_cpu_ns, elapsed_ns));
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
