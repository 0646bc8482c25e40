#include "session/flusher.h"

#include "os/eventcount.h"
#include "session/modes.h"

static enum tickprof_cpu_method cpu_method(const struct tkp_pipeline *pipeline)
{
	for (size_t at = 0; at < pipeline->source_count; at++) {
		const struct tkp_source *source = pipeline->sources[at];

		if (source->type->cpu_method)
			return source->type->cpu_method(source);
	}
	return TICKPROF_CPU_UNKNOWN;
}

static void write_window(struct tkp_flusher *flusher, enum tkp_drain_reason reason)
{
	static const struct tkp_modules no_modules;
	static const struct tkp_sites no_sites;
	struct tkp_pipeline *pipeline = &flusher->pipeline;
	const uint32_t *strides = pipeline->estimator.strides;
	struct tkp_window window = {
		.estimator = &pipeline->estimator,
		.heap = pipeline->heap,
		.requests = pipeline->requests,
		.locks = pipeline->locks,
		.modules = pipeline->captures ? &pipeline->captures->unwinder.modules : &no_modules,
		.sites = pipeline->captures
				 ? &pipeline->captures->unwinder.code_cache.generated.sites
				 : &no_sites,
		.timing = { .period_ns = TKP_SECOND / pipeline->settings->opts.hz,
			    .wall_period_ns = pipeline->periods_ns[TKP_RATE_TICKS],
			    .budget_ppm = flusher->throttle.budget.ppm,
			    .cpu_stride =
				    strides[pipeline->periods_ns[TKP_RATE_CPU] ? TKP_RATE_CPU
									       : TKP_RATE_TICKS],
			    .wall_stride = strides[TKP_RATE_TICKS],
			    .flush_ns = pipeline->settings->opts.flush_ns,
			    .median_ns = tkp_counter(TKP_MEDIAN_INTERVAL_NS),
			    .cpu_method = cpu_method(pipeline) },
		/* A host flushes before it drops its privileges, so open the file while that is
		 * still allowed. */
		.starts_file = reason == TKP_DRAIN_FOR_ASKED_FLUSH && pipeline->captures,
	};
	int error;

	tkp_clocks_close_window(pipeline, reason == TKP_DRAIN_FOR_LAST_FLUSH);
	tkp_throttle_count_time(&flusher->throttle, pipeline);
	error = tkp_writer_write(&flusher->writer, &window);
	if (error)
		flusher->error = error;
	TKP_CALL_SOURCES(pipeline, next_window);
	if (!tkp_estimator_next_window(&pipeline->estimator))
		return;
	tkp_writer_restart(&flusher->writer);
	TKP_CALL_SOURCES(pipeline, stacks_cleared);
}

static void make_room(struct tkp_pipeline *pipeline)
{
	bool has_room = tkp_estimator_reserve(&pipeline->estimator);

	for (size_t at = 0; has_room && at < pipeline->source_count; at++) {
		struct tkp_source *source = pipeline->sources[at];

		has_room = !source->type->reserve || source->type->reserve(source);
	}
	if (!has_room)
		write_window((struct tkp_flusher *)pipeline, TKP_DRAIN_BUFFERS);
}

void tkp_flusher_begin(struct tkp_flusher *flusher, enum tkp_history history)
{
	flusher->pipeline.make_room = make_room;
	tkp_clocks_begin(&flusher->pipeline, history);
	tkp_throttle_begin(&flusher->throttle, &flusher->pipeline);
	TKP_CALL_SOURCES(&flusher->pipeline, begin_flushes);
}

/* The timer publishes the queue, and a requested flush must include every sample so far. */
static bool needs_round(const struct tkp_pipeline *pipeline, enum tkp_drain_reason reason)
{
	for (size_t at = 0; at < pipeline->source_count; at++) {
		const struct tkp_source *source = pipeline->sources[at];

		if (source->type->needs_round && source->type->needs_round(source, reason))
			return true;
	}
	return reason >= TKP_DRAIN_FOR_ASKED_FLUSH;
}

static uint64_t early_flush_due_ns(const struct tkp_pipeline *pipeline)
{
	uint64_t due_ns = TKP_NEVER;

	for (size_t at = 0; at < pipeline->source_count; at++) {
		const struct tkp_source *source = pipeline->sources[at];

		if (source->type->flush_due_ns)
			due_ns = tkp_min(due_ns, source->type->flush_due_ns(source));
	}
	return due_ns;
}

static void drain_captures(struct tkp_flusher *flusher, enum tkp_drain_reason reason)
{
	struct tkp_pipeline *pipeline = &flusher->pipeline;

	if (needs_round(pipeline, reason))
		tkp_timer_catch_up(flusher->timer);
	if (reason == TKP_DRAIN_FOR_LAST_FLUSH)
		tkp_captures_publish_last(pipeline->captures);
	tkp_captures_read_modules(pipeline->captures);
	do
		make_room(pipeline);
	while (tkp_captures_deliver_next(pipeline->captures, pipeline));
}

static void flush(struct tkp_flusher *flusher, enum tkp_drain_reason reason)
{
	uint64_t began_ns = 0;
	uint64_t ended_ns = 0;

	tkp_thread_cpu_ns(0, &began_ns);
	TKP_CALL_SOURCES(&flusher->pipeline, drain, reason);
	write_window(flusher, reason);
	tkp_thread_cpu_ns(0, &ended_ns);
	flusher->throttle.flushes_ns += tkp_sat_sub(ended_ns, began_ns);
}

int tkp_flusher_drain(struct tkp_flusher *flusher, enum tkp_drain_reason reason)
{
	struct tkp_pipeline *pipeline = &flusher->pipeline;
	/* First, since draining takes longest just when the rates are too high. */
	bool has_new_rates = reason != TKP_DRAIN_FOR_LAST_FLUSH &&
			     tkp_throttle_review(&flusher->throttle, pipeline);

	flusher->error = 0;
	if (reason == TKP_DRAIN_BUFFERS && tkp_now_ns() >= early_flush_due_ns(pipeline))
		reason = TKP_DRAIN_FOR_DUE_FLUSH;
	if (pipeline->captures)
		drain_captures(flusher, reason);
	if (reason == TKP_DRAIN_BUFFERS) {
		TKP_CALL_SOURCES(pipeline, drain, reason);
		if (has_new_rates || (pipeline->estimator.count > 0 &&
				      tkp_estimator_is_crowded(&pipeline->estimator)))
			reason = TKP_DRAIN_FOR_DUE_FLUSH;
	}
	if (reason != TKP_DRAIN_BUFFERS)
		flush(flusher, reason);
	if (has_new_rates)
		tkp_throttle_apply(&flusher->throttle, pipeline);
	return flusher->error;
}

uint64_t tkp_flusher_due_ns(const struct tkp_flusher *flusher)
{
	return tkp_min(tkp_throttle_due_ns(&flusher->throttle, &flusher->pipeline),
		       early_flush_due_ns(&flusher->pipeline));
}

int tkp_flusher_end(struct tkp_flusher *flusher)
{
	struct tkp_pipeline *pipeline = &flusher->pipeline;
	struct tkp_sink *sink = flusher->writer.sink;

	tkp_sources_disarm();
	TKP_CALL_SOURCES(pipeline, stop);
	if (pipeline->captures)
		tkp_unwinder_free(&pipeline->captures->unwinder);
	return sink->close ? sink->close(sink) : 0;
}
