#include "tprof/request_records.h"

uint32_t tkp_request_records_end(const struct tkp_request_window *window)
{
	return window ? window->names.count + window->requests.count : 0;
}

static bool put_latencies(struct tkp_encoder *encoder, const struct tkp_request_window *window,
			  const struct tkp_name_latencies *name)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	uint32_t next = 0;
	size_t record;

	if (!tkp_encoder_has_room(encoder, 3 * TKP_NUMBER_MAX * name->count))
		return false;
	record = tkp_record_begin(out, TKP_RECORD_LATENCIES);
	tkp_put_text(out, name->name);
	tkp_put_number(out, tkp_sat_sub(window->end_ns, window->begin_ns));
	tkp_put_number(out, name->max_ns);
	tkp_put_number(out, name->open);
	tkp_put_number(out, name->count);
	for (uint32_t at = name->first; at < name->first + name->count; at++) {
		const struct tkp_latency_count *count =
			TKP_ARRAY_AT(&window->counts, struct tkp_latency_count, at);

		tkp_put_number(out, count->bucket - next);
		tkp_put_number(out, count->count);
		tkp_put_number(out, count->queued_ns);
		next = count->bucket + 1;
	}
	tkp_record_end(out, record);
	return true;
}

static bool put_request(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
			const struct tkp_told_request *request)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	struct tkp_label_set *labels =
		tkp_stack_table_label_set(&estimator->tables, request->labels);
	size_t record;

	if (!tkp_encoder_has_room(encoder, 0) || !tkp_encoder_define_labels(encoder, labels))
		return false;
	record = tkp_record_begin(out, TKP_RECORD_REQUEST);
	tkp_put_number(out, request->number);
	tkp_put_number(out, request->is_open);
	tkp_put_text(out, request->name);
	tkp_put_text(out, request->id);
	tkp_put_number(out, labels->written.id);
	tkp_put_number(out, (uint32_t)request->tid);
	tkp_put_number(out, request->begin_ns);
	tkp_put_number(out, request->duration_ns);
	tkp_put_number(out, request->queued_ns);
	tkp_record_end(out, record);
	return true;
}

uint32_t tkp_request_records_add(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
				 const struct tkp_request_window *window, uint32_t position)
{
	tkp_encoder_end_samples(encoder, window->end_ns);
	for (; position < window->names.count; position++) {
		if (!put_latencies(
			    encoder, window,
			    TKP_ARRAY_AT(&window->names, struct tkp_name_latencies, position)))
			return position;
	}
	while (position < tkp_request_records_end(window) &&
	       put_request(encoder, estimator,
			   TKP_ARRAY_AT(&window->requests, struct tkp_told_request,
					position - window->names.count)))
		position++;
	return position;
}
