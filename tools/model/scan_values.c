#include "model/scan_values.h"

#include "model/margin.h"
#include "model/request_filter.h"

static void widen(struct span *span, struct span part)
{
	span->start_ns = span->end_ns ? tkp_min(span->start_ns, part.start_ns) : part.start_ns;
	span->end_ns = tkp_max(span->end_ns, part.end_ns);
}

static void add_unknown(struct profile *profile, const struct sample *sample, bool is_outside_focus)
{
	enum unknown_cause cause = stack_cause(profile, sample->stack);
	struct unknown_time *unknown = &profile->unknown;
	const uint64_t *values = sample->weight.values;

	if (cause == STACK_IS_KNOWN && !is_outside_focus && is_time_metric(profile->metric) &&
	    (values[TKP_METRIC_WALL] || sample->weight.samples) &&
	    is_counted_in_cpu_periods(sample_process(profile, sample), &sample->weight)) {
		int64_t ns = (int64_t)(values[TKP_METRIC_WALL] - values[TKP_METRIC_CPU]);

		unknown->runnable_ns += ns;
		if (has_cpu_timers(sample_process(profile, sample)))
			unknown->runnable_on_timers_ns += ns;
	}
	if (cause == STACK_IS_KNOWN)
		return;
	unknown->in_native_process[cause] |= has_native_samples(sample_process(profile, sample));
	for (int slot = 0; slot < TKP_SLOTS; slot++) {
		unknown->values[cause][slot] += values[slot];
		if (is_outside_focus)
			unknown->outside_focus[slot] += values[slot];
	}
}

static void refuse_sample(struct scan *scan, const struct sample *sample)
{
	if (scan->profile->visit_refused && is_last_pass(scan))
		scan->profile->visit_refused(scan->context, sample);
}

static void keep_sample(struct scan *scan, const struct sample *sample)
{
	struct profile *profile = scan->profile;

	tree_add(&profile->stacks, sample->stack, &sample->weight);
	for (int slot = 0; slot < TKP_SLOTS; slot++)
		profile->samples_with[slot] +=
			sample->weight.values[slot] ? sample->weight.samples : 0;
	add_unknown(profile, sample, false);
	if (scan->visit)
		scan->visit(scan->context, sample);
}

void scan_release_sample(void *context, const struct held_sample *held)
{
	struct scan *scan = context;
	struct profile *profile = scan->profile;

	profile->first_ns =
		profile->last_ns ? tkp_min(profile->first_ns, held->start_ns) : held->start_ns;
	profile->last_ns = tkp_max(profile->last_ns, held->sample.time_ns);
	keep_sample(scan, &held->sample);
}

static void add_samples(struct scan *scan, const struct sample *sample, uint64_t start_ns)
{
	struct profile *profile = scan->profile;
	struct thread *thread = &profile->threads.items[sample->thread];
	const struct held_sample held = { *sample, start_ns };

	if (is_left_out(profile, thread)) {
		refuse_sample(scan, sample);
		return;
	}
	if (!filter_takes_sample(&scan->filter, profile, sample)) {
		if (is_last_pass(scan) && filter_only_focus_refuses(&scan->filter, profile, sample))
			add_unknown(profile, sample, true);
		refuse_sample(scan, sample);
		return;
	}
	if (scan->idle_phase == IDLE_READING_DEFERRED) {
		if (first_entry(profile, sample->thread)->activity.is_deferred)
			scan_release_sample(scan, &held);
		return;
	}
	weight_add(&thread->weight, &sample->weight);
	if (is_last_pass(scan) && scan->idle_phase == IDLE_KNOWN) {
		scan_release_sample(scan, &held);
		return;
	}
	note_activity(&scan->waits, profile, sample, start_ns);
	if (is_last_pass(scan)) {
		hold_sample(&scan->held, held);
		return;
	}
	widen(&scan->surveyed, (struct span){ start_ns, sample->time_ns });
	if (profile->survey)
		profile->survey->visit(scan->context, sample);
}

void scan_add_sample(void *context, const struct sample *sample)
{
	add_samples(context, sample,
		    tkp_sat_sub(sample->time_ns, sample->weight.values[TKP_METRIC_WALL]));
}

void scan_take_samples(struct scan *scan, const struct decoded_samples *decoded)
{
	struct profile *profile = scan->profile;
	struct sample sample = profile_import_samples(profile, decoded);

	if (decoded->is_sum) {
		add_samples(scan, &sample, decoded->time.start_ns);
		return;
	}
	import_timing(&profile->processes.items[profile->threads.items[sample.thread].process],
		      decoded->process);
	brief_observe(&scan->brief, profile, &sample);
	if (!filter_clip(&scan->filter, &sample)) {
		refuse_sample(scan, &sample);
	} else if (sample.weight.samples == 0 &&
		   stack_cause(profile, sample.stack) == UNKNOWN_TOO_BRIEF) {
		brief_hold(&scan->brief, &sample);
	} else {
		set_squares(&sample.weight, sample_process(profile, &sample));
		scan_add_sample(scan, &sample);
	}
}

void scan_pass_on_level(void *context, uint32_t number, uint64_t time_ns)
{
	struct scan *scan = context;
	struct profile *profile = scan->profile;
	struct sample sample =
		heap_sample(&profile->heap, &profile->heap.cells.items[number], TKP_GROUP_LIVE);

	if (filter_takes_sample(&scan->filter, profile, &sample))
		profile->visit_level(scan->context, number, time_ns);
}

/* Allocations are kept apart as far as the filters and the page tell their requests apart. */
static uint32_t request_class(const struct profile *profile, const struct heap_entry *entry)
{
	const struct known_request *request =
		requests_find(&profile->requests, entry->process, entry->request);

	if (!request || !request->is_taken)
		return 0;
	if (profile->request_use == REQUESTS_RANKED)
		return 1 + (request->name << 8 | request->band);
	return filters_requests(&profile->query->filter);
}

static const struct process *process_of(struct profile *profile,
					const struct tickprof_record *record)
{
	uint32_t number = profile_import_process(profile, record->process);

	return &profile->processes.items[number];
}

void scan_take_heap_entry(struct scan *scan, const struct tickprof_record *record)
{
	struct profile *profile = scan->profile;
	struct heap *heap = &profile->heap;
	struct heap_entry entry;

	if (!is_last_pass(scan)) {
		if (record->heap->time_ns < heap->range.end_ns &&
		    filter_takes_process(&profile->query->filter, process_of(profile, record)))
			widen(&scan->surveyed,
			      (struct span){ tkp_max(record->heap->time_ns, heap->range.start_ns),
					     tkp_min(record->time_ns, heap->range.end_ns) });
		return;
	}
	entry = profile_import_heap_entry(profile, record);
	if (profile->lay_out_heap && !heap->columns.count && entry.time_ns < heap->range.end_ns)
		heap->columns = profile->lay_out_heap(scan->context, entry.process,
						      tkp_max(entry.time_ns, heap->range.start_ns));
	entry.request_class = request_class(profile, &entry);
	heap_add(heap, &entry);
}

/* Whether a thread was idle has no bearing on its memory. */
static void filter_heap_cell(struct scan *scan, struct heap_cell *cell)
{
	struct profile *profile = scan->profile;
	struct sample sample = heap_sample(&profile->heap, cell, group_of(profile->metric));

	cell->is_taken = filter_takes_sample(&scan->filter, profile, &sample);
	if (!is_heap_metric(profile->metric) || !weight_has_value(&sample.weight))
		return;
	if (cell->is_taken) {
		weight_add(&profile->threads.items[cell->thread].weight, &sample.weight);
		keep_sample(scan, &sample);
	} else if (filter_only_focus_refuses(&scan->filter, profile, &sample)) {
		add_unknown(profile, &sample, true);
	}
}

void scan_finish_heap(struct scan *scan)
{
	struct profile *profile = scan->profile;
	struct heap *heap = &profile->heap;

	heap_finish(heap);
	for (size_t at = 0; at < heap->runs.count; at++)
		heap->runs.items[at].is_taken = filter_takes_process(
			&profile->query->filter,
			&profile->processes.items[heap->runs.items[at].process]);
	for (size_t at = 0; at < heap->cells.count; at++)
		filter_heap_cell(scan, &heap->cells.items[at]);
	heap_sum_up(heap);
	if (!profile->last_ns) {
		profile->first_ns = heap->span.start_ns;
		profile->last_ns = heap->span.end_ns;
	}
}

/* A file's times are those of ends, so a wait may have begun before the first of them. */
static void cover_wait(struct scan *scan, const struct sample *sample,
		       const struct lock_entry *entry)
{
	struct profile *profile = scan->profile;
	uint64_t waited_ns =
		entry->metric == TKP_METRIC_LOCK_WAIT ? sample->weight.values[TKP_SLOT_DELAY] : 0;
	uint64_t began_ns =
		tkp_max(tkp_sat_sub(sample->time_ns, waited_ns), scan->filter.range.start_ns);

	profile->first_ns =
		tkp_min(began_ns, profile->last_ns ? profile->first_ns : profile->range.start_ns);
	profile->last_ns = profile->range.end_ns;
}

/* Whether a thread was idle has no bearing on its locks. */
void scan_take_lock_entry(struct scan *scan, const struct tickprof_record *record)
{
	struct profile *profile = scan->profile;
	struct span range = scan->filter.range;
	struct sample sample;
	struct lock_entry entry;
	struct thread *thread;

	if (record->lock->time_ns < range.start_ns || record->lock->time_ns >= range.end_ns)
		return;
	entry = profile_import_lock_entry(profile, record, &sample);
	thread = &profile->threads.items[sample.thread];
	first_entry(profile, sample.thread)->activity.has_open_wait |= entry.is_open;
	if (!is_last_pass(scan) && !profile->survey)
		return;
	if (!(entry.is_open ? filter_takes_process(&profile->query->filter,
						   sample_process(profile, &sample))
			    : filter_takes_sample(&scan->filter, profile, &sample)))
		return;
	if (!is_last_pass(scan)) {
		widen(&scan->surveyed, (struct span){ sample.time_ns, sample.time_ns });
		profile->survey->visit_lock(scan->context, &sample, &entry);
		return;
	}
	locks_add(&profile->locks, &sample, &entry);
	if (profile->visit_lock)
		profile->visit_lock(scan->context, &sample, &entry);
	if (entry.is_open)
		return;
	if (is_lock_metric(profile->metric))
		cover_wait(scan, &sample, &entry);
	if (entry.metric != profile->metric)
		return;
	weight_add(&thread->weight, &sample.weight);
	keep_sample(scan, &sample);
}
