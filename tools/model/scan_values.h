/* The part of a scan that filters samples, heap entries and lock entries, and adds them up. */
#ifndef TICKPROF_MODEL_SCAN_VALUES_H
#define TICKPROF_MODEL_SCAN_VALUES_H

#include "model/brief.h"
#include "model/filter.h"
#include "model/import.h"

struct scan {
	struct profile *profile;
	sample_visitor *visit;
	void *context;
	struct tickprof_reader *reader;
	struct filter filter;
	struct brief_processes brief;
	struct reader_log log;
	bool wants_time;
	unsigned pass;
	unsigned passes;
	uint64_t records;
	struct map past_range; /* processes with a chunk that ends after the range */
	bool is_quiet;	       /* a later pass, or an earlier one, gives the same warnings */
	uint64_t records_in_pass;
	uint64_t first_record; /* those before it were taken before the pass paused */
	bool is_paused;	       /* for the table of requests */
	uint64_t repeated_warnings;
};

static inline bool is_last_pass(const struct scan *scan)
{
	return scan->pass + 1 == scan->passes;
}

static inline bool is_left_out(const struct profile *profile, const struct thread *thread)
{
	const struct filter_options *options = &profile->query->filter;

	return options->no_idle ? thread->idle : options->no_idle_pools && thread->in_idle_pool;
}

void scan_take_sample(struct scan *scan, const struct tickprof_record *record);
void scan_take_heap_entry(struct scan *scan, const struct tickprof_record *record);
void scan_take_lock_entry(struct scan *scan, const struct tickprof_record *record);
void scan_finish_heap(struct scan *scan);

/* For these two, `context` is the scan. The sample has been clipped, and has its squares. */
void scan_add_sample(void *context, const struct sample *sample);
void scan_pass_on_level(void *context, uint32_t number, uint64_t time_ns);

#endif
