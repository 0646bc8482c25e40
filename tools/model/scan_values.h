/* The part of a scan that filters samples, heap entries and lock entries, and adds them up. */
#ifndef TICKPROF_MODEL_SCAN_VALUES_H
#define TICKPROF_MODEL_SCAN_VALUES_H

#include "model/brief.h"
#include "model/filter.h"
#include "model/held_samples.h"
#include "model/idle.h"
#include "model/import.h"

/* How the last pass leaves out idle threads. */
enum idle_phase {
	IDLE_KNOWN, /* a first pass has found them, or they are not left out */
	IDLE_HOLDING,
	IDLE_READING_DEFERRED, /* it is made again, for the samples of those threads alone */
};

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
	struct error *error;
	bool has_failed; /* in a callback, which has set the error */
	enum idle_phase idle_phase;
	struct thread_waits waits;
	struct held_samples held;
	struct span surveyed;
	struct map past_range; /* processes with a chunk that ends after the range */
	uint64_t warnings;     /* of the last pass, unless the reader has counted them */
	uint64_t records;
	uint64_t bytes_done; /* by the streams that have ended, in all passes */
};

static inline bool is_last_pass(const struct scan *scan)
{
	return scan->pass + 1 == scan->passes;
}

void scan_take_samples(struct scan *scan, const struct decoded_samples *decoded);
void scan_take_heap_entry(struct scan *scan, const struct tickprof_record *record);
void scan_take_lock_entry(struct scan *scan, const struct tickprof_record *record);
void scan_finish_heap(struct scan *scan);

/* For these three, `context` is the scan. The sample has been clipped, and has its squares. */
void scan_add_sample(void *context, const struct sample *sample);
void scan_release_sample(void *context, const struct held_sample *held);
void scan_pass_on_level(void *context, uint32_t number, uint64_t time_ns);

#endif
