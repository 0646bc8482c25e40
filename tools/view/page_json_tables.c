#include "view/page_json.h"

#include <inttypes.h>

#include "common/text.h"
#include "model/filter.h"
#include "model/runs.h"
#include "view/page_heap.h"

/* Only what some source has is printed. */
struct numbering {
	const struct page *page;
	struct interner values;
	struct interner facets;
	struct map pid_counts;
};

/* The shortest word for --process that takes this one alone. */
static void print_process_word(FILE *out, const struct numbering *numbering, uint32_t number)
{
	const struct process *process = &numbering->page->profile->processes.items[number];

	if (map_get(&numbering->pid_counts, process->pid) == 1 &&
	    !filters_processes(&numbering->page->query->filter))
		fprintf(out, ",\"process\":\"%u\"", process->pid);
	else
		fprintf(out, ",\"process\":\"%s\"", run_handle(process->run).text);
}

static void print_value(FILE *out, struct numbering *numbering, const struct facet_value *value)
{
	const struct profile *profile = numbering->page->profile;
	uint32_t kind = facet_at(&numbering->page->facets, value->facet)->kind;

	fprintf(out, "{\"facet\":%u,\"text\":",
		intern(&numbering->facets, &value->facet, sizeof value->facet));
	if (value->id == OTHER_VALUES) {
		fputs("\"[other]\",\"isOther\":true", out);
	} else if (kind == FACET_PROCESS) {
		print_json_string(out, string_text(process_title(profile, value->id)));
		print_process_word(out, numbering, value->id);
	} else if (kind == FACET_THREAD) {
		const struct thread *thread = &profile->threads.items[value->id];

		print_json_string(out, string_text(thread_title(profile, value->id)));
		fprintf(out, ",\"first\":%u,\"thread\":", thread->first);
		print_json_string(out, string_text(plain_thread_title(string_text(thread->name),
								      thread->tid)));
		if (profile->processes.count > 1)
			print_process_word(out, numbering, thread->process);
	} else {
		print_json_string(out, string_text(value->id));
	}
	fputc('}', out);
}

static void print_values(FILE *out, struct numbering *numbering)
{
	static const char *const kinds[] = { "host",   "service", "process", "name",
					     "thread", "request", "label" };
	const struct page *page = numbering->page;

	for (size_t at = 0; at < page->profile->processes.count; at++)
		++*map_at(&numbering->pid_counts, page->profile->processes.items[at].pid);
	print_field_name(out, "values");
	fputc('[', out);
	for (uint32_t at = 0; at < numbering->values.values.count; at++) {
		fputs(at ? "," : "", out);
		print_value(out, numbering,
			    &page->facets.values
				     .items[*(const uint32_t *)interned(&numbering->values, at)]);
	}
	fputc(']', out);
	print_field_name(out, "facets");
	fputc('[', out);
	for (uint32_t at = 0; at < numbering->facets.values.count; at++) {
		const struct facet *facet = facet_at(
			&page->facets, *(const uint32_t *)interned(&numbering->facets, at));

		fprintf(out, "%s{\"kind\":\"%s\",\"key\":", at ? "," : "", kinds[facet->kind]);
		print_json_string(out, string_text(facet->key));
		fputc('}', out);
	}
	fputc(']', out);
}

static void print_sources(FILE *out, struct numbering *numbering, const struct page_table *table)
{
	fputs("\"sources\":[", out);
	for (uint32_t source = 0; source < table->sources.values.count; source++) {
		const struct source_head *head = interned(&table->sources, source);
		const uint32_t *values;
		size_t count = source_values(&table->sources, source, &values);

		fprintf(out, "%s[%u,%u,%u,%u,%u,%u", source ? "," : "", head->is_labelled,
			head->in_idle_pool, head->latency_band, head->run, head->ended,
			head->replaced);
		for (size_t at = 0; at < count; at++)
			fprintf(out, ",%u",
				intern(&numbering->values, &values[at], sizeof *values));
		fputc(']', out);
	}
	fputc(']', out);
}

/* For each facet's "other", how many values it holds; and those of facets that are gone altogether.
 */
static void print_folded(FILE *out, struct numbering *numbering, const struct page_table *table)
{
	const struct facets *facets = &numbering->page->facets;
	ARRAY(size_t) counts = { 0 };
	const char *separator = "";
	size_t stacks = 0;
	size_t unlisted = 0;

	for (uint32_t at = 0; at < table->has_value.count; at++) {
		if (table->has_value.items[at] && !is_kept(&table->value_ranks, at))
			ARRAY_AT(&counts, facets->values.items[at].other)++;
	}
	print_field_name(out, "foldedValues");
	fputc('[', out);
	for (uint32_t other = 0; other < counts.count; other++) {
		if (!counts.items[other] || !is_kept(&table->value_ranks, other)) {
			unlisted += counts.items[other];
			continue;
		}
		fprintf(out, "%s[%u,%zu]", separator,
			intern(&numbering->values, &other, sizeof other), counts.items[other]);
		separator = ",";
	}
	for (uint32_t at = 1; at < table->stack_importance.count; at++) {
		const double *own = table->stack_importance.items[at].of;

		stacks += (own[0] > 0 || own[1] > 0) && !is_kept(&table->stack_ranks, at);
	}
	fprintf(out, "],\"unlistedValues\":%zu,\"foldedStacks\":%zu", unlisted, stacks);
	free(counts.items);
}

static int in_printed_order(const void *left, const void *right)
{
	const struct page_cell *a = left;
	const struct page_cell *b = right;
	int order = compare_descending(pair_key(b->kind, b->source), pair_key(a->kind, a->source));

	return order ? order
		     : compare_descending(pair_key(b->stack, b->column),
					  pair_key(a->stack, a->column));
}

/* What rounding takes from one cell goes to the next, so that sums stay exact. */
static void print_cell_values(FILE *out, const struct page_cell *first, const struct page_cell *end,
			      int which, uint64_t divisor)
{
	uint64_t carried = divisor / 2;

	fprintf(out, ",\"%c\":[", 'a' + which);
	for (const struct page_cell *cell = first; cell < end; cell++) {
		uint64_t value = (uint64_t)cell->values[which] + carried;

		fprintf(out, "%s%" PRId64, cell > first ? "," : "", (int64_t)(value / divisor));
		carried = value % divisor;
	}
	fputc(']', out);
}

/* Arrays of like numbers, and of steps where those are sorted, compress best. */
static void print_kind(FILE *out, const struct page *page, const struct page_cell *first,
		       const struct page_cell *end)
{
	static const char *const names[CELL_KINDS] = { "time",	"openWait", "locks",
						       "alloc", "live",	    "overLive",
						       "peak",	"resident", "diff" };
	bool is_time = first->kind == CELL_TIME || first->kind == CELL_LOCKS;

	fprintf(out, "\"%s\":{\"source\":[", names[first->kind]);
	for (const struct page_cell *cell = first; cell < end; cell++)
		fprintf(out, "%s%u", cell > first ? "," : "",
			cell->source - (cell > first ? cell[-1].source : 0));
	fputs("],\"stack\":[", out);
	for (const struct page_cell *cell = first; cell < end; cell++)
		fprintf(out, "%s%d", cell > first ? "," : "",
			(int)(cell->stack - (cell > first ? cell[-1].stack : 0)));
	fputs("],\"column\":[", out);
	for (const struct page_cell *cell = first; cell < end; cell++)
		fprintf(out, "%s%d", cell > first ? "," : "",
			cell->column - (cell > first ? cell[-1].column : 0));
	fputc(']', out);
	print_cell_values(out, first, end, 0,
			  is_time ? TKP_US
			  : first->kind == CELL_DIFF
				  ? tkp_units[tkp_metrics[page->metric].unit].divisor
				  : 1);
	print_cell_values(out, first, end, 1, is_time ? TKP_US : 1);
	fputc('}', out);
}

static void print_cells(FILE *out, const struct page *page, const struct page_table *table,
			const struct page_stacks *stacks)
{
	size_t count = table->cells.count;
	struct page_cell *cells = allocate(count, sizeof *cells);

	for (size_t at = 0; at < count; at++) {
		cells[at] = table->cells.items[at];
		cells[at].stack = map_get(&stacks->numbers, cells[at].stack) - 1;
	}
	qsort(cells, count, sizeof *cells, in_printed_order);
	print_field_name(out, "cells");
	fputc('{', out);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && cells[end].kind == cells[first].kind)
			end++;
		fputs(first ? "," : "", out);
		print_kind(out, page, cells + first, cells + end);
	}
	fputc('}', out);
	free(cells);
}

size_t print_page_tables(FILE *out, const struct page *page, const struct page_stacks *stacks)
{
	struct numbering numbering = { .page = page };
	long start;
	long end;

	print_field_name(out, "tables");
	for (int group = 0; group < PAGE_GROUPS; group++) {
		fputs(group ? ",{" : "[{", out);
		print_sources(out, &numbering, &page->tables[group]);
		print_folded(out, &numbering, &page->tables[group]);
		print_cells(out, page, &page->tables[group], stacks);
		fputc('}', out);
	}
	fputc(']', out);
	start = ftell(out);
	print_values(out, &numbering);
	end = ftell(out);
	if (!page->diff && !page->tables[PAGE_HEAP].has_dropped_runs) {
		print_field_name(out, "runs");
		print_heap_runs(out, &page->profile->heap);
	}
	interner_free(&numbering.values);
	interner_free(&numbering.facets);
	map_free(&numbering.pid_counts);
	return (size_t)(end - start);
}
