#include "upload/gather.h"

#include <unistd.h>

#include "common/fail.h"
#include "upload/window.h"

#define WARNINGS_REMEMBERED 10000

struct gathering {
	struct outbox *outbox;
	uint64_t oldest_ns;
	struct weight *too_old;
	struct profile profile;
	struct window window;
	struct map series_places; /* by process and labels */
	ARRAY(struct series) series;
};

static void say_once(void *context, int is_error, const char *message)
{
	static struct interner said;
	size_t before;

	(void)context;
	if (said.values.count == WARNINGS_REMEMBERED)
		interner_free(&said);
	before = said.values.count;
	if (intern(&said, message, strlen(message)) == before)
		notice("%s%s", is_error ? "" : "warning: ", message);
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
			series_of(profile, &profile->processes.items[process], sample->labels);

		if (series.is_cut)
			say_once(
				NULL, false,
				"some samples have more labels than the server takes; the process's last ones are left out");
		ARRAY_PUSH(&gathering->series) = series;
		*place = (uint32_t)gathering->series.count;
	}
	return gathering->series.items[*place - 1];
}

static void take_sample(struct gathering *gathering, const struct tickprof_record *record)
{
	const struct tickprof_sample *source = record->sample;
	uint64_t start_ns = record->time_ns / WINDOW_NS * WINDOW_NS;
	struct sample sample = { 0 };

	if (start_ns < gathering->oldest_ns) {
		weight_add(gathering->too_old,
			   &(struct weight){ .ns = { source->cpu_ns, source->wall_ns } });
		return;
	}
	if (start_ns != gathering->window.start_ns)
		window_pack(&gathering->window, &gathering->profile, gathering->outbox);
	gathering->window.start_ns = start_ns;
	profile_import_sample(&gathering->profile, record, &sample);
	window_add(&gathering->window, find_series(gathering, &sample), &sample,
		   record->process->period_ns);
}

static int take_record(void *context, const struct tickprof_record *record)
{
	struct gathering *gathering = context;
	struct mark *mark = mark_at(&gathering->outbox->streams, record->stream_id);

	mark->count = record->chunk + 1;
	mark->time_ns = record->time_ns;
	gathering->outbox->changed = true;
	if (record->sample)
		take_sample(gathering, record);
	return 0;
}

static struct tickprof_reader *open_reader(struct gathering *gathering, const struct words *paths,
					   bool wait_for_paths)
{
	struct tickprof_reader_opts opts = TICKPROF_READER_OPTS_INIT;
	struct tickprof_reader *reader;
	struct words present = { 0 };
	int error;

	for (size_t at = 0; at < paths->count; at++) {
		if (!wait_for_paths || access(paths->items[at], F_OK) == 0) {
			ARRAY_PUSH(&present) = paths->items[at];
		} else {
			char *message = format_text("%s: %s; waiting for it", paths->items[at],
						    strerror(errno));

			say_once(NULL, false, message);
			free(message);
		}
	}
	opts.log = say_once;
	opts.first_chunk = chunks_done;
	opts.context = gathering;
	error = tickprof_reader_open(present.items, present.count, &opts, &reader);
	free(present.items);
	if (error)
		exit(STATUS_FAILURE);
	return reader;
}

bool gather(struct outbox *outbox, const struct words *paths, uint64_t oldest_ns,
	    bool wait_for_paths, struct weight *too_old)
{
	struct gathering gathering = { outbox, oldest_ns, .too_old = too_old };
	struct tickprof_reader *reader = open_reader(&gathering, paths, wait_for_paths);
	bool is_whole = tickprof_reader_summary_get(reader)->unopened == 0;

	if (!wait_for_paths && tickprof_reader_summary_get(reader)->chunks == 0)
		notice("warning: %s has no profile data", paths->items[0]);
	if (tickprof_reader_each(reader, take_record, &gathering) < 0)
		exit(STATUS_FAILURE);
	tickprof_reader_close(reader);
	window_pack(&gathering.window, &gathering.profile, outbox);
	outbox_commit(outbox, oldest_ns);
	map_free(&gathering.series_places);
	free(gathering.series.items);
	profile_free(&gathering.profile);
	profile_forget_surplus_names();
	return is_whole;
}
