#include "tprof/heap_record.h"

uint32_t tkp_heap_record_end(const struct tkp_live_heap *heap)
{
	return heap ? 1 + heap->origin_count + heap->change_count : 0;
}

static struct tkp_heap_change entry_at(const struct tkp_live_heap *heap, uint32_t position)
{
	if (position == 0)
		return (struct tkp_heap_change){ .kind = TICKPROF_HEAP_BEGIN,
						 .time_ns = heap->begin_ns,
						 .values.bytes = heap->interval };
	if (position > heap->origin_count)
		return *tkp_heap_change_at(heap, position - 1 - heap->origin_count);
	return (struct tkp_heap_change){ TICKPROF_HEAP_LIVE, position - 1, heap->begin_ns,
					 tkp_heap_origin_at(heap, position - 1)->at_begin };
}

static uint32_t define_thread(struct tkp_encoder *encoder, const struct tkp_estimator *estimator,
			      struct tkp_heap_origin *origin)
{
	const struct tkp_thread *thread = tkp_estimator_find_thread(estimator, origin->tid);

	return thread && thread->renames
		       ? tkp_encoder_define_thread(encoder, thread)
		       : tkp_encoder_define_thread_by_name(encoder, &origin->written_thread,
							   origin->tid, origin->thread_name);
}

static void put_blocks(struct tkp_output *out, uint32_t thread, struct tkp_location ids,
		       const struct tkp_heap_values *values)
{
	tkp_put_number(out, thread);
	tkp_put_number(out, ids.stack);
	tkp_put_number(out, ids.labels);
	tkp_put_number(out, values->samples);
	tkp_put_number(out, values->count);
	tkp_put_number(out, tkp_standard_deviation(values->bytes_variance));
	tkp_put_number(out, tkp_standard_deviation(values->count_variance));
}

uint32_t tkp_heap_record_add(struct tkp_encoder *encoder, const struct tkp_estimator *estimator,
			     struct tkp_live_heap *heap, uint32_t position, uint32_t resent_until)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	uint64_t time_ns = heap->begin_ns;
	size_t record;

	tkp_encoder_end_samples(encoder);
	if (!tkp_encoder_has_room(encoder))
		return position;
	encoder->last_ns = tkp_max(encoder->last_ns, heap->last_ns);
	record = tkp_record_begin(out, TKP_RECORD_HEAP);
	tkp_put_number(out, time_ns);
	for (; position < tkp_heap_record_end(heap) && tkp_encoder_has_room(encoder); position++) {
		struct tkp_heap_change entry = entry_at(heap, position);
		struct tkp_heap_origin *origin = tkp_heap_origin_at(heap, entry.origin);
		uint64_t step_us = (entry.time_ns - time_ns) / TKP_US;
		struct tkp_location ids = { 0 };
		uint32_t thread = 0;

		if (entry.kind == TICKPROF_HEAP_ALLOC && position < resent_until)
			entry.kind = TICKPROF_HEAP_LIVE;
		if (tkp_heap_kind_has_blocks(entry.kind)) {
			if (entry.values.samples == 0)
				continue;
			thread = define_thread(encoder, estimator, origin);
			if (!thread || !tkp_encoder_define_location(encoder, &heap->tables,
								    origin->location, &ids))
				break;
		}
		time_ns += step_us * TKP_US;
		tkp_put_number(out, entry.kind);
		tkp_put_number(out, step_us);
		tkp_put_number(out, entry.values.bytes);
		if (thread)
			put_blocks(out, thread, ids, &entry.values);
	}
	tkp_record_end(out, record);
	return position;
}
