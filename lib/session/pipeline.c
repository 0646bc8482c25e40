#include "session/pipeline.h"

#include "os/sys.h"
#include "session/modes.h"

/* The thread table gets one row for this many bytes of the memory limit. A row takes far less; the
 * rest is the estimator's. */
#define BYTES_A_THREAD TKP_KIB

size_t tkp_pipeline_memory(const struct tkp_settings *settings)
{
	struct tkp_mode mode = tkp_mode_of(settings);
	size_t size = mode.uses_captures ? tkp_arena_size(sizeof(struct tkp_captures)) : 0;

	for (size_t at = 0; at < mode.count; at++)
		size += tkp_arena_size(mode.types[at]->size);
	return size;
}

bool tkp_pipeline_init(struct tkp_pipeline *pipeline, struct tkp_arena *arena,
		       const struct tkp_settings *settings, const struct tkp_target *target,
		       size_t memory, bool is_deferred)
{
	struct tkp_mode mode = tkp_mode_of(settings);

	pipeline->settings = settings;
	pipeline->target = target;
	pipeline->estimator.cpu_period_ns = TKP_SECOND / settings->opts.hz;
	tkp_thread_table_init(&pipeline->threads, memory / BYTES_A_THREAD);
	if (!is_deferred && !tkp_estimator_init(&pipeline->estimator, &pipeline->threads, memory))
		return false;
	for (size_t at = 0; at < mode.count; at++) {
		pipeline->sources[at] = tkp_arena_take(arena, 1, mode.types[at]->size);
		*pipeline->sources[at] = (struct tkp_source){ mode.types[at], pipeline };
	}
	pipeline->source_count = mode.count;
	TKP_CALL_SOURCES(pipeline, init);
	if (!mode.uses_captures)
		return true;
	pipeline->captures = tkp_arena_take(arena, 1, sizeof *pipeline->captures);
	return tkp_captures_open(pipeline->captures, target, settings->opts.max_depth);
}

void tkp_pipeline_adopt(struct tkp_pipeline *pipeline, const struct tkp_starter *starter)
{
	struct tkp_estimator *estimator = &pipeline->estimator;
	struct tkp_thread *thread;

	if (!starter->tid || tkp_estimator_find_thread(estimator, starter->tid))
		return;
	thread = tkp_estimator_add_thread(estimator, starter->tid);
	if (thread)
		tkp_times_of(estimator, thread)->cpu_ns = starter->cpu_ns;
}

struct tkp_starter tkp_pipeline_start(struct tkp_pipeline *pipeline,
				      const struct tkp_schedule *schedule, bool since_fork)
{
	const struct tkp_target *target = pipeline->target;
	struct tkp_estimator *estimator = &pipeline->estimator;
	struct tkp_starter starter = { 0 };
	pid_t tid = tkp_gettid();

	pipeline->schedule = estimator->schedule = *schedule;
	pipeline->periods_ns[TKP_RATE_TICKS] = schedule->period_ns;
	if (!since_fork) {
		estimator->own_cpu_ns = target->profiler_cpu_ns(target);
		estimator->explained_cpu_ns = target->process_cpu_ns(target);
		if (!target->is_profiler_thread(target, tid) &&
		    target->thread_cpu_ns(target, tid, &starter.cpu_ns))
			starter.tid = tid;
	}
	TKP_CALL_SOURCES(pipeline, start, since_fork);
	return starter;
}

void tkp_pipeline_free(struct tkp_pipeline *pipeline)
{
	if (pipeline->captures)
		tkp_queue_close();
	tkp_estimator_free(&pipeline->estimator);
	tkp_thread_table_free(&pipeline->threads);
}
