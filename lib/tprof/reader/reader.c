/* The cursor: merges streams by time. A stream is opened when the cursor reaches its first record
 * and closed after its last, so only those that overlap are in memory together. */
#include <errno.h>
#include <stdlib.h>

#include "tprof/reader/cursor.h"

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_stream_and_sequence(const void *left, const void *right)
{
	const struct tkp_extent *a = left;
	const struct tkp_extent *b = right;

	if (a->tables_id != b->tables_id)
		return compare(a->tables_id, b->tables_id);
	if (a->first_sequence != b->first_sequence)
		return compare(a->first_sequence, b->first_sequence);
	return compare(a->input, b->input);
}

static int by_first_time(const void *left, const void *right)
{
	const struct tkp_plan *a = left;
	const struct tkp_plan *b = right;

	return a->first_ns != b->first_ns ? compare(a->first_ns, b->first_ns)
					  : compare(a->extents->tables_id, b->extents->tables_id);
}

static void check_continuity(struct tkp_catalog *catalog, const struct tkp_extent *extent,
			     uint64_t expected)
{
	const char *name = catalog->inputs[extent->input].name;

	if (extent->first_sequence < expected)
		tkp_catalog_warn(catalog, "%s: repeats chunks from offset %llu on; they count once",
				 name, (unsigned long long)extent->start);
	else if (extent->first_sequence > expected && !extent->after_damage)
		tkp_catalog_warn(
			catalog,
			"%s: %llu chunks are missing before offset %llu; names that they held show as [unknown]",
			name, (unsigned long long)(extent->first_sequence - expected),
			(unsigned long long)extent->start);
}

static int make_plans(struct tickprof_reader *reader)
{
	struct tkp_catalog *catalog = &reader->catalog;
	struct tkp_plan *plan = NULL;
	uint64_t expected = 0;

	if (catalog->extent_count == 0)
		return 0;
	reader->plans = calloc(catalog->extent_count, sizeof *reader->plans);
	reader->heap = calloc(catalog->extent_count, sizeof(struct tkp_stream *));
	if (!reader->plans || !reader->heap)
		return tkp_catalog_fail(catalog, -ENOMEM, "out of memory");
	qsort(catalog->extents, catalog->extent_count, sizeof *catalog->extents,
	      by_stream_and_sequence);
	for (size_t at = 0; at < catalog->extent_count; at++) {
		const struct tkp_extent *extent = &catalog->extents[at];

		if (!plan || plan->extents->tables_id != extent->tables_id) {
			plan = &reader->plans[reader->plan_count++];
			*plan = (struct tkp_plan){ .extents = extent,
						   .first_ns = extent->first_ns };
			if (catalog->opts.first_chunk)
				plan->first_chunk = catalog->opts.first_chunk(catalog->opts.context,
									      extent->tables_id);
			expected = 0;
		}
		check_continuity(catalog, extent, expected);
		expected = tkp_max(expected, (uint64_t)extent->last_sequence + 1);
		plan->count++;
		plan->has_wanted_chunk = expected > plan->first_chunk;
		plan->last_ns = tkp_max(plan->last_ns, extent->last_ns);
		catalog->summary.last_ns = tkp_max(catalog->summary.last_ns, extent->last_ns);
	}
	qsort(reader->plans, reader->plan_count, sizeof *reader->plans, by_first_time);
	catalog->summary.first_ns = reader->plans->first_ns;
	return 0;
}

int tickprof_reader_open(const char *const *paths, size_t count,
			 const struct tickprof_reader_opts *opts, struct tickprof_reader **out)
{
	struct tickprof_reader *reader = calloc(1, sizeof *reader);
	int error = reader ? 0 : -ENOMEM;

	if (!error) {
		pthread_mutex_init(&reader->late_names.lock, NULL);
		reader->catalog.late_names = &reader->late_names;
	}
	if (!error && opts)
		error = tkp_import_sized(&reader->catalog.opts, sizeof *opts, opts);
	if (!error && reader->catalog.opts.reserved)
		error = -E2BIG;
	for (size_t at = 0; !error && at < count; at++)
		error = tkp_catalog_add_path(&reader->catalog, paths[at]);
	if (!error)
		error = make_plans(reader);
	if (error)
		tickprof_reader_close(reader);
	*out = error ? NULL : reader;
	return error;
}

void tickprof_reader_close(struct tickprof_reader *reader)
{
	if (!reader)
		return;
	tickprof_reader_seek(reader, 0);
	tkp_catalog_free(&reader->catalog);
	free(reader->plans);
	free(reader->heap);
	free(reader);
}

const struct tickprof_reader_summary *
tickprof_reader_summary_get(const struct tickprof_reader *reader)
{
	return &reader->catalog.summary;
}

static bool comes_before(const struct tkp_stream *a, const struct tkp_stream *b)
{
	return a->record.time_ns != b->record.time_ns ? a->record.time_ns < b->record.time_ns
						      : a->tables_id < b->tables_id;
}

static void sink_from_top(struct tickprof_reader *reader, struct tkp_stream *stream)
{
	struct tkp_stream **heap = reader->heap;
	size_t hole = 0;

	for (size_t child; (child = 2 * hole + 1) < reader->heap_count; hole = child) {
		if (child + 1 < reader->heap_count && comes_before(heap[child + 1], heap[child]))
			child++;
		if (!comes_before(heap[child], stream))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = stream;
}

static int advance_top(struct tickprof_reader *reader)
{
	struct tkp_stream *stream = reader->heap[0];
	int result = tkp_stream_advance(stream);

	if (result <= 0) {
		tkp_stream_close(stream);
		stream = reader->heap[--reader->heap_count];
	}
	if (reader->heap_count > 0)
		sink_from_top(reader, stream);
	return result;
}

static int open_plan(struct tickprof_reader *reader, const struct tkp_plan *plan)
{
	struct tkp_stream *stream = tkp_stream_open(&reader->catalog, plan->extents, plan->count,
						    reader->from_ns, plan->first_chunk);
	size_t hole;
	int result;

	if (!stream)
		return tkp_catalog_fail(&reader->catalog, -ENOMEM, "out of memory");
	result = tkp_stream_advance(stream);
	if (result <= 0) {
		tkp_stream_close(stream);
		return result;
	}
	for (hole = reader->heap_count++;
	     hole > 0 && comes_before(stream, reader->heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		reader->heap[hole] = reader->heap[(hole - 1) / 2];
	reader->heap[hole] = stream;
	return result;
}

/* Brings the next record to the top of the heap. Returns 1, 0 at the end, or -errno. */
static int find_next_record(struct tickprof_reader *reader)
{
	int result = reader->top_is_taken ? advance_top(reader) : 0;

	reader->top_is_taken = false;
	while (result >= 0 && reader->next_plan < reader->plan_count) {
		const struct tkp_plan *plan = &reader->plans[reader->next_plan];

		if (reader->heap_count > 0 && plan->first_ns > reader->heap[0]->record.time_ns)
			break;
		reader->next_plan++;
		if (plan->has_wanted_chunk && plan->last_ns >= reader->from_ns)
			result = open_plan(reader, plan);
	}
	return result < 0 ? result : reader->heap_count > 0;
}

int tickprof_reader_next(struct tickprof_reader *reader, const struct tickprof_record **out)
{
	struct tkp_place *place = &reader->place;
	const struct tkp_stream *stream;
	int result = find_next_record(reader);

	if (result <= 0)
		return result;
	stream = reader->heap[0];
	if (place->time_ns != stream->record.time_ns || place->tables_id != stream->tables_id)
		*place = (struct tkp_place){ stream->record.time_ns, stream->tables_id, 0 };
	place->taken++;
	reader->top_is_taken = true;
	*out = &stream->record;
	return 1;
}

int tickprof_reader_each(struct tickprof_reader *reader,
			 int (*visit)(void *context, const struct tickprof_record *record),
			 void *context)
{
	const struct tickprof_record *record = NULL;
	int result;

	while ((result = tickprof_reader_next(reader, &record)) > 0) {
		result = visit(context, record);
		if (result)
			break;
	}
	return result;
}

int tickprof_reader_seek(struct tickprof_reader *reader, uint64_t time_ns)
{
	while (reader->heap_count > 0)
		tkp_stream_close(reader->heap[--reader->heap_count]);
	reader->top_is_taken = false;
	reader->next_plan = 0;
	reader->from_ns = time_ns;
	reader->place = (struct tkp_place){ .time_ns = time_ns };
	return 0;
}

static uint64_t seal(const struct tkp_place *place)
{
	return tkp_mix(tkp_mix(tkp_mix(place->time_ns) ^ place->tables_id) ^ place->taken);
}

void tickprof_reader_tell(const struct tickprof_reader *reader, struct tickprof_position *position)
{
	const struct tkp_place *place = &reader->place;

	*position = (struct tickprof_position){ { place->time_ns, place->tables_id, place->taken,
						  seal(place) } };
}

int tickprof_reader_resume(struct tickprof_reader *reader, const struct tickprof_position *position)
{
	struct tkp_place place = { position->opaque[0], position->opaque[1], position->opaque[2] };
	uint64_t taken = 0;
	int result;

	if (seal(&place) != position->opaque[3])
		return tkp_catalog_fail(&reader->catalog, -EINVAL, "the saved position is damaged");
	tickprof_reader_seek(reader, place.time_ns);
	while ((result = find_next_record(reader)) > 0) {
		const struct tkp_stream *stream = reader->heap[0];

		if (stream->record.time_ns > place.time_ns || stream->tables_id > place.tables_id ||
		    (stream->tables_id == place.tables_id && taken++ == place.taken))
			break;
		reader->top_is_taken = true;
	}
	reader->place = place;
	return result < 0 ? result : 0;
}
