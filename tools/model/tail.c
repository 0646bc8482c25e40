#include "model/tail.h"

#include "model/debug_info.h"
#include "model/import.h"

struct tail_scan {
	struct profile *profile;
	const struct tail *tail;
	struct reader_log log;
};

static void pass_on_message(void *context, int is_error, const char *message)
{
	reader_log_add(&((struct tail_scan *)context)->log, is_error, message);
}

static uint64_t first_chunk(void *context, uint64_t stream_id)
{
	const struct tail *tail = ((struct tail_scan *)context)->tail;

	return tail->chunks_done(tail->context, stream_id);
}

static void take_sample(const struct tail_scan *scan, const struct tickprof_record *record)
{
	const struct tail *tail = scan->tail;
	struct decoded_samples decoded = decode_sample(record);
	struct sample sample;

	if (!tail->wants(tail->context, record->time_ns, TKP_GROUP_TIME, &decoded.weight))
		return;
	sample = profile_import_samples(scan->profile, &decoded);
	tail->visit(tail->context, &sample, record->process->period_ns);
}

static void take_heap_entry(const struct tail_scan *scan, const struct tickprof_record *record)
{
	const struct tail *tail = scan->tail;
	struct weight allocated = { 0 };
	struct heap_entry entry;

	if (record->heap->kind == TICKPROF_HEAP_ALLOC)
		allocated = import_heap_weight(record->heap);
	if (!tail->wants(tail->context, record->time_ns, TKP_GROUP_ALLOC, &allocated))
		return;
	entry = profile_import_heap_entry(scan->profile, record);
	tail->visit_heap(tail->context, &entry);
}

static void take_lock_entry(const struct tail_scan *scan, const struct tickprof_record *record)
{
	const struct tail *tail = scan->tail;
	struct sample sample = { .weight = import_lock_weight(record->lock) };
	struct lock_entry entry;

	if (record->lock->kind == TICKPROF_LOCK_OPEN_WAIT ||
	    !tail->wants(tail->context, record->time_ns, group_of(import_lock_metric(record->lock)),
			 &sample.weight))
		return;
	entry = profile_import_lock_entry(scan->profile, record, &sample);
	tail->visit_lock(tail->context, &sample, &entry);
}

static int take_record(void *context, const struct tickprof_record *record)
{
	const struct tail_scan *scan = context;
	const struct tail *tail = scan->tail;

	tail->advance(tail->context, record->stream_id, record->chunk + 1, record->time_ns);
	if (record->sample)
		take_sample(scan, record);
	else if (record->heap)
		take_heap_entry(scan, record);
	else if (record->lock)
		take_lock_entry(scan, record);
	return scan->profile->query->symbolizer->error != NULL;
}

bool profile_tail(struct profile *profile, struct tail *tail, struct error *error)
{
	const struct query *query = profile->query;
	struct tail_scan scan = { profile, tail, .log.observer = &query->observer };
	struct tickprof_reader_opts opts = TICKPROF_READER_OPTS_INIT;
	struct tickprof_reader *reader;
	int code;

	opts.log = pass_on_message;
	opts.first_chunk = first_chunk;
	opts.context = &scan;
	code = tickprof_reader_open(query->paths.items, query->paths.count, &opts, &reader);
	if (code)
		return reader_log_fail(&scan.log, code, error);
	tail->is_empty = tickprof_reader_summary_get(reader)->chunks == 0;
	tail->has_unopened_files = tickprof_reader_summary_get(reader)->unopened > 0;
	code = tickprof_reader_each(reader, take_record, &scan);
	tickprof_reader_close(reader);
	if (code < 0)
		return reader_log_fail(&scan.log, code, error);
	reader_log_flush(&scan.log);
	if (query->symbolizer->error)
		return set_error(error, "%s", query->symbolizer->error);
	return true;
}
