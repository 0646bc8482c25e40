#include "model/heap.h"

#include <tickprof/reader.h>

#include "model/heap_runs.h"

static struct heap_column *current_column(const struct heap_run *run)
{
	return &run->columns.items[run->columns.count - 1];
}

/* Copying every cell at each new high would take quadratic time. A cell that has not changed since
 * the last high still has its level of then, so it is saved only before it changes. */
static void save_peak(const struct heap_run *run, struct heap_cell *cell)
{
	if (cell->peak_serial != run->peak_serial)
		cell->weights.of[TKP_GROUP_PEAK] = cell->weights.of[TKP_GROUP_LIVE];
	cell->peak_serial = run->peak_serial;
}

static bool are_alike(const struct weight *a, const struct weight *b)
{
	return a->samples == b->samples && memcmp(a->values, b->values, sizeof a->values) == 0;
}

static void close_column(struct heap *heap, struct heap_run *run)
{
	uint32_t column = run->first_column + (uint32_t)run->columns.count - 1;

	for (size_t at = 0; at < run->changed.count; at++) {
		struct heap_cell *cell = &heap->cells.items[run->changed.items[at]];
		struct weight *of = cell->weights.of;

		save_peak(run, cell);
		if (weight_has_value(&of[TKP_GROUP_ALLOC]) ||
		    !are_alike(&of[TKP_GROUP_LIVE], &cell->last_live) ||
		    !are_alike(&of[TKP_GROUP_PEAK], &cell->last_live))
			ARRAY_PUSH(&heap->rows) =
				(struct heap_row){ run->changed.items[at], column, cell->weights };
		cell->last_live = of[TKP_GROUP_LIVE];
		of[TKP_GROUP_ALLOC] = (struct weight){ 0 };
		cell->is_changed = false;
	}
	run->changed.count = 0;
}

static void advance(struct heap *heap, struct heap_run *run, uint64_t time_ns)
{
	uint32_t column = column_at(&heap->columns, time_ns);

	while (run->first_column + run->columns.count <= column) {
		close_column(heap, run);
		ARRAY_PUSH(&run->columns) = (struct heap_column){ run->live.values[TKP_SLOT_BYTES],
								  run->last_reading.resident };
		run->peak_serial++;
	}
}

static void set_level(struct heap *heap, uint32_t number, struct weight level)
{
	struct heap_cell *cell = &heap->cells.items[number];
	struct heap_run *run = &heap->runs.items[cell->run];

	/* What rounding leaves of the other figures goes with the last byte. */
	if (level.values[TKP_SLOT_BYTES] == 0)
		level = (struct weight){ 0 };
	save_peak(run, cell);
	weight_subtract(&run->live, &cell->weights.of[TKP_GROUP_LIVE]);
	weight_add(&run->live, &level);
	cell->weights.of[TKP_GROUP_LIVE] = level;
	if (!cell->is_changed)
		ARRAY_PUSH(&run->changed) = number;
	cell->is_changed = true;
	/* Of the levels before the range, only the last one holds within it. */
	if (run->live.values[TKP_SLOT_BYTES] > current_column(run)->peak ||
	    run->now_ns < heap->range.start_ns) {
		current_column(run)->peak = run->live.values[TKP_SLOT_BYTES];
		run->peak_serial++;
	}
	if (heap->visit_level)
		heap->visit_level(heap->context, number,
				  tkp_max(run->now_ns, heap->range.start_ns));
}

static void begin_flush(struct heap *heap, struct heap_run *run, const struct heap_entry *entry)
{
	uint64_t interval = entry->weight.values[TKP_SLOT_BYTES];

	for (size_t at = 0; at < run->holding.count; at++) {
		heap->cells.items[run->holding.items[at]].is_holding = false;
		set_level(heap, run->holding.items[at], (struct weight){ 0 });
	}
	run->holding.count = 0;
	run->live = (struct weight){ 0 };
	run->least_interval = run->has_begun ? tkp_min(run->least_interval, interval) : interval;
	run->most_interval = tkp_max(run->most_interval, interval);
	run->flush_id = entry->flush_id;
	run->has_begun = true;
}

static uint32_t find_cell(struct heap *heap, uint32_t run, const struct heap_entry *entry,
			  uint32_t request_class)
{
	uint32_t *source = map_at(&heap->source_numbers, pair_key(entry->thread, entry->labels));
	uint32_t *cell;

	if (!*source)
		*source = (uint32_t)heap->source_numbers.count;
	if (request_class) {
		source = map_at(&heap->class_numbers, pair_key(*source, request_class));
		if (!*source)
			*source = UINT32_MAX - (uint32_t)heap->class_numbers.count;
	}
	cell = map_at(&heap->cell_numbers, pair_key(*source, entry->stack));
	if (!*cell) {
		ARRAY_PUSH(&heap->cells) =
			(struct heap_cell){ .run = run,
					    .thread = entry->thread,
					    .stack = entry->stack,
					    .labels = entry->labels,
					    .request = request_class ? entry->request : 0 };
		*cell = (uint32_t)heap->cells.count;
	}
	return *cell - 1;
}

static void add_allocation(struct heap *heap, struct heap_run *run, const struct heap_entry *entry)
{
	uint32_t number =
		find_cell(heap, (uint32_t)(run - heap->runs.items), entry, entry->request_class);
	struct heap_cell *cell = &heap->cells.items[number];

	weight_add(&cell->weights.of[TKP_GROUP_ALLOC], &entry->weight);
	if (!cell->is_changed)
		ARRAY_PUSH(&run->changed) = number;
	cell->is_changed = true;
}

static void take_blocks(struct heap *heap, struct heap_run *run, const struct heap_entry *entry)
{
	uint32_t number = find_cell(heap, (uint32_t)(run - heap->runs.items), entry, 0);
	struct heap_cell *cell = &heap->cells.items[number];
	struct weight level = cell->weights.of[TKP_GROUP_LIVE];

	if (entry->kind == TICKPROF_HEAP_FREE)
		weight_subtract(&level, &entry->weight);
	else
		weight_add(&level, &entry->weight);
	if (!cell->is_holding)
		ARRAY_PUSH(&run->holding) = number;
	cell->is_holding = true;
	set_level(heap, number, level);
	if (entry->kind == TICKPROF_HEAP_ALLOC && run->now_ns >= heap->range.start_ns)
		add_allocation(heap, run, entry);
}

static void take_resident(const struct heap *heap, struct heap_run *run, uint64_t bytes)
{
	run->last_reading = (struct resident_reading){ bytes, run->live };
	if (!run->first_reading.resident || run->now_ns < heap->range.start_ns)
		run->first_reading = run->last_reading;
	current_column(run)->resident = bytes;
}

/* NULL for a run that begins after the range. */
static struct heap_run *find_run(struct heap *heap, const struct heap_entry *entry)
{
	uint32_t *number = map_at(&heap->run_numbers, entry->process);
	uint64_t start_ns = tkp_max(entry->time_ns, heap->range.start_ns);

	if (!*number && entry->time_ns < heap->range.end_ns) {
		struct heap_run run = {
			.process = entry->process,
			.span = { start_ns, start_ns },
			.first_column = column_at(&heap->columns, start_ns),
			.started_ns = tkp_max(entry->time_ns, entry->run_start_ns),
			.host_and_pid = entry->host_and_pid,
			.service = entry->service,
		};

		ARRAY_PUSH(&run.columns) = (struct heap_column){ 0 };
		ARRAY_PUSH(&heap->runs) = run;
		*number = (uint32_t)heap->runs.count;
	}
	return *number ? &heap->runs.items[*number - 1] : NULL;
}

void heap_add(struct heap *heap, const struct heap_entry *entry)
{
	struct heap_run *run =
		entry->flush_ns >= heap->range.start_ns ? find_run(heap, entry) : NULL;

	if (!run)
		return;
	run->last_flush_ns = entry->flush_ns;
	run->now_ns = tkp_max(run->now_ns, entry->time_ns);
	run->span.end_ns = tkp_max(run->span.end_ns, tkp_min(entry->flush_ns, heap->range.end_ns));
	if (run->now_ns >= heap->range.end_ns)
		return;
	/* If a flush has lost its BEGIN, its live blocks are still counted from the flush before.
	 */
	if (entry->kind == TICKPROF_HEAP_LIVE && run->has_begun && entry->flush_id != run->flush_id)
		return;
	advance(heap, run, run->now_ns);
	if (entry->kind == TICKPROF_HEAP_BEGIN)
		begin_flush(heap, run, entry);
	else if (entry->kind == TICKPROF_HEAP_RESIDENT)
		take_resident(heap, run, entry->weight.values[TKP_SLOT_BYTES]);
	else
		take_blocks(heap, run, entry);
}

/* Where a process of the system had its first highest total. */
struct peak_place {
	uint64_t bytes;
	uint32_t run;
	uint32_t column;
};

/* By first run. The caller frees them. */
static struct peak_place *find_peaks(const struct heap *heap)
{
	struct peak_place *peaks = allocate(heap->runs.count, sizeof *peaks);

	for (uint32_t number = 0; number < heap->runs.count; number++) {
		const struct heap_run *run = &heap->runs.items[number];

		for (uint32_t at = 0; at < run->columns.count; at++) {
			if (run->columns.items[at].peak > peaks[run->first_run].bytes)
				peaks[run->first_run] =
					(struct peak_place){ run->columns.items[at].peak, number,
							     run->first_column + at };
		}
	}
	return peaks;
}

/* tools/page/heap.js does the same for any range of columns. */
static void combine_rows(struct heap *heap)
{
	struct peak_place *peaks = find_peaks(heap);

	for (size_t at = 0; at < heap->cells.count; at++)
		heap->cells.items[at].weights = (struct weights){ 0 };
	for (size_t at = 0; at < heap->rows.count; at++) {
		const struct heap_row *row = &heap->rows.items[at];
		struct heap_cell *cell = &heap->cells.items[row->cell];
		const struct heap_run *run = &heap->runs.items[cell->run];
		const struct peak_place *peak = &peaks[run->first_run];
		struct weight *of = cell->weights.of;

		weight_add(&of[TKP_GROUP_ALLOC], &row->weights.of[TKP_GROUP_ALLOC]);
		if (!run->next_run)
			of[TKP_GROUP_LIVE] = row->weights.of[TKP_GROUP_LIVE];
		if (peak->bytes && peak->run == cell->run && row->column <= peak->column)
			of[TKP_GROUP_PEAK] =
				row->weights.of[row->column == peak->column ? TKP_GROUP_PEAK
									    : TKP_GROUP_LIVE];
	}
	free(peaks);
}

void heap_finish(struct heap *heap)
{
	for (size_t at = 0; at < heap->runs.count; at++) {
		struct heap_run *run = &heap->runs.items[at];

		advance(heap, run, run->span.end_ns);
		close_column(heap, run);
	}
	link_heap_runs(heap->runs.items, heap->runs.count);
	combine_rows(heap);
}

static void sum_up_run(struct heap *heap, const struct heap_run *run)
{
	heap->span.start_ns = heap->is_present ? tkp_min(heap->span.start_ns, run->span.start_ns)
					       : run->span.start_ns;
	heap->span.end_ns = tkp_max(heap->span.end_ns, run->span.end_ns);
	if (run->has_begun && (!heap->interval.least || run->least_interval < heap->interval.least))
		heap->interval.least = run->least_interval;
	heap->interval.most = tkp_max(heap->interval.most, run->most_interval);
	if (!run->next_run && run->last_reading.resident) {
		heap->resident += run->last_reading.resident;
		heap->resident_processes++;
	}
	heap->is_present = true;
}

void heap_sum_up(struct heap *heap)
{
	for (size_t at = 0; at < heap->runs.count; at++) {
		if (heap->runs.items[at].is_taken)
			sum_up_run(heap, &heap->runs.items[at]);
	}
	for (size_t at = 0; at < heap->cells.count; at++) {
		const struct heap_cell *cell = &heap->cells.items[at];
		uint32_t process = heap->runs.items[cell->run].process;

		if (!cell->is_taken)
			continue;
		weights_add(&heap->total, &cell->weights);
		weights_add(&ARRAY_AT(&heap->by_thread, cell->thread), &cell->weights);
		weights_add(&ARRAY_AT(&heap->by_process, process), &cell->weights);
	}
}

void heap_free(struct heap *heap)
{
	for (size_t at = 0; at < heap->runs.count; at++) {
		free(heap->runs.items[at].columns.items);
		free(heap->runs.items[at].holding.items);
		free(heap->runs.items[at].changed.items);
	}
	free(heap->runs.items);
	free(heap->cells.items);
	free(heap->rows.items);
	map_free(&heap->run_numbers);
	map_free(&heap->source_numbers);
	map_free(&heap->class_numbers);
	map_free(&heap->cell_numbers);
	free(heap->by_thread.items);
	free(heap->by_process.items);
	*heap = (struct heap){ 0 };
}

static const struct weights no_weights;

const struct weights *heap_of_thread(const struct heap *heap, uint32_t thread)
{
	return thread < heap->by_thread.count ? &heap->by_thread.items[thread] : &no_weights;
}

const struct weights *heap_of_process(const struct heap *heap, uint32_t process)
{
	return process < heap->by_process.count ? &heap->by_process.items[process] : &no_weights;
}
