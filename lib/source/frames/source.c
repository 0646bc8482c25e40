#include "source/frames/source.h"

#include "aggregate/marks.h"
#include "runtime/counters.h"
#include "runtime/workers.h"
#include "source/frames/drain.h"
#include "source/frames/probe.h"

/* This many intervals between ticks give their median to a percent or two. */
#define INTERVALS_WANTED 1024
/* The timer goes on ticking for this long after a thread last needed it. Woken from sleep, it would
 * miss the start of the next burst of work. */
#define LINGER_NS (500 * TKP_MS)

struct frames_source {
	struct tkp_source source;
	struct tkp_probes probes;
	struct tkp_frame_drain drain; /* the flusher's */

	/* The timer's. */
	const struct tkp_tick *tick;
	/* The likeliest so far to have had the timer's CPU at this tick. It is ticked last. */
	struct tkp_shadow_stack *preempted;
	struct tkp_finding preempted_finding;
	uint64_t linger_until_ns;
	uint64_t intervals;
};

static struct frames_source *self_of(const struct tkp_source *source)
{
	return (struct frames_source *)source;
}

static void arm(const struct tkp_settings *settings, const struct tkp_schedule *schedule)
{
	tkp_sampling_start(schedule, settings->opts.max_depth);
}

static void init(struct tkp_source *source)
{
	source->pipeline->estimator.uncovered_marker = TKP_MARKER_NO_FRAME;
	self_of(source)->drain.pipeline = source->pipeline;
	tkp_probes_init(&self_of(source)->probes, &source->pipeline->threads,
			&source->pipeline->schedule);
}

static void start(struct tkp_source *source, bool since_fork)
{
	if (!since_fork)
		tkp_frames_adopt_threads(source->pipeline);
}

static void begin_ticks(struct tkp_source *source)
{
	uint32_t perf = source->pipeline->settings->opts.perf;

	if (tkp_may_use_perf(perf))
		tkp_probes_allow_perf(&self_of(source)->probes, perf == TICKPROF_ON);
	atomic_store(&tkp_timer_measures_intervals, true);
}

/* Of the threads that took turns on one CPU, the tick fell in the first that ran past the timer's
 * wake-up. If none is known to have, the last to run is the likeliest. */
static bool is_likelier(const struct tkp_tick *tick, uint64_t until_ns, uint64_t other_until_ns)
{
	if (until_ns >= tick->woken_ns && other_until_ns >= tick->woken_ns)
		return until_ns < other_until_ns;
	return until_ns > other_until_ns;
}

static void tick_preempted(struct frames_source *self, uint32_t hits)
{
	if (self->preempted)
		tkp_shadow_tick(self->preempted, self->tick->count, hits, self->tick->last_due_ns);
	self->preempted = NULL;
}

static void tick_thread(void *context, struct tkp_shadow_stack *shadow)
{
	struct frames_source *self = context;
	const struct tkp_tick *tick = self->tick;
	struct tkp_finding finding = tkp_probe(&self->probes, shadow, tick);

	if (finding.needs_ticks)
		self->linger_until_ns = tick->now_ns + LINGER_NS;
	if (finding.dormant) {
		tkp_shadow_park(shadow, finding.cpu_ns);
	} else if (!finding.ran_until_ns) {
		tkp_shadow_tick(shadow, tick->count, finding.hits, tick->last_due_ns);
	} else if (self->preempted &&
		   !is_likelier(tick, finding.ran_until_ns, self->preempted_finding.ran_until_ns)) {
		tkp_shadow_tick(shadow, tick->count, 0, tick->last_due_ns);
	} else {
		tick_preempted(self, 0);
		self->preempted = shadow;
		self->preempted_finding = finding;
	}
}

static uint64_t tick(struct tkp_source *source, const struct tkp_tick *tick)
{
	struct frames_source *self = self_of(source);
	uint32_t visited;

	if (tick->count == 0)
		return 0;
	self->tick = tick;
	visited = tkp_shadows_visit_awake(tick_thread, self);
	tick_preempted(self, self->preempted_finding.hits);
	if (visited == 0 && tick->now_ns >= self->linger_until_ns && tkp_shadows_let_timer_sleep())
		return TKP_NEVER;
	if (++self->intervals == INTERVALS_WANTED)
		atomic_store(&tkp_timer_measures_intervals, false);
	return 0;
}

static void end_ticks(struct tkp_source *source)
{
	tkp_probes_end(&self_of(source)->probes);
}

static void drain(struct tkp_source *source, enum tkp_drain_reason reason)
{
	int error = tkp_probes_open_first_event(&self_of(source)->probes);

	if (error && source->pipeline->settings->opts.perf == TICKPROF_ON)
		tkp_log("TICKPROF_PERF=1, but perf_event_open failed: %s; using the portable method",
			tkp_error_text(error));
	tkp_frames_drain(&self_of(source)->drain, reason);
}

static void set_strides(struct tkp_source *source, const uint32_t strides[TKP_RATES])
{
	struct tkp_pipeline *pipeline = source->pipeline;
	uint64_t period_ns = pipeline->periods_ns[TKP_RATE_TICKS] * strides[TKP_RATE_TICKS];

	tkp_sampling_set_period(period_ns);
	atomic_store(&pipeline->new_period_ns, period_ns);
	tkp_eventcount_signal(&tkp_timer_wakeup);
}

static void strides_changed(struct tkp_source *source)
{
	struct tkp_estimator *estimator = &source->pipeline->estimator;

	tkp_marks_set_period(estimator,
			     source->pipeline->periods_ns[TKP_RATE_TICKS] *
				     estimator->strides[TKP_RATE_TICKS],
			     tkp_now_ns());
}

static enum tickprof_cpu_method cpu_method(const struct tkp_source *source)
{
	return tkp_probes_method(&self_of(source)->probes);
}

static void stop(struct tkp_source *source)
{
	tkp_probes_close_first_event(&self_of(source)->probes);
}

const struct tkp_source_type tkp_frames_source = {
	.size = sizeof(struct frames_source),
	.takes_early_ticks = true,
	.arm = arm,
	.init = init,
	.start = start,
	.begin_ticks = begin_ticks,
	.tick = tick,
	.end_ticks = end_ticks,
	.drain = drain,
	.set_strides = set_strides,
	.strides_changed = strides_changed,
	.cpu_method = cpu_method,
	.stop = stop,
	.disarm = tkp_sampling_stop,
	.after_fork = tkp_sampling_stop,
};
