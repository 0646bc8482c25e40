#include "view/page_heap.h"

#include <inttypes.h>

/* Up to so many runs are always kept apart, and never any with more columns than that in all. */
#define FEW_RUNS 8
#define RUN_COLUMNS_MAX 100000

static struct origin origin_of_blocks(const struct profile *profile, const struct heap_cell *cell)
{
	struct sample sample = heap_sample(&profile->heap, cell, TKP_GROUP_ALLOC);

	return origin_of(profile, &sample);
}

/* A level counts for as long as its run does. */
static struct origin within_run(struct origin origin, const struct heap *heap, uint32_t number)
{
	const struct heap_run *run = &heap->runs.items[number];

	origin.run = number + 1;
	origin.ended = run->first_column + (uint32_t)run->columns.count;
	origin.replaced = run->next_run ? heap->runs.items[run->next_run - 1].first_column
					: heap->columns.count;
	return origin;
}

static void survey(struct page_table *table, const struct profile *profile)
{
	const struct heap *heap = &profile->heap;

	for (size_t at = 0; at < heap->rows.count; at++) {
		const struct heap_row *row = &heap->rows.items[at];
		const struct heap_cell *cell = &heap->cells.items[row->cell];
		struct origin origin = origin_of_blocks(profile, cell);
		double held = (double)tkp_max(weights_value(&row->weights, TKP_METRIC_LIVE),
					      weights_value(&row->weights, TKP_METRIC_PEAK));

		if (cell->is_taken)
			page_table_survey(
				table, &origin, cell->stack,
				(struct importance){
					{ (double)weights_value(&row->weights, TKP_METRIC_ALLOC),
					  held } });
	}
}

static void add_cell(struct page_table *table, const struct origin *origin, struct page_cell place,
		     enum cell_kind kind, uint64_t bytes, uint64_t blocks)
{
	place.kind = (uint16_t)kind;
	place.values[0] = (int64_t)bytes;
	place.values[1] = (int64_t)blocks;
	page_table_add(table, origin, place);
}

/* `before` is the cell's level in its previous row. */
static void add_row(struct page_table *table, const struct profile *profile,
		    const struct heap_row *row, const struct weight *before)
{
	const struct heap_cell *cell = &profile->heap.cells.items[row->cell];
	const uint64_t *allocated = row->weights.of[TKP_GROUP_ALLOC].values;
	const uint64_t *live = row->weights.of[TKP_GROUP_LIVE].values;
	struct page_cell place = { .stack = cell->stack, .column = (uint16_t)row->column };
	struct origin origin = origin_of_blocks(profile, cell);

	add_cell(table, &origin, place, CELL_ALLOC, allocated[TKP_SLOT_BYTES],
		 allocated[TKP_SLOT_BLOCKS]);
	origin = within_run(origin, &profile->heap, cell->run);
	add_cell(table, &origin, place, CELL_LIVE,
		 live[TKP_SLOT_BYTES] - before->values[TKP_SLOT_BYTES],
		 live[TKP_SLOT_BLOCKS] - before->values[TKP_SLOT_BLOCKS]);
	add_cell(table, &origin, place, CELL_OVER_LIVE,
		 weights_value(&row->weights, TKP_METRIC_PEAK) - live[TKP_SLOT_BYTES], 0);
}

static void add_resident(struct page_table *table, const struct heap *heap, uint32_t number)
{
	const struct heap_run *run = &heap->runs.items[number];
	struct origin origin = { .process = run->process + 1 };
	uint32_t replaced = within_run(origin, heap, number).replaced;

	for (uint32_t at = 0; at < run->columns.count && run->first_column + at < replaced; at++)
		add_cell(table, &origin,
			 (struct page_cell){ .column = (uint16_t)(run->first_column + at) },
			 CELL_RESIDENT, run->columns.items[at].resident, 0);
}

void fill_heap_table(struct page_table *table, const struct profile *profile)
{
	const struct heap *heap = &profile->heap;
	struct weight *levels = allocate(heap->cells.count, sizeof *levels);
	size_t run_columns = 0;

	for (size_t at = 0; at < heap->runs.count; at++)
		run_columns += heap->runs.items[at].columns.count;
	table->can_drop_runs = heap->runs.count > FEW_RUNS;
	table->has_dropped_runs = run_columns > RUN_COLUMNS_MAX;
	survey(table, profile);
	page_table_rank(table);
	for (size_t at = 0; at < heap->rows.count; at++) {
		const struct heap_row *row = &heap->rows.items[at];

		if (heap->cells.items[row->cell].is_taken)
			add_row(table, profile, row, &levels[row->cell]);
		levels[row->cell] = row->weights.of[TKP_GROUP_LIVE];
	}
	for (size_t at = 0; at < heap->cells.count; at++) {
		const struct heap_cell *cell = &heap->cells.items[at];
		struct origin origin = origin_of_blocks(profile, cell);

		if (cell->is_taken)
			add_cell(table, &origin, (struct page_cell){ .stack = cell->stack },
				 CELL_PEAK, weights_value(&cell->weights, TKP_METRIC_PEAK), 0);
	}
	for (uint32_t at = 0; at < heap->runs.count; at++) {
		if (heap->runs.items[at].is_taken)
			add_resident(table, heap, at);
	}
	free(levels);
}

void print_heap_runs(FILE *out, const struct heap *heap)
{
	fputc('[', out);
	for (size_t number = 0; number < heap->runs.count; number++) {
		const struct heap_run *run = &heap->runs.items[number];

		fprintf(out, "%s{\"firstRun\":%u,\"first\":%u,\"peaks\":[", number ? "," : "",
			run->first_run, run->first_column);
		for (size_t at = 0; at < run->columns.count; at++)
			fprintf(out, "%s%" PRIu64, at ? "," : "", run->columns.items[at].peak);
		fputs("]}", out);
	}
	fputc(']', out);
}
