#include "model/batch.h"

#include "model/brief.h"
#include "model/idle.h"
#include "model/margin.h"

#define SAMPLES_MAX 32768
#define SUM_SLOTS (2 * SAMPLES_MAX)
#define RECORDS_MAX 16384

struct saved_record {
	struct tickprof_record record;
	size_t samples_before;
};

static void *copy(struct batch *batch, const void *bytes, size_t size)
{
	if (!bytes)
		return NULL;
	return ARRAY_PUSH(&batch->copies) = memcpy(allocate(size, 1), bytes, size);
}

static const char *copy_text(struct batch *batch, const char *text)
{
	return text ? copy(batch, text, strlen(text) + 1) : NULL;
}

/* A kernel event keeps only its type and its time, since whatever reads more needs the order of
 * time. */
static void save_record(struct batch *batch, struct tickprof_record record)
{
	struct tickprof_latencies *latencies = copy(batch, record.latencies, sizeof *latencies);
	struct tickprof_request_entry *request = copy(batch, record.request, sizeof *request);

	record.process = batch->process;
	record.counters = copy(batch, record.counters, sizeof *record.counters);
	record.notice = copy_text(batch, record.notice);
	record.heap = copy(batch, record.heap, sizeof *record.heap);
	record.lock = copy(batch, record.lock, sizeof *record.lock);
	record.latencies = latencies;
	record.request = request;
	record.event = NULL;
	if (latencies) {
		latencies->name = copy_text(batch, latencies->name);
		latencies->buckets = copy(batch, latencies->buckets,
					  latencies->bucket_count * sizeof *latencies->buckets);
	}
	if (request) {
		request->name = copy_text(batch, request->name);
		request->id = copy_text(batch, request->id);
	}
	ARRAY_PUSH(&batch->records) = (struct saved_record){ record, batch->samples.count };
}

/* What the scan does with a sample depends on these as well as on its stack. */
static unsigned kind_of(const struct weight *weight)
{
	return (weight->values[TKP_METRIC_CPU] > 0) + 2U * (weight->values[TKP_METRIC_WALL] > 0) +
	       4U * is_mostly_waiting(weight);
}

static const struct tickprof_stack *stack_in_key(const struct batch *batch,
						 const struct decoded_samples *samples)
{
	return batch->summing == SUM_BY_STACK || is_mostly_waiting(&samples->weight)
		       ? samples->stack
		       : NULL;
}

static uint32_t *find_sum(const struct batch *batch, const struct decoded_samples *run)
{
	const struct tickprof_stack *stack = stack_in_key(batch, run);
	unsigned kind = kind_of(&run->weight);

	for (uint64_t at = tkp_mix(((uintptr_t)run->thread << 20) + ((uintptr_t)run->labels << 40) +
				   (uintptr_t)stack + kind);
	     ; at++) {
		uint32_t *slot = &batch->sums[at % SUM_SLOTS];
		const struct decoded_samples *sum = *slot ? &batch->samples.items[*slot - 1] : NULL;

		if (!sum || (sum->thread == run->thread && sum->labels == run->labels &&
			     kind_of(&sum->weight) == kind && stack_in_key(batch, sum) == stack))
			return slot;
	}
}

/* The scan needs each sample of a process that may be brief, of a request, and of the range's edge.
 */
static bool can_be_summed(const struct batch *batch, const struct decoded_samples *run)
{
	return batch->summing != SUM_NOTHING && run->weight.samples > 0 && !run->request &&
	       run->time.start_ns >= batch->range.start_ns &&
	       run->time.end_ns < batch->range.end_ns &&
	       !may_be_brief(&batch->timing, batch->cpu_ns);
}

static void add_sample(struct batch *batch, const struct tickprof_record *record)
{
	struct decoded_samples run = decode_sample(record);

	run.process = batch->process;
	run.is_sum = can_be_summed(batch, &run);
	batch->cpu_ns += run.weight.values[TKP_METRIC_CPU];
	if (run.is_sum) {
		uint32_t *slot = find_sum(batch, &run);

		set_squares(&run.weight, &batch->timing);
		if (*slot) {
			struct decoded_samples *sum = &batch->samples.items[*slot - 1];

			weight_add(&sum->weight, &run.weight);
			sum->time = (struct span){ tkp_min(sum->time.start_ns, run.time.start_ns),
						   run.time.end_ns };
			return;
		}
		*slot = (uint32_t)batch->samples.count + 1;
		batch->has_sums = true;
	}
	/* The hash is kept in the stack, so it is not worked out while others wait. */
	stack_hash(run.stack);
	ARRAY_PUSH(&batch->samples) = run;
}

void batch_begin_stream(struct batch *batch)
{
	if (!batch->sums)
		batch->sums = allocate(SUM_SLOTS, sizeof *batch->sums);
	batch->cpu_ns = 0;
}

bool batch_add(struct batch *batch, const struct tickprof_record *record)
{
	if (!batch->process || batch->chunk != record->chunk) {
		batch->process = copy(batch, record->process, sizeof *record->process);
		batch->chunk = record->chunk;
		import_timing(&batch->timing, record->process);
	}
	if (record->sample)
		add_sample(batch, record);
	else
		save_record(batch, *record);
	return batch->samples.count < SAMPLES_MAX && batch->records.count < RECORDS_MAX;
}

static bool visit_all(const struct batch *batch, const struct batch_visitor *visitor)
{
	size_t sample = 0;

	for (size_t at = 0;; at++) {
		bool is_past_records = at == batch->records.count;
		size_t end = is_past_records ? batch->samples.count
					     : batch->records.items[at].samples_before;

		for (; sample < end; sample++) {
			if (!visitor->samples(visitor->context, &batch->samples.items[sample]))
				return false;
		}
		if (is_past_records)
			return true;
		if (!visitor->record(visitor->context, &batch->records.items[at].record))
			return false;
	}
}

bool batch_empty(struct batch *batch, const struct batch_visitor *visitor)
{
	bool goes_on = visitor && visit_all(batch, visitor);

	for (size_t at = 0; at < batch->copies.count; at++)
		free(batch->copies.items[at]);
	if (batch->has_sums)
		memset(batch->sums, 0, SUM_SLOTS * sizeof *batch->sums);
	batch->samples.count = batch->records.count = batch->copies.count = 0;
	batch->has_sums = false;
	batch->process = NULL;
	return goes_on;
}

void batch_free(struct batch *batch)
{
	free(batch->samples.items);
	free(batch->records.items);
	free(batch->copies.items);
	free(batch->sums);
}
