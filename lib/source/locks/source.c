#include "source/locks/source.h"

#include "runtime/counters.h"
#include "runtime/log.h"
#include "source/locks/hooks.h"
#include "source/locks/open_waits.h"
#include "source/locks/sampler.h"

#define SAMPLES_A_PERIOD 4
#define SAMPLES_MAX 16384
#define KNOWN_RELEASES 1024

/* The flusher's. */
struct locks_source {
	struct tkp_source source;
	struct tkp_lock_window window;
	uint32_t window_number;
	uint64_t random;
	struct tkp_buffer_map item; /* for the capture of an open wait */
	/* The latest sampled releases, for their handovers. */
	struct known_release {
		uint32_t number;
		uint32_t window_number;
		uint32_t sample;
		pid_t tid;
		struct tkp_location location;
	} releases[KNOWN_RELEASES];
};

static bool is_prepared; /* under the session lock */

static struct locks_source *self_of(const struct tkp_source *source)
{
	return (struct locks_source *)source;
}

static struct locks_source *self_in(const struct tkp_pipeline *pipeline)
{
	return (struct locks_source *)((char *)pipeline->locks -
				       offsetof(struct locks_source, window));
}

static uint64_t period_of(const struct tkp_settings *settings)
{
	return TKP_SECOND / settings->opts.hz / SAMPLES_A_PERIOD;
}

static void prepare(const struct tkp_settings *settings, bool is_at_load)
{
	int error = is_prepared ? 0 : tkp_interpose(&tkp_lock_hooks);

	(void)settings;
	if (!error && !is_prepared)
		tkp_lock_hooks_allow_tries();
	if (error)
		tkp_log("pthread's locks cannot be seen, since %s; there are only the waits that the program reports with tickprof_lock_wait_begin()",
			tkp_interpose_cause(error));
	else if (!is_at_load && !is_prepared)
		tkp_log("locks were switched on while the program ran; waits that had begun by then are unknown");
	is_prepared = true;
}

static void arm(const struct tkp_settings *settings, const struct tkp_schedule *schedule)
{
	(void)schedule;
	tkp_lock_sampler_set_explicit(settings->opts.native != TICKPROF_ON);
	tkp_lock_sampler_set_period(period_of(settings));
}

static void disarm(void)
{
	tkp_lock_sampler_set_period(0);
}

static void retire(void)
{
	is_prepared = false;
	tkp_interpose_bypass(&tkp_lock_hooks);
}

static void start(struct tkp_source *source, bool since_fork)
{
	(void)since_fork;
	source->pipeline->locks = &self_of(source)->window;
	source->pipeline->periods_ns[TKP_RATE_LOCKS] = period_of(source->pipeline->settings);
	self_of(source)->random = source->pipeline->schedule.seed;
}

static bool needs_round(const struct tkp_source *source, enum tkp_drain_reason reason)
{
	return reason != TKP_DRAIN_BUFFERS &&
	       source->pipeline->settings->opts.native != TICKPROF_ON &&
	       (tkp_queue_head() != tkp_queue_tail() || tkp_lock_waits_are_open());
}

static bool reserve(struct tkp_source *source)
{
	return self_of(source)->window.samples.count < SAMPLES_MAX;
}

/* NULL without memory. */
static struct tkp_lock_sample *add_sample(struct locks_source *self, struct tkp_lock_sample sample)
{
	struct tkp_pipeline *pipeline = self->source.pipeline;
	const struct tkp_module *module =
		tkp_module_with_data_at(&pipeline->captures->unwinder.modules, sample.lock);
	struct tkp_lock_sample *added = tkp_array_add(&self->window.samples, sizeof *added);

	if (!added) {
		tkp_count(TICKPROF_LOSS_LOCK, 1);
		return NULL;
	}
	*added = sample;
	if (module && module->identity != TKP_MARKER_OVERFLOW) {
		added->module = module->identity;
		added->module_address = sample.lock - module->facts.bias;
	}
	self->window.last_ns = tkp_max(self->window.last_ns, sample.time_ns);
	return added;
}

static struct tkp_lock_item told_in(const struct tkp_item *item)
{
	const struct tkp_capture *capture = tkp_item_body(item);
	struct tkp_lock_item told;

	memcpy(&told, item->value ? capture->for_source : tkp_item_body(item), sizeof told);
	return told;
}

/* Its stack is [lost] until the caller knows better. */
static struct tkp_lock_sample weigh(const struct tkp_item *item, enum tickprof_lock_kind kind)
{
	struct tkp_lock_item told = told_in(item);
	uint32_t weight = (uint32_t)told.release;

	return (struct tkp_lock_sample){ .kind = kind,
					 .tid = item->tid,
					 .time_ns = item->time_ns,
					 .location.stack = tkp_marker_stack(TKP_MARKER_LOST),
					 .lock = told.lock,
					 .ns = tkp_mul_div(told.ns, weight, TKP_LOCK_WEIGHT_ONE),
					 .chance = (double)TKP_LOCK_WEIGHT_ONE / weight };
}

static struct tkp_lock_sample *add_capture(struct tkp_pipeline *pipeline,
					   const struct tkp_item *item,
					   enum tickprof_lock_kind kind)
{
	struct locks_source *self = self_in(pipeline);
	struct tkp_lock_sample sample = weigh(item, kind);
	struct tkp_lock_item told = told_in(item);
	uint64_t began_ns = tkp_now_ns();

	/* Rounded at random, so that it is right on average. */
	sample.count = ((uint32_t)told.release + tkp_mix(self->random++) % TKP_LOCK_WEIGHT_ONE) /
		       TKP_LOCK_WEIGHT_ONE;
	if (item->value) {
		tkp_captures_unwind_caller(pipeline->captures, item, told.return_address);
		sample.location = tkp_captures_merge(pipeline->captures,
						     &pipeline->estimator.tables, item, 0);
	}
	tkp_cost_in_own_thread(TKP_RATE_LOCKS, tkp_min(tkp_now_ns() - began_ns, TKP_COST_MAX_NS));
	return add_sample(self, sample);
}

/* An item of a run that had locks on may reach the next one. */
void tkp_on_lock_wait(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	if (pipeline->locks)
		add_capture(pipeline, item, TICKPROF_LOCK_WAIT);
}

void tkp_on_lock_release(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	const struct tkp_lock_sample *sample =
		pipeline->locks ? add_capture(pipeline, item, TICKPROF_LOCK_HOLD) : NULL;
	uint32_t number = (uint32_t)(told_in(item).release >> 32);

	if (sample)
		self_in(pipeline)->releases[number % KNOWN_RELEASES] =
			(struct known_release){ number, self_in(pipeline)->window_number,
						pipeline->locks->samples.count - 1, sample->tid,
						sample->location };
}

void tkp_on_lock_handover(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_lock_sample sample = weigh(item, TICKPROF_LOCK_HOLD);
	uint32_t number = (uint32_t)(told_in(item).release >> 32);
	const struct known_release *release;
	struct locks_source *self;

	if (!pipeline->locks)
		return;
	self = self_in(pipeline);
	release = &self->releases[number % KNOWN_RELEASES];
	sample.tid = 0;
	if (!number) {
		sample.location.stack = tkp_marker_stack(TKP_MARKER_UNSAMPLED);
	} else if (release->number == number && release->window_number == self->window_number) {
		TKP_ARRAY_AT(&self->window.samples, struct tkp_lock_sample, release->sample)->ns +=
			sample.ns;
		return;
	} else if (release->number == number) {
		sample.tid = release->tid;
		sample.location = release->location;
	}
	add_sample(self, sample);
}

static void add_open_wait(struct locks_source *self, const struct tkp_open_wait *wait)
{
	struct tkp_lock_sample sample = { .kind = TICKPROF_LOCK_WAIT,
					  .tid = wait->tid,
					  .time_ns = wait->now_ns,
					  .location = wait->location,
					  .lock = wait->start.lock,
					  .ns = wait->unwritten_ns,
					  .chance = 1 };

	add_sample(self, sample);
	sample.kind = TICKPROF_LOCK_OPEN_WAIT;
	sample.ns = wait->age_ns;
	sample.holder_tid = wait->holder_tid;
	sample.has_timeout = wait->start.has_timeout;
	add_sample(self, sample);
}

static void drain(struct tkp_source *source, enum tkp_drain_reason reason)
{
	struct locks_source *self = self_of(source);
	struct tkp_pipeline *pipeline = source->pipeline;
	struct tkp_open_wait wait;

	if (reason == TKP_DRAIN_BUFFERS || !tkp_lock_waits_are_open() ||
	    !tkp_reserve(&self->item, sizeof(struct tkp_item) + TKP_CAPTURE_SIZE_MAX))
		return;
	TKP_EACH_SHADOW (shadow) {
		pipeline->make_room(pipeline);
		if (tkp_open_wait_take(pipeline, shadow, self->item.base, &wait))
			add_open_wait(self, &wait);
	}
}

static void next_window(struct tkp_source *source)
{
	self_of(source)->window.samples.count = 0;
	self_of(source)->window_number++;
	tkp_lock_hooks_forget_contention();
}

static void stacks_cleared(struct tkp_source *source)
{
	memset(self_of(source)->releases, 0, sizeof self_of(source)->releases);
}

static void set_strides(struct tkp_source *source, const uint32_t strides[TKP_RATES])
{
	tkp_lock_sampler_set_period(period_of(source->pipeline->settings) *
				    strides[TKP_RATE_LOCKS]);
}

static void stop(struct tkp_source *source)
{
	tkp_release(&self_of(source)->window.samples.memory);
	tkp_release(&self_of(source)->item);
}

static void after_fork(void)
{
	disarm();
	if (tkp_lock_hooks.has_searched)
		tkp_lock_sampler_after_fork();
}

const struct tkp_source_type tkp_locks_source = {
	.size = sizeof(struct locks_source),
	.uses_captures = true,
	.prepare = prepare,
	.arm = arm,
	.start = start,
	.needs_round = needs_round,
	.reserve = reserve,
	.drain = drain,
	.next_window = next_window,
	.stacks_cleared = stacks_cleared,
	.set_strides = set_strides,
	.stop = stop,
	.disarm = disarm,
	.retire = retire,
	.after_fork = after_fork,
};
