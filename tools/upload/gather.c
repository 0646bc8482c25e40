#include "upload/gather.h"

#include <errno.h>
#include <unistd.h>

#include "common/fail.h"
#include "model/tail.h"
#include "upload/levels.h"
#include "upload/window.h"

#define WARNINGS_REMEMBERED 10000

struct gathering {
	struct outbox *outbox;
	uint64_t oldest_ns;
	struct weights *too_old;
	struct id_labels *ids;
	struct profile profile;
	struct window window;
	struct heap heap;	  /* of the flushes that ended in the window */
	struct map series_places; /* by process and labels */
	ARRAY(struct series) series;
};

static void say_once(void *context, bool is_warning, const char *message)
{
	static struct interner said;
	size_t before;

	(void)context;
	if (said.values.count == WARNINGS_REMEMBERED)
		interner_free(&said);
	before = said.values.count;
	if (intern(&said, message, strlen(message)) == before)
		notice("%s%s", is_warning ? "warning: " : "", message);
}

static uint64_t chunks_done(void *context, uint64_t stream_id)
{
	struct mark *mark = mark_at(&((struct gathering *)context)->outbox->streams, stream_id);

	mark->in_use = true;
	return mark->count;
}

static struct series find_series(struct gathering *gathering, const struct sample *sample)
{
	struct profile *profile = &gathering->profile;
	uint32_t process = profile->threads.items[sample->thread].process;
	uint32_t *place = map_at(&gathering->series_places, pair_key(process, sample->labels));

	if (!*place) {
		struct series series =
			series_of(profile, gathering->ids, &profile->processes.items[process],
				  sample->labels);

		if (series.is_cut)
			say_once(
				NULL, true,
				"some samples have more labels than the server takes; the process's last ones are left out");
		series.process = process;
		ARRAY_PUSH(&gathering->series) = series;
		*place = (uint32_t)gathering->series.count;
	}
	return gathering->series.items[*place - 1];
}

static void advance(void *context, uint64_t stream_id, uint64_t chunks, uint64_t time_ns)
{
	struct outbox *outbox = ((struct gathering *)context)->outbox;
	struct mark *mark = mark_at(&outbox->streams, stream_id);

	mark->count = chunks;
	mark->time_ns = time_ns;
	outbox->changed = true;
}

static uint64_t window_start(uint64_t time_ns)
{
	return time_ns / WINDOW_NS * WINDOW_NS;
}

static bool check_age(void *context, uint64_t time_ns, enum tkp_metric_group group,
		      const struct weight *weight)
{
	struct gathering *gathering = context;

	if (window_start(time_ns) >= gathering->oldest_ns)
		return true;
	weight_add(&gathering->too_old->of[group], weight);
	return false;
}

static void add_heap_cell(struct gathering *gathering, const struct heap_cell *cell,
			  enum tkp_metric_group group)
{
	struct sample sample = heap_sample(&gathering->heap, cell, group);

	if (weight_has_value(&sample.weight))
		window_add(&gathering->window, group, find_series(gathering, &sample), &sample,
			   gathering->heap.runs.items[cell->run].most_interval);
}

static void close_window(struct gathering *gathering)
{
	struct span time = { gathering->window.start_ns, gathering->window.start_ns + WINDOW_NS };
	struct heap *heap = &gathering->heap;

	heap_finish(heap);
	for (size_t at = 0; at < heap->runs.count; at++) {
		struct heap_run *run = &heap->runs.items[at];

		run->is_taken =
			claim_level(gathering->outbox,
				    &gathering->profile.processes.items[run->process], run, time);
	}
	for (size_t at = 0; at < heap->cells.count; at++) {
		const struct heap_cell *cell = &heap->cells.items[at];

		add_heap_cell(gathering, cell, TKP_GROUP_ALLOC);
		if (heap->runs.items[cell->run].is_taken)
			add_heap_cell(gathering, cell, TKP_GROUP_LIVE);
	}
	heap_free(heap);
	window_pack(&gathering->window, &gathering->profile, gathering->outbox);
}

static void enter_window(struct gathering *gathering, uint64_t time_ns)
{
	if (window_start(time_ns) != gathering->window.start_ns)
		close_window(gathering);
	gathering->window.start_ns = window_start(time_ns);
	gathering->heap.range.end_ns = UINT64_MAX;
}

static void take_sample(void *context, const struct sample *sample, uint64_t period_ns)
{
	struct gathering *gathering = context;

	enter_window(gathering, sample->time_ns);
	window_add(&gathering->window, TKP_GROUP_TIME, find_series(gathering, sample), sample,
		   period_ns);
}

static void take_heap_entry(void *context, const struct heap_entry *entry)
{
	struct gathering *gathering = context;

	enter_window(gathering, entry->flush_ns);
	heap_add(&gathering->heap, entry);
}

/* The samples are scaled already, so the period is one contention. */
static void take_lock_entry(void *context, const struct sample *sample,
			    const struct lock_entry *entry)
{
	struct gathering *gathering = context;

	enter_window(gathering, entry->flush_ns);
	window_add(&gathering->window, group_of(entry->metric), find_series(gathering, sample),
		   sample, 1);
}

static struct words paths_to_read(const struct words *paths, bool wait_for_paths)
{
	struct words present = { 0 };

	for (size_t at = 0; at < paths->count; at++) {
		if (!wait_for_paths || access(paths->items[at], F_OK) == 0) {
			ARRAY_PUSH(&present) = paths->items[at];
		} else {
			char *message = format_text("%s: %s; waiting for it", paths->items[at],
						    strerror(errno));

			say_once(NULL, true, message);
			free(message);
		}
	}
	return present;
}

bool gather(struct outbox *outbox, const struct query *given, struct id_labels *ids,
	    uint64_t oldest_ns, bool wait_for_paths, struct weights *too_old)
{
	const struct query query = { .paths = paths_to_read(&given->paths, wait_for_paths),
				     .symbolizer = given->symbolizer,
				     .observer.log = say_once };
	struct gathering gathering = { outbox, oldest_ns, too_old, ids, .profile.query = &query };
	struct tail tail = { chunks_done,	   advance,	    check_age,
			     take_sample,	   take_heap_entry, take_lock_entry,
			     .context = &gathering };
	struct error error;

	if (!profile_tail(&gathering.profile, &tail, &error))
		fail("%s", error.message);
	if (!wait_for_paths && tail.is_empty)
		notice("warning: %s has no profile data", given->paths.items[0]);
	close_window(&gathering);
	outbox_commit(outbox, oldest_ns);
	map_free(&gathering.series_places);
	free(gathering.series.items);
	profile_free(&gathering.profile);
	free(query.paths.items);
	trim_name_caches(query.symbolizer);
	return !tail.has_unopened_files;
}
