#include "view/info.h"

#include <inttypes.h>

#include "common/text.h"
#include "common/units.h"
#include "model/filter.h"
#include "model/json.h"
#include "model/margin.h"
#include "model/request_filter.h"
#include "model/runs.h"
#include "view/requests.h"
#include "view/summary.h"

/* The table has no room for counts. */
static struct metric_list table_metrics(const struct profile *profile)
{
	struct metric_list all =
		allowed_metrics(&profile->query->filter, all_metrics(profile->heap.is_present));
	struct metric_list shown = { 0 };

	for (size_t at = 0; at < all.count; at++) {
		if (tkp_metrics[all.items[at]].unit != TKP_UNIT_COUNT)
			shown.items[shown.count++] = all.items[at];
	}
	return shown;
}

static struct weights with_time(const struct weights *heap, const struct weight *time)
{
	struct weights weights = *heap;

	weights.of[TKP_GROUP_TIME] = *time;
	return weights;
}

static struct weights process_weights(const struct profile *profile, const struct process *process)
{
	return with_time(
		heap_of_process(&profile->heap, (uint32_t)(process - profile->processes.items)),
		&process->weight);
}

static void print_process(const struct profile *profile, const struct process *process)
{
	struct metric_list metrics = table_metrics(profile);
	struct weights weights = process_weights(profile, process);
	const struct label *labels;
	size_t count = profile_labels(profile, process->labels, &labels);

	printf("%10" PRIu32 " %12s ", process->pid, say_count(process->weight.samples).text);
	for (size_t at = 0; at < metrics.count; at++)
		printf("%10s ",
		       say_value(metrics.items[at], weights_value(&weights, metrics.items[at]))
			       .text);
	putchar(' ');
	print_text(stdout, string_text(process->service));
	fputs(" on ", stdout);
	print_text(stdout, string_text(process->host));
	if (process->has_namesake)
		printf(", run %s", run_handle(process->run).text);
	for (size_t at = 0; at < count; at++) {
		fputs(", ", stdout);
		print_text(stdout, string_text(labels[at].key));
		putchar('=');
		print_text(stdout, string_text(labels[at].value));
	}
	putchar('\n');
}

void show_info(const struct profile *profile)
{
	struct metric_list metrics = table_metrics(profile);
	char *summary = summary_text(profile);

	fputs(summary, stdout);
	free(summary);
	printf("Data      %s in %s of %s\n", say_size(profile->input.bytes).text,
	       say_number_of(profile->input.chunks, "chunk", "chunks").text,
	       say_number_of(profile->input.files, "file", "files").text);
	printf("\n%10s %12s ", "PID", "SAMPLES");
	for (size_t at = 0; at < metrics.count; at++)
		printf("%10s ", metric_heading(metrics.items[at], "").text);
	puts(" SERVICE");
	for (size_t at = 0; at < profile->processes.count; at++) {
		if (filter_takes_process(&profile->query->filter, &profile->processes.items[at]))
			print_process(profile, &profile->processes.items[at]);
	}
}

static void json_number(const char *key, uint64_t value)
{
	printf("\"%s\": %" PRIu64 ", ", key, value);
}

static void json_string(const char *key, const char *text)
{
	printf("\"%s\": ", key);
	print_json_string(stdout, text);
	fputs(", ", stdout);
}

static void json_timing(const struct process *process)
{
	json_number("interval_ns", process->period_ns);
	json_number("wall_interval_ns", process->wall_period_ns);
	if (process->median_interval_ns)
		json_number("median_interval_ns", process->median_interval_ns);
	else
		fputs("\"median_interval_ns\": null, ", stdout);
	if (process->budget_ppm)
		json_number("budget_ppm", process->budget_ppm);
	else
		fputs("\"budget_ppm\": null, ", stdout);
	json_string("cpu_method", cpu_method(process->cpu_method)->key);
}

/* Prints an object's last fields, and closes it. */
static void json_weights(const struct profile *profile, struct weights weights)
{
	struct metric_list metrics =
		allowed_metrics(&profile->query->filter, all_metrics(profile->heap.is_present));

	printf("\"samples\": %" PRIu64, weights.of[TKP_GROUP_TIME].samples);
	for (size_t at = 0; at < metrics.count; at++)
		printf(", \"%s\": %" PRIu64, tkp_metrics[metrics.items[at]].json_key,
		       weights_value(&weights, metrics.items[at]));
	putchar('}');
}

static void json_mappings(const struct profile *profile, const struct process *process)
{
	fputs("\"mappings\": [", stdout);
	for (size_t at = 0; at < process->mappings.count; at++) {
		const struct mapping *mapping = &process->mappings.items[at];
		const struct module *module = profile_module(profile, mapping->module);

		fputs(at ? ",\n   {" : "\n   {", stdout);
		json_string("path", string_text(module->path));
		json_string("build_id", string_text(module->build_id));
		json_number("start", mapping->start);
		json_number("end", mapping->end);
		printf("\"file_offset\": %" PRIu64 "}", mapping->file_offset);
	}
	fputs("], ", stdout);
}

static void json_processes(const struct profile *profile)
{
	fputs("\n \"processes\": [", stdout);
	for (size_t at = 0, shown = 0; at < profile->processes.count; at++) {
		const struct process *process = &profile->processes.items[at];

		if (!filter_takes_process(&profile->query->filter, process))
			continue;
		fputs(shown++ ? ",\n  {" : "\n  {", stdout);
		json_number("pid", process->pid);
		json_number("parent_pid", process->parent_pid);
		json_string("service", string_text(process->service));
		json_string("host", string_text(process->host));
		json_string("run", run_handle(process->run).text);
		json_string("program", string_text(process->program));
		json_string("version", string_text(process->version));
		fputs("\"labels\": ", stdout);
		print_json_labels(stdout, profile, process->labels);
		fputs(", ", stdout);
		json_mappings(profile, process);
		json_timing(process);
		json_weights(profile, process_weights(profile, process));
	}
	fputs("],\n \"threads\": [", stdout);
	for (size_t at = 0, shown = 0; at < profile->threads.count; at++) {
		const struct thread *thread = &profile->threads.items[at];
		struct weights weights =
			with_time(heap_of_thread(&profile->heap, (uint32_t)at), &thread->weight);

		if (!weights_have_value(&weights))
			continue;
		fputs(shown++ ? ",\n  {" : "\n  {", stdout);
		json_number("pid", profile->processes.items[thread->process].pid);
		json_string("run", run_handle(profile->processes.items[thread->process].run).text);
		json_number("tid", thread->tid);
		json_string("name", string_text(thread->name));
		json_weights(profile, weights);
	}
	fputs("],\n ", stdout);
}

static void json_notices(const struct notices *notices)
{
	fputs("\n \"notices\": [", stdout);
	for (uint32_t at = 0; at < notices_count(notices); at++) {
		fputs(at ? ",\n  " : "\n  ", stdout);
		print_json_string(stdout, notice_text(notices, at));
	}
	fputs("],", stdout);
}

static void json_unknown(const struct profile *profile)
{
	struct metric_list metrics = all_metrics(false);

	fputs("\n \"unknown\": {", stdout);
	for (int cause = 0; cause < UNKNOWN_CAUSES; cause++) {
		printf("%s\n  \"%s\": {", cause ? "," : "", unknown_markers[cause]);
		for (size_t at = 0; at < metrics.count; at++)
			printf("%s\"%s\": %" PRIu64, at ? ", " : "",
			       tkp_metrics[metrics.items[at]].json_key,
			       profile->unknown.values[cause][slot_of(metrics.items[at])]);
		putchar('}');
	}
	printf("},\n \"runnable_share\": %.4f,", runnable_share(profile));
}

/* The part of the heap's total whose stacks were lost. */
static struct weights unknown_heap(const struct profile *profile)
{
	struct weights sum = { 0 };

	for (size_t at = 0; at < profile->heap.cells.count; at++) {
		const struct heap_cell *cell = &profile->heap.cells.items[at];

		if (cell->is_taken && stack_cause(profile, cell->stack) != STACK_IS_KNOWN)
			weights_add(&sum, &cell->weights);
	}
	return sum;
}

static void json_heap(const struct profile *profile)
{
	const struct heap *heap = &profile->heap;
	struct weights unknown = unknown_heap(profile);

	fputs("\n \"heap\": {", stdout);
	json_number("least_interval_bytes", heap->interval.least);
	json_number("most_interval_bytes", heap->interval.most);
	if (heap->resident)
		printf("\"resident_bytes\": %" PRIu64, heap->resident);
	else
		fputs("\"resident_bytes\": null", stdout);
	for (enum tkp_metric metric = TKP_TIME_METRICS; is_heap_metric(metric); metric++) {
		const struct weight *total = &heap->total.of[group_of(metric)];

		if (!is_metric_allowed(&profile->query->filter, metric))
			continue;
		printf(",\n  \"%s\": {", tkp_metrics[metric].json_key);
		json_number("samples", total->samples);
		json_number("margin", amount_margin(total, metric));
		printf("\"unknown\": %" PRIu64 "}", weights_value(&unknown, metric));
	}
	fputs("},", stdout);
}

static void json_locks(const struct locks *locks)
{
	fputs("\n \"locks\": {", stdout);
	for (enum tkp_metric metric = TKP_METRIC_LOCK_WAIT; metric <= TKP_METRIC_LOCK_HOLD;
	     metric++) {
		const struct weight *total = &locks->total.of[group_of(metric)];

		printf("\"%s\": {", tkp_metrics[metric].json_key);
		json_number("samples", total->samples);
		json_number("margin", amount_margin(total, metric));
		printf("\"total\": %" PRIu64 "}, ", total->values[TKP_SLOT_DELAY]);
	}
	json_number("open_waits", locks->open_waits.count);
	printf("\"deadlocks\": %u},", locks->deadlocks);
}

void show_info_json(const struct profile *profile)
{
	struct metric_list metrics = all_metrics(false);
	const struct process *process = main_process(profile);

	putchar('{');
	json_number("files", profile->input.files);
	json_number("chunks", profile->input.chunks);
	json_number("bytes", profile->input.bytes);
	json_number("events", profile->events);
	json_number("warnings", profile->input.warnings);
	json_number("first_ns", profile->first_ns);
	json_number("last_ns", profile->last_ns);
	fputs("\n ", stdout);
	json_timing(process ? process : &(struct process){ 0 });
	json_number("ticks", profile->counters.ticks);
	json_number("late_ticks", profile->counters.late_ticks);
	json_number("profiler_cpu_ns", profile->counters.profiler_cpu_ns);
	json_number("cost_in_host_ns", profile->counters.cost_in_host_ns);
	json_number("held_back_ns", profile->counters.held_back.ns);
	fputs("\n \"margin_points\": {", stdout);
	for (size_t at = 0; at < metrics.count; at++)
		printf("%s\"%s\": %.3f", at ? ", " : "", tkp_metrics[metrics.items[at]].name,
		       profile_margin(profile, metrics.items[at]));
	fputs("},", stdout);
	json_unknown(profile);
	if (profile->heap.is_present)
		json_heap(profile);
	if (locks_are_present(&profile->locks))
		json_locks(&profile->locks);
	show_requests_json(profile);
	fputs("\n \"losses\": {", stdout);
	for (int cause = 0; cause < TICKPROF_LOSS_SLOTS && loss_names[cause].key; cause++)
		printf("%s\"%s\": %" PRIu64, cause ? ", " : "", loss_names[cause].key,
		       profile->counters.losses[cause]);
	fputs("},", stdout);
	json_notices(&profile->notices);
	json_processes(profile);
	json_number("dropped_samples", dropped_samples(profile));
	json_weights(profile, with_time(&profile->heap.total, &profile->total));
	putchar('\n');
}
