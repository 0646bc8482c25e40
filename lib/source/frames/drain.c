#include "source/frames/drain.h"

#include "aggregate/marks.h"
#include "runtime/counters.h"

#define OBSERVE_TRIES 3

void tkp_frames_adopt_threads(struct tkp_pipeline *pipeline)
{
	TKP_EACH_SHADOW (shadow) {
		struct tkp_mark mark;
		uint64_t cpu_ns;

		tkp_shadow_mark(shadow, &mark);
		tkp_ring_consume(&shadow->ring, tkp_ring_head(&shadow->ring));
		if (!mark.tid || !tkp_thread_cpu_ns(mark.tid, &cpu_ns))
			continue;
		tkp_shadow_park(shadow, cpu_ns);
		tkp_marks_adopt(&pipeline->estimator, &mark, cpu_ns);
	}
}

static uint32_t intern_stack(struct tkp_stack_table *table, const struct tkp_raw_sample *raw)
{
	bool truncated = raw->header.truncated;
	uint32_t stack = 0;

	for (uint32_t at = 0; at < raw->header.depth; at++) {
		tickprof_method_id method = (tickprof_method_id)raw->frames[at];

		if (method == TKP_MARKER_TRUNCATED) {
			truncated = true;
			break;
		}
		stack = tkp_stack_table_child(table, stack, method, 0);
	}
	if (truncated)
		return tkp_stack_table_child(table, stack, TKP_MARKER_TRUNCATED, 0);
	return stack ? stack : tkp_marker_stack(TKP_MARKER_NO_FRAME);
}

static void add_sample(struct tkp_estimator *estimator, const struct tkp_raw_sample *raw)
{
	struct tkp_stack_table *table = &estimator->tables;
	struct tkp_sample *sample = tkp_marks_add(estimator, &raw->header.mark);

	if (!sample)
		return;
	sample->stack = intern_stack(table, raw);
	sample->labels = tkp_stack_table_labels(table, raw->labels, raw->header.label_bytes);
	sample->request = raw->header.request;
	memcpy(sample->thread_name, raw->header.thread_name, sizeof sample->thread_name);
	if (table->nodes[sample->stack].method == TKP_MARKER_TRUNCATED)
		tkp_count(TICKPROF_LOSS_DEPTH, sample->count);
}

static void add_record(struct tkp_estimator *estimator, const struct tkp_raw_sample *raw)
{
	struct tkp_thread *thread;

	switch ((enum tkp_raw_kind)raw->header.kind) {
	case TKP_RAW_SAMPLE:
		add_sample(estimator, raw);
		break;
	case TKP_RAW_LOST:
		tkp_marks_add_lost(estimator, &raw->header.mark);
		break;
	case TKP_RAW_END:
		thread = tkp_marks_end(estimator, &raw->header.mark);
		if (thread)
			tkp_thread_rename(thread, raw->header.thread_name);
		break;
	}
}

static void drain_ring(struct tkp_frame_drain *drain, struct tkp_shadow_stack *shadow)
{
	uint64_t head = tkp_ring_head(&shadow->ring);

	while (tkp_sample_pop(shadow, head, &drain->sample)) {
		drain->pipeline->make_room(drain->pipeline);
		add_record(&drain->pipeline->estimator, &drain->sample);
	}
}

/* Takes the sample for a thread that stays in one stack, and so does not take it itself. Returns
 * true if it left one out for being idle outside any frame. */
static bool observe(struct tkp_frame_drain *drain, struct tkp_shadow_stack *shadow, bool even_idle)
{
	struct tkp_estimator *estimator = &drain->pipeline->estimator;
	const struct tkp_raw_header *header = &drain->sample.header;
	enum tkp_observation observed = TKP_OBSERVED_NOTHING;
	struct tkp_thread *thread;
	struct tkp_mark dropped;

	for (int tries = 0; tries < OBSERVE_TRIES && observed == TKP_OBSERVED_NOTHING; tries++) {
		drain_ring(drain, shadow);
		observed = tkp_sample_observe(shadow, &drain->sample, &dropped);
	}
	if (observed == TKP_OBSERVED_NOTHING)
		return false;
	drain->pipeline->make_room(drain->pipeline);
	thread = tkp_marks_thread(estimator, &header->mark);
	if (dropped.tid)
		tkp_marks_add_lost(estimator, &dropped);
	if (observed != TKP_OBSERVED_SAMPLE)
		return false;
	if (!even_idle && thread && header->depth == 0 &&
	    header->mark.cpu_ns == tkp_times_of(estimator, thread)->cpu_ns)
		return true;
	add_sample(estimator, &drain->sample);
	return false;
}

static bool observe_all(struct tkp_frame_drain *drain, bool even_idle)
{
	bool left_out = false;

	TKP_EACH_SHADOW (shadow)
		left_out |= observe(drain, shadow, even_idle);
	return left_out;
}

static void add_unrecorded_threads(struct tkp_pipeline *pipeline)
{
	struct tkp_lost_time lost = tkp_sample_take_unrecorded();

	if (!lost.ticks && !lost.cpu_ns)
		return;
	pipeline->make_room(pipeline);
	tkp_marks_add_lost_threads(&pipeline->estimator, lost, tkp_now_ns());
}

void tkp_frames_drain(struct tkp_frame_drain *drain, enum tkp_drain_reason reason)
{
	/* First too, since draining may close a window, which would take that time for unseen. */
	add_unrecorded_threads(drain->pipeline);
	/* Idle threads alone are no reason to write a chunk. Their time waits for the next one. */
	if (reason != TKP_DRAIN_BUFFERS && observe_all(drain, reason == TKP_DRAIN_FOR_LAST_FLUSH) &&
	    drain->pipeline->estimator.count > 0)
		observe_all(drain, true);
	TKP_EACH_SHADOW (shadow)
		drain_ring(drain, shadow);
	add_unrecorded_threads(drain->pipeline);
}
