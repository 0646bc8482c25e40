#include "session/timer.h"

#include <sys/prctl.h>

#include "os/safe_read.h"
#include "os/slice.h"
#include "runtime/counters.h"
#include "runtime/workers.h"

#define LEAD_MAX_NS (100 * TKP_US)
#define REVIEW_WAIT_MAX_NS (500 * TKP_MS)
#define CATCH_UP_NS (100 * TKP_MS)

/* The timer wakes early by `lead_ns`, which tracks its median wake-up latency in steps of a
 * microsecond a tick. */
static uint64_t adjust_lead(uint64_t lead_ns, const struct tkp_tick *tick)
{
	if (tick->now_ns <= tick->due_ns)
		return tkp_sat_sub(lead_ns, TKP_US);
	return tkp_min(lead_ns + TKP_US, tkp_min(LEAD_MAX_NS, tick->period_ns / 4));
}

static void keep_statistics(struct tkp_timer *timer, uint64_t first, uint64_t previous_ns,
			    const struct tkp_tick *tick)
{
	const struct tkp_schedule *schedule = &timer->pipeline->schedule;
	uint64_t overdue = tkp_ticks_due(schedule, tick->now_ns - schedule->period_ns / 2);

	tkp_count(TKP_TICKS, tick->count);
	if (overdue > first)
		tkp_count(TKP_LATE_TICKS, overdue - first);
	if (previous_ns && schedule->period_ns == timer->pipeline->periods_ns[TKP_RATE_TICKS]) {
		tkp_median_add(&timer->median, tick->now_ns - previous_ns);
		tkp_counter_set(TKP_MEDIAN_INTERVAL_NS, tkp_median_get(&timer->median));
	}
}

/* Returns the time before which no source needs another tick. */
static uint64_t do_round(struct tkp_timer *timer, const struct tkp_tick *tick)
{
	struct tkp_pipeline *pipeline = timer->pipeline;
	uint64_t needed_ns = TKP_NEVER;

	for (size_t at = 0; at < pipeline->source_count; at++) {
		struct tkp_source *source = pipeline->sources[at];

		if (source->type->tick)
			needed_ns = tkp_min(needed_ns, source->type->tick(source, tick));
	}
	if (pipeline->captures)
		tkp_captures_publish(pipeline->captures, tick->now_ns);
	tkp_cost_in_own_thread(TKP_RATE_TICKS, tkp_now_ns() - tick->now_ns);
	return needed_ns;
}

static void do_extra_round(struct tkp_timer *timer, bool precedes_flush)
{
	do_round(timer, &(struct tkp_tick){ .precedes_flush = precedes_flush,
					    .now_ns = tkp_now_ns(),
					    .period_ns = timer->pipeline->schedule.period_ns });
}

static bool may_tick_early(const struct tkp_pipeline *pipeline)
{
	for (size_t at = 0; at < pipeline->source_count; at++) {
		if (pipeline->sources[at]->type->tick &&
		    !pipeline->sources[at]->type->takes_early_ticks)
			return false;
	}
	return true;
}

/* Returns whether there was a new one. */
static bool take_new_period(struct tkp_pipeline *pipeline)
{
	uint64_t period_ns = atomic_exchange(&pipeline->new_period_ns, 0);

	if (period_ns)
		pipeline->schedule.period_ns = period_ns;
	return period_ns != 0;
}

/* Rounds are dearest just when the flusher is slowest to lower their rate. */
static void await_review(struct tkp_timer *timer)
{
	uint64_t deadline_ns = tkp_now_ns() + REVIEW_WAIT_MAX_NS;

	TKP_AWAIT(&tkp_timer_wakeup,
		  !tkp_cost_awaits_review() || atomic_load(&timer->stopping) ||
			  atomic_load(&timer->wants_round),
		  deadline_ns);
}

static void keep_ticking(struct tkp_timer *timer, bool from_first_tick)
{
	const struct tkp_schedule *schedule = &timer->pipeline->schedule;
	uint64_t next = from_first_tick ? 0 : tkp_ticks_due(schedule, tkp_now_ns());
	bool leads = may_tick_early(timer->pipeline);
	uint64_t previous_ns = 0;
	uint64_t lead_ns = 0;

	for (;;) {
		unsigned read = tkp_eventcount_read(&tkp_timer_wakeup);
		struct tkp_tick tick = { .due_ns = tkp_tick_instant(schedule, next),
					 .period_ns = schedule->period_ns };
		uint64_t needed_ns;

		if (atomic_load(&timer->stopping))
			return;
		if (take_new_period(timer->pipeline)) {
			next = tkp_ticks_due(schedule, tkp_now_ns());
			previous_ns = 0;
			continue;
		}
		if (atomic_exchange(&timer->wants_round, false)) {
			do_extra_round(timer, true);
			tkp_eventcount_signal(&timer->round_done);
		}
		if (tkp_take_round_request()) {
			do_extra_round(timer, false);
			/* It may have found a use for the ticks that were to be skipped. */
			next = tkp_min(next, tkp_ticks_due(schedule, tkp_now_ns()));
			continue;
		}
		tick.woken_ns = tick.due_ns - lead_ns;
		if (tkp_eventcount_wait(&tkp_timer_wakeup, read, tick.woken_ns))
			continue;
		tick.now_ns = tkp_now_ns();
		tick.count = tkp_ticks_due(schedule, tkp_max(tick.now_ns, tick.due_ns)) - next;
		tick.last_due_ns = tkp_tick_instant(schedule, next + tick.count - 1);
		lead_ns = leads ? adjust_lead(lead_ns, &tick) : 0;
		needed_ns = do_round(timer, &tick);
		if (needed_ns == TKP_NEVER) {
			tkp_eventcount_wait(&tkp_timer_wakeup, read, TKP_NEVER);
			next = tkp_ticks_due(schedule, tkp_now_ns());
			previous_ns = 0;
			continue;
		}
		await_review(timer);
		keep_statistics(timer, next, previous_ns, &tick);
		next += tick.count;
		previous_ns = tick.now_ns;
		if (needed_ns > tick.now_ns + schedule->period_ns) {
			next = tkp_max(next, tkp_ticks_due(schedule, needed_ns));
			previous_ns = 0;
		}
	}
}

void tkp_timer_prepare(struct tkp_timer *timer)
{
	struct tkp_pipeline *pipeline = timer->pipeline;
	/* Some seccomp filters kill the process for a call that they do not list. */
	bool unfiltered = !tkp_may_be_filtered();

	/* With slack, our wake-ups would coincide with the host's own. */
	TKP_SYS(SYS_prctl, PR_SET_TIMERSLACK, 1);
	if (unfiltered || pipeline->settings->opts.perf == TICKPROF_ON)
		tkp_ask_for_short_slices();
	tkp_safe_read_allow_direct(unfiltered);
}

void tkp_timer_run(struct tkp_timer *timer, bool was_deferred)
{
	struct tkp_pipeline *pipeline = timer->pipeline;

	TKP_CALL_SOURCES(pipeline, begin_ticks);
	if (!was_deferred || tkp_ticks_due(&pipeline->schedule, tkp_now_ns()) == 0)
		do_extra_round(timer, false);
	keep_ticking(timer, was_deferred);
	TKP_CALL_SOURCES(pipeline, end_ticks);
}

void tkp_timer_catch_up(struct tkp_timer *timer)
{
	unsigned read = tkp_eventcount_read(&timer->round_done);

	atomic_store(&timer->wants_round, true);
	tkp_eventcount_signal(&tkp_timer_wakeup);
	tkp_eventcount_wait(&timer->round_done, read, tkp_now_ns() + CATCH_UP_NS);
}

void tkp_timer_stop(struct tkp_timer *timer)
{
	atomic_store(&timer->stopping, true);
	tkp_eventcount_signal(&tkp_timer_wakeup);
}
