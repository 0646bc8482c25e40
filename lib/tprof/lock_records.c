#include "tprof/lock_records.h"

#include "aggregate/heap_estimate.h"

uint32_t tkp_lock_records_end(const struct tkp_lock_window *window)
{
	return window ? window->samples.count : 0;
}

static uint32_t define_thread(struct tkp_encoder *encoder, const struct tkp_estimator *estimator,
			      pid_t tid)
{
	const struct tkp_thread *thread = tkp_estimator_find_thread(estimator, tid);

	return tkp_encoder_define_thread(encoder, thread ? thread : estimator->others);
}

static bool put_sample(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
		       const struct tkp_lock_sample *sample)
{
	struct tkp_output *out = &encoder->sections[TKP_EVENTS];
	struct tkp_method *module = sample->module ? tkp_method_get(sample->module) : NULL;
	uint32_t thread = define_thread(encoder, estimator, sample->tid);
	double ns = (double)sample->ns;
	struct tkp_location ids;
	size_t record;

	if (!tkp_encoder_has_room(encoder, 0) || !thread ||
	    !tkp_encoder_define_location(encoder, &estimator->tables, sample->location, &ids) ||
	    (module && !tkp_encoder_define_module(encoder, module)))
		return false;
	record = tkp_record_begin(out, TKP_RECORD_LOCK);
	tkp_put_number(out, sample->kind);
	tkp_put_number(out, (encoder->last_ns - sample->time_ns) / TKP_US);
	tkp_put_number(out, thread);
	tkp_put_number(out, ids.stack);
	tkp_put_number(out, ids.labels);
	tkp_put_number(out, ids.request);
	tkp_put_number(out, sample->lock);
	tkp_put_number(out, module ? module->written.id : 0);
	tkp_put_number(out, sample->module_address);
	tkp_put_number(out, sample->ns);
	tkp_put_number(out, tkp_standard_deviation(ns * ns * (1 - sample->chance)));
	tkp_put_number(out, sample->count);
	if (sample->kind == TICKPROF_LOCK_OPEN_WAIT) {
		tkp_put_number(out, (uint32_t)sample->holder_tid);
		tkp_put_number(out, sample->has_timeout);
	}
	tkp_record_end(out, record);
	return true;
}

uint32_t tkp_lock_records_add(struct tkp_encoder *encoder, struct tkp_estimator *estimator,
			      const struct tkp_lock_window *window, uint32_t position)
{
	tkp_encoder_end_samples(encoder, window->last_ns);
	while (position < window->samples.count &&
	       put_sample(encoder, estimator,
			  TKP_ARRAY_AT(&window->samples, struct tkp_lock_sample, position)))
		position++;
	return position;
}
