#include "view/page.h"

#include <inttypes.h>

#include "common/output.h"
#include "model/filter.h"
#include "model/json.h"
#include "model/request_filter.h"
#include "view/heap.h"
#include "view/locks.h"
#include "view/page_heap.h"
#include "view/summary.h"
#include "view/unknown.h"

#define COLUMNS 120

#define INCLUDE(file) ".incbin \"" PAGE_SOURCE "/" file "\"\n"
#define EMBED(name, files)                                                                         \
	extern const char(name)[];                                                                 \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

EMBED(page_html, INCLUDE("page.html"));
EMBED(page_css, INCLUDE("page.css"));
EMBED(page_script, INCLUDE("support.js") INCLUDE("heap.js") INCLUDE("model.js") INCLUDE("graph.js")
			   INCLUDE("timeline.js") INCLUDE("table.js") INCLUDE("main.js"));

struct gathering {
	struct page *page;
	const struct profile *profile;
	ARRAY(uint32_t) page_stacks; /* by the profile's stack */
	struct map sources[REQUEST_TIERS + 1];
};

static void add_cell(struct tree *cells, uint32_t source, uint32_t column, uint32_t stack,
		     const struct weight *weight)
{
	uint32_t cell = tree_child(cells, tree_child(cells, 0, source), column);

	cell = tree_child(cells, cell, stack);
	weight_add(&cells->nodes.items[cell].self, weight);
}

static uint32_t page_stack_of(struct gathering *gathering, uint32_t stack)
{
	const struct profile *profile = gathering->profile;

	if (stack && !ARRAY_AT(&gathering->page_stacks, stack)) {
		uint32_t parent =
			page_stack_of(gathering, profile->stacks.nodes.items[stack].parent);

		gathering->page_stacks.items[stack] = tree_child(&gathering->page->stacks, parent,
								 stack_frame(profile, stack)->name);
	}
	return stack ? gathering->page_stacks.items[stack] : 0;
}

/* The timeline starts where the first sample does. A column is wide enough for several ticks. */
static void lay_out_columns(struct page *page, const struct profile *profile, uint64_t start_ns,
			    uint64_t wall_period_ns)
{
	uint64_t length_ns = tkp_sat_sub(profile->range.end_ns, start_ns) + 1;
	uint64_t width_ns = tkp_max(length_ns / COLUMNS + 1, 4 * wall_period_ns);

	page->columns =
		(struct columns){ start_ns, width_ns,
				  (uint32_t)tkp_max((length_ns + width_ns / 2) / width_ns, 1) };
}

static struct columns lay_out_heap(void *context, uint32_t process, uint64_t start_ns)
{
	struct gathering *gathering = context;
	const struct profile *profile = gathering->profile;

	if (!gathering->page->columns.count)
		lay_out_columns(gathering->page, profile, start_ns,
				profile->processes.items[process].wall_period_ns);
	return gathering->page->columns;
}

static uint32_t source_of(struct gathering *gathering, const struct sample *sample)
{
	const struct known_request *request = sample_request(gathering->profile, sample);
	uint32_t tier = request ? request->tier : 0;
	uint32_t *source =
		map_at(&gathering->sources[tier], pair_key(sample->thread, sample->labels));

	if (!*source) {
		ARRAY_PUSH(&gathering->page->sources) =
			(struct page_source){ sample->thread, sample->labels, tier };
		*source = (uint32_t)gathering->page->sources.count;
	}
	return *source - 1;
}

static void gather_sample(void *context, const struct sample *sample)
{
	struct gathering *gathering = context;
	struct page *page = gathering->page;
	uint32_t source = source_of(gathering, sample);
	uint64_t start_ns = tkp_sat_sub(sample->time_ns, sample->weight.values[TKP_METRIC_WALL]);
	uint32_t stack = page_stack_of(gathering, sample->stack);
	struct weight rest = sample->weight;
	uint32_t column;

	if (!page->columns.count)
		lay_out_columns(page, gathering->profile, start_ns,
				sample_process(gathering->profile, sample)->wall_period_ns);
	for (column = column_at(&page->columns, start_ns);
	     column < column_at(&page->columns, sample->time_ns); column++) {
		uint64_t wall_ns = column_start(&page->columns, column + 1) - start_ns;
		struct weight part = weight_part(&rest, wall_ns);

		add_cell(&page->cells, source, column, stack, &part);
		for (int metric = 0; metric < TKP_TIME_METRICS; metric++)
			rest.values[metric] -= part.values[metric];
		start_ns += wall_ns;
	}
	add_cell(&page->cells, source, column, stack, &rest);
}

static void gather_lock_sample(void *context, const struct sample *sample,
			       const struct lock_entry *entry)
{
	struct gathering *gathering = context;
	const struct profile *profile = gathering->profile;
	struct page *page = gathering->page;
	struct weight both = { 0 };

	if (!page->columns.count)
		lay_out_columns(page, profile, sample->time_ns,
				sample_process(profile, sample)->wall_period_ns);
	both.values[entry->metric - TKP_METRIC_LOCK_WAIT] = sample->weight.values[TKP_SLOT_DELAY];
	add_cell(&page->lock_cells, source_of(gathering, sample),
		 column_at(&page->columns, sample->time_ns),
		 page_stack_of(gathering, sample->stack), &both);
}

static void place_heap_cells(struct gathering *gathering, const struct heap *heap)
{
	for (size_t at = 0; at < heap->cells.count; at++) {
		const struct heap_cell *cell = &heap->cells.items[at];
		struct sample sample = heap_sample(heap, cell, TKP_GROUP_ALLOC);

		if (cell->is_taken)
			ARRAY_AT(&gathering->page->heap_places, at) =
				(struct page_place){ source_of(gathering, &sample),
						     page_stack_of(gathering, cell->stack) };
	}
}

bool page_load(struct page *page, struct profile *profile, struct error *error)
{
	struct gathering gathering = { .page = page, .profile = profile };
	bool ok;

	profile->needs_heap = is_heap_metric(page->metric);
	profile->request_use = REQUESTS_RANKED;
	profile->lay_out_heap = lay_out_heap;
	profile->visit_lock = gather_lock_sample;
	ok = profile_load(profile, gather_sample, &gathering, error);
	if (ok && is_lock_metric(page->metric) && !locks_are_present(&profile->locks))
		ok = explain_no_locks(error);
	place_heap_cells(&gathering, &profile->heap);
	find_idle_threads(profile);
	free(gathering.page_stacks.items);
	for (size_t tier = 0; tier < TKP_COUNT(gathering.sources); tier++)
		map_free(&gathering.sources[tier]);
	return ok;
}

void page_add_side(struct page *page, uint32_t column, const struct tree *named)
{
	uint32_t *page_stacks = allocate(named->nodes.count, sizeof *page_stacks);

	page->is_diff = true;
	page->columns.count = 2;
	for (uint32_t at = 1; at < named->nodes.count; at++) {
		const struct node *node = &named->nodes.items[at];

		page_stacks[at] = tree_child(&page->stacks, page_stacks[node->parent], node->key);
		add_cell(&page->cells, 0, column, page_stacks[at], &node->self);
	}
	free(page_stacks);
}

static void print_stacks(FILE *out, const struct tree *stacks)
{
	struct interner names = { 0 };

	fputs(",\n\"stacks\":[0,0", out);
	intern(&names, &(string_id){ string_from("all") }, sizeof(string_id));
	for (size_t at = 1; at < stacks->nodes.count; at++)
		fprintf(out, ",%u,%u", stacks->nodes.items[at].parent,
			intern(&names, &stacks->nodes.items[at].key, sizeof(string_id)));
	fputs("],\n\"names\":[", out);
	for (uint32_t at = 0; at < names.values.count; at++) {
		fputs(at ? "," : "", out);
		print_json_string(out, string_text(*(const string_id *)interned(&names, at)));
	}
	fputc(']', out);
	interner_free(&names);
}

static void print_sources(FILE *out, const struct page *page, const struct profile *profile)
{
	fputs(",\n\"sources\":[", out);
	for (size_t at = 0; at < page->sources.count; at++) {
		const struct thread *thread =
			&profile->threads.items[page->sources.items[at].thread];
		const struct process *process = &profile->processes.items[thread->process];

		fprintf(out, "%s{\"idle\":%s,\"pid\":%u,\"tid\":%u,\"thread\":", at ? "," : "",
			thread->in_idle_pool ? "true" : "false", process->pid, thread->tid);
		print_json_string(out, string_text(thread->name));
		fputs(",\"service\":", out);
		print_json_string(out, string_text(process->service));
		fputs(",\"labels\":[", out);
		print_json_labels(out, profile, process->labels);
		fputc(',', out);
		print_json_labels(out, profile, page->sources.items[at].labels);
		fprintf(out, "],\"tier\":%u}", page->sources.items[at].tier);
	}
	fputc(']', out);
}

static void print_tiers(FILE *out, const struct page *page, const struct profile *profile)
{
	fputs(",\n\"tiers\":[", out);
	for (int tier = 0; !page->is_diff && profile->requests.table.count && tier < REQUEST_TIERS;
	     tier++)
		fprintf(out, "%s\"%s\"", tier ? "," : "", request_tiers[tier].name);
	fputc(']', out);
}

/* Frees the line. */
static void print_notice(FILE *out, char *line, size_t *shown)
{
	fputs((*shown)++ ? "," : "", out);
	print_json_string(out, line);
	free(line);
}

static void print_notices(FILE *out, const struct profile *profile)
{
	size_t shown = 0;
	char *line;

	fputs(",\n\"notices\":[", out);
	for (enum unknown_cause cause = 0; cause < UNKNOWN_CAUSES; cause++) {
		line = explain_unknown(profile, cause);
		if (line)
			print_notice(out, line, &shown);
	}
	line = explain_open_waits(profile);
	if (line)
		print_notice(out, line, &shown);
	line = explain_resident(profile);
	if (line)
		print_notice(out, line, &shown);
	line = explain_unknown_latencies(&profile->requests);
	if (line)
		print_notice(out, line, &shown);
	line = explain_runnable(profile);
	if (line)
		print_notice(out, line, &shown);
	for (uint32_t at = 0; (line = notices_line(&profile->notices, at, NOTICES_SHOWN)); at++)
		print_notice(out, line, &shown);
	fputc(']', out);
}

static void print_metrics(FILE *out, const struct metric_list *metrics)
{
	fputs(",\n\"metrics\":[", out);
	for (size_t at = 0; at < metrics->count; at++) {
		const struct tkp_metric_info *metric = &tkp_metrics[metrics->items[at]];

		fprintf(out, "%s{\"name\":\"%s\",\"title\":\"%s\",\"noun\":\"%s\",\"unit\":\"%s\"}",
			at ? "," : "", metric->name, metric->title, metric->noun,
			tkp_units[metric->unit].pprof_name);
	}
	fputc(']', out);
}

static void print_cells(FILE *out, const char *key, const struct tree *tree,
			const struct metric_list *metrics)
{
	const struct node *cells = tree->nodes.items;
	const char *separator = "";

	fprintf(out, ",\n\"%s\":[", key);
	for (size_t number = 0; number < tree->nodes.count; number++) {
		const struct node *cell = &cells[number];
		const struct node *column = &cells[cell->parent];

		if (!weight_has_value(&cell->self))
			continue;
		fprintf(out, "%s%u,%u,%u", separator, cells[column->parent].key, column->key,
			cell->key);
		for (size_t at = 0; at < metrics->count; at++)
			fprintf(out, ",%" PRIu64, scaled_value(&cell->self, metrics->items[at]));
		separator = ",";
	}
	fputc(']', out);
}

/* Copies the template up to `mark`, and returns what follows it. */
static const char *copy_until(FILE *out, const char *rest, const char *mark)
{
	const char *found = strstr(rest, mark);

	fwrite(rest, 1, (size_t)(found - rest), out);
	return found + strlen(mark);
}

void page_write(struct page *page, const struct profile *profile, const char *title,
		const char *path)
{
	FILE *out = output_open(path);
	const char *rest = copy_until(out, page_html, "/* STYLE */");
	struct metric_list in_cells = metrics_beside(profile->metric);
	bool has_heap = profile->heap.is_present && !page->is_diff;
	struct metric_list metrics = page->is_diff ? in_cells : metrics_in(profile);
	char *summary = summary_text(profile);

	fputs(page_css, out);
	rest = copy_until(out, rest, "\"DATA\"");
	fprintf(out,
		"{\"diff\":%s,\"columns\":%u,\"startMs\":%" PRIu64 ",\"columnMs\":%.6f,\"title\":",
		page->is_diff ? "true" : "false", page->columns.count,
		page->columns.start_ns / TKP_MS, (double)page->columns.width_ns / TKP_MS);
	print_json_string(out, title);
	fputs(",\"summary\":", out);
	print_json_string(out, summary);
	print_notices(out, profile);
	print_stacks(out, &page->stacks);
	print_sources(out, page, profile);
	print_tiers(out, page, profile);
	print_metrics(out, &metrics);
	fprintf(out, ",\"firstMetric\":\"%s\",\"cellValues\":%zu", tkp_metrics[page->metric].name,
		in_cells.count);
	print_cells(out, "cells", &page->cells, &in_cells);
	/* Two times, like CPU and wall time. */
	if (page->lock_cells.nodes.count)
		print_cells(out, "lockCells", &page->lock_cells, &in_cells);
	if (has_heap)
		print_page_heap(out, page, &profile->heap);
	fputc('}', out);
	rest = copy_until(out, rest, "/* SCRIPT */");
	fputs(page_script, out);
	fputs(rest, out);
	output_close(out);
	free(summary);
	free(page->sources.items);
	free(page->heap_places.items);
	tree_free(&page->stacks);
	tree_free(&page->cells);
	tree_free(&page->lock_cells);
}
