#include "session/timer.h"

#include <sys/prctl.h>

#include "os/procfs.h"
#include "os/safe_read.h"
#include "os/slice.h"
#include "runtime/counters.h"

#define LEAD_MAX_NS (100 * TKP_US)
/* Enough to give the median to a percent or two. */
#define INTERVALS_WANTED 1024
/* Woken from rest, the timer would miss the start of the next burst. */
#define LINGER_NS (500 * TKP_MS)

static void visit(void *context, struct tkp_shadow_stack *shadow)
{
	struct tkp_tick *tick = context;
	struct tkp_finding finding = tkp_probe(shadow, tick);

	if (finding.dormant)
		tkp_shadow_park(shadow, finding.cpu_ns);
	else
		tkp_shadow_tick(shadow, tick->count, finding.hits, tick->last_due_ns);
}

uint32_t tkp_timer_visit_shadows(struct tkp_tick *tick)
{
	return tkp_shadows_visit_awake(visit, tick);
}

/* Follows the median of the time that the timer takes to wake, a microsecond a tick. */
static uint64_t adjust_lead(uint64_t lead_ns, const struct tkp_tick *tick)
{
	if (tick->now_ns <= tick->due_ns)
		return tkp_sat_sub(lead_ns, TKP_US);
	return tkp_min(lead_ns + TKP_US, tkp_min(LEAD_MAX_NS, tick->period_ns / 4));
}

static void keep_statistics(struct tkp_timer *timer, uint64_t first, uint64_t previous_ns,
			    const struct tkp_tick *tick)
{
	const struct tkp_schedule *schedule = &timer->schedule;
	uint64_t overdue = tkp_ticks_due(schedule, tick->now_ns - schedule->period_ns / 2);

	tkp_count(TKP_TICKS, tick->count);
	if (overdue > first)
		tkp_count(TKP_LATE_TICKS, overdue - first);
	if (previous_ns) {
		tkp_median_add(&timer->median, tick->now_ns - previous_ns);
		tkp_counter_set(TKP_MEDIAN_INTERVAL_NS, tkp_median_get(&timer->median));
		if (timer->median.count == INTERVALS_WANTED)
			atomic_store(&tkp_timer_measures_intervals, false);
	}
}

/* Returns the time before which the timer is of no use; TKP_NEVER until a shadow stack wakes. */
static uint64_t deliver(struct tkp_timer *timer, struct tkp_tick *tick, uint64_t *linger_until_ns)
{
	uint32_t awake;

	if (timer->sampler)
		return tkp_sampler_round(timer->sampler);
	awake = tkp_timer_visit_shadows(tick);
	if (tick->needed)
		*linger_until_ns = tick->now_ns + LINGER_NS;
	return awake > 0 || tick->now_ns < *linger_until_ns ? 0 : TKP_NEVER;
}

static void keep_ticking(struct tkp_timer *timer)
{
	const struct tkp_schedule *schedule = &timer->schedule;
	uint64_t next = tkp_ticks_due(schedule, tkp_now_ns());
	uint64_t linger_until_ns = 0;
	uint64_t previous_ns = 0;
	uint64_t lead_ns = 0;

	for (;;) {
		unsigned read = tkp_eventcount_read(&tkp_timer_wakeup);
		struct tkp_tick tick = { .due_ns = tkp_tick_instant(schedule, next),
					 .period_ns = schedule->period_ns };
		uint64_t rest_until_ns;

		if (atomic_load(&timer->stopping))
			return;
		if (timer->sampler && atomic_load(&timer->sampler->wants_round))
			tkp_sampler_round(timer->sampler);
		tick.woken_ns = tick.due_ns - lead_ns;
		if (tkp_eventcount_wait(&tkp_timer_wakeup, read, tick.woken_ns))
			continue;
		tick.now_ns = tkp_now_ns();
		tick.count = tkp_ticks_due(schedule, tkp_max(tick.now_ns, tick.due_ns)) - next;
		tick.last_due_ns = tkp_tick_instant(schedule, next + tick.count - 1);
		/* The sampler dates what it sees by the clock, and so must not be early. */
		lead_ns = timer->sampler ? 0 : adjust_lead(lead_ns, &tick);
		rest_until_ns = deliver(timer, &tick, &linger_until_ns);
		if (rest_until_ns == TKP_NEVER) {
			tkp_shadows_await_waking(read);
			next = tkp_ticks_due(schedule, tkp_now_ns());
			previous_ns = 0;
			continue;
		}
		keep_statistics(timer, next, previous_ns, &tick);
		next += tick.count;
		previous_ns = tick.now_ns;
		if (rest_until_ns > tick.now_ns + schedule->period_ns) {
			next = tkp_max(next, tkp_ticks_due(schedule, rest_until_ns));
			previous_ns = 0;
		}
	}
}

void tkp_timer_run(struct tkp_timer *timer)
{
	/* Some filters kill the process for a call that they do not list. */
	bool may_try = timer->perf == TICKPROF_ON || !tkp_may_be_filtered();
	bool use_perf = may_try && timer->perf != TICKPROF_OFF;

	/* With slack, our wake-ups would gather on the host's own. */
	TKP_SYS(SYS_prctl, PR_SET_TIMERSLACK, 1);
	if (may_try)
		tkp_ask_for_short_slices();
	if (timer->sampler) {
		tkp_safe_read_allow_direct(!tkp_may_be_filtered());
		tkp_sampler_begin(timer->sampler, use_perf);
		keep_ticking(timer);
		tkp_sampler_end(timer->sampler);
		return;
	}
	if (use_perf)
		tkp_probes_allow_perf(timer->perf == TICKPROF_ON);
	atomic_store(&tkp_timer_measures_intervals, true);
	keep_ticking(timer);
	tkp_probes_end();
}

void tkp_timer_stop(struct tkp_timer *timer)
{
	atomic_store(&timer->stopping, true);
	tkp_eventcount_signal(&tkp_timer_wakeup);
}
