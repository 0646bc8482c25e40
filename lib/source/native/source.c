#include "source/native/source.h"

#include "aggregate/states.h"
#include "source/native/sampler.h"

struct native_source {
	struct tkp_source source;
	struct tkp_native_sampler sampler;
	unsigned notices_given; /* the flusher's; a bit each */
};

static struct tkp_native_sampler *sampler_of(const struct tkp_source *source)
{
	return &((struct native_source *)source)->sampler;
}

static void init(struct tkp_source *source)
{
	tkp_sampler_init(sampler_of(source), source->pipeline);
}

static void begin_ticks(struct tkp_source *source)
{
	sampler_of(source)->use_perf = tkp_may_use_perf(source->pipeline->settings->opts.perf);
}

static uint64_t tick(struct tkp_source *source, const struct tkp_tick *tick)
{
	return tkp_sampler_round(sampler_of(source), tick->now_ns);
}

static void end_ticks(struct tkp_source *source)
{
	tkp_sampler_end(sampler_of(source));
}

static void give_notices(struct native_source *self)
{
	static const char *const texts[TKP_NOTICES] = {
		[TKP_NOTICE_NO_PROCFS] =
			"/proc/self/task cannot be read, so threads cannot be found; their CPU time shows as [unsampled]",
		[TKP_NOTICE_NO_PERF] =
			"TICKPROF_PERF=1, but perf_event_open failed; using CPU timers",
		[TKP_NOTICE_SIGNAL_TAKEN] =
			"the program handles or ignores our signal itself, and keeps it; set TICKPROF_SIGNAL to another one",
		[TKP_NOTICE_SIGNAL_BLOCKED] =
			"a thread blocks our signal and is sent none, so its CPU samples are missing or lack explicit frames; see TICKPROF_SIGNAL",
		[TKP_NOTICE_SMALL_STACK] =
			"a thread has too small a stack for signals and is sent none, so its CPU samples are missing or lack explicit frames",
		[TKP_NOTICE_NO_TIMER] =
			"timer_create failed for a thread (see RLIMIT_SIGPENDING), so its CPU samples are missing or lack explicit frames",
	};
	bool perf_demanded = self->source.pipeline->settings->opts.perf == TICKPROF_ON;
	unsigned fresh = atomic_load(&self->sampler.notices) & ~self->notices_given;

	self->notices_given |= fresh;
	for (unsigned notice = 0; notice < TKP_NOTICES; notice++) {
		if (fresh >> notice & 1 && (notice != TKP_NOTICE_NO_PERF || perf_demanded))
			tkp_log("%s", texts[notice]);
	}
}

/* A thread posts nothing while it stays in one state, so that time is added before a flush. */
static void drain(struct tkp_source *source, enum tkp_drain_reason reason)
{
	struct tkp_pipeline *pipeline = source->pipeline;

	give_notices((struct native_source *)source);
	if (reason == TKP_DRAIN_BUFFERS)
		return;
	TKP_EACH_THREAD (thread, &pipeline->threads, TKP_HELD_BY_FLUSHER) {
		tkp_states_extend(&pipeline->estimator, thread, pipeline->captures->read_ns);
		pipeline->make_room(pipeline);
	}
}

static void stacks_cleared(struct tkp_source *source)
{
	atomic_store(&sampler_of(source)->wants_stacks, true);
}

static enum tickprof_cpu_method cpu_method(const struct tkp_source *source)
{
	unsigned methods = atomic_load(&sampler_of(source)->methods);

	if (!(methods >> TICKPROF_CPU_TASK_CLOCK & 1))
		return methods ? TICKPROF_CPU_TIMERS : TICKPROF_CPU_CLOCKS;
	return methods >> TICKPROF_CPU_TIMERS & 1 ? TICKPROF_CPU_TASK_CLOCK_AND_TIMERS
						  : TICKPROF_CPU_TASK_CLOCK;
}

const struct tkp_source_type tkp_native_source = {
	.size = sizeof(struct native_source),
	.uses_captures = true,
	.init = init,
	.begin_ticks = begin_ticks,
	.tick = tick,
	.end_ticks = end_ticks,
	.drain = drain,
	.stacks_cleared = stacks_cleared,
	.cpu_method = cpu_method,
};
