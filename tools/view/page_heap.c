#include "view/page_heap.h"

#include <inttypes.h>

static void print_run(FILE *out, const struct heap *heap, const struct heap_run *run)
{
	fprintf(out, "{\"firstRun\":%u,\"first\":%u,\"replaced\":%u,\"peaks\":[", run->first_run,
		run->first_column,
		run->next_run ? heap->runs.items[run->next_run - 1].first_column
			      : heap->columns.count);
	for (size_t at = 0; at < run->columns.count; at++)
		fprintf(out, "%s%" PRIu64, at ? "," : "", run->columns.items[at].peak);
	fputs("],\"resident\":[", out);
	for (size_t at = 0; at < run->columns.count; at++)
		fprintf(out, "%s%" PRIu64, at ? "," : "", run->columns.items[at].resident);
	fputs("]}", out);
}

void print_page_heap(FILE *out, const struct page *page, const struct heap *heap)
{
	uint32_t *numbers = allocate(heap->cells.count, sizeof *numbers);
	uint32_t shown = 0;

	fputs(",\n\"heap\":{\"runs\":[", out);
	for (size_t at = 0; at < heap->runs.count; at++) {
		fputs(at ? "," : "", out);
		print_run(out, heap, &heap->runs.items[at]);
	}
	fputs("],\n\"cells\":[", out);
	for (size_t at = 0; at < heap->cells.count; at++) {
		if (!heap->cells.items[at].is_taken)
			continue;
		fprintf(out, "%s%u,%u,%u", shown ? "," : "", page->heap_places.items[at].source,
			page->heap_places.items[at].stack, heap->cells.items[at].run);
		numbers[at] = shown++;
	}
	fputs("],\n\"rows\":[", out);
	shown = 0;
	for (size_t at = 0; at < heap->rows.count; at++) {
		const struct heap_row *row = &heap->rows.items[at];

		if (!heap->cells.items[row->cell].is_taken)
			continue;
		fprintf(out, "%s%u,%u", shown++ ? "," : "", numbers[row->cell], row->column);
		for (enum tkp_metric metric = TKP_METRIC_ALLOC; metric <= TKP_METRIC_PEAK; metric++)
			fprintf(out, ",%" PRIu64, weights_value(&row->weights, metric));
	}
	fputs("]}", out);
	free(numbers);
}
