#include "aggregate/states.h"

#include "aggregate/remainder.h"
#include "runtime/counters.h"

/* Less CPU time than this before the first capture is left to the captures. */
#define MISSED_MIN_NS (200 * TKP_US)
/* A thread that has reported its end may wait this long for the CPU time to finish it. */
#define EXIT_MAX_NS TKP_SECOND
/* And uses no more than this of it. */
#define EXIT_CPU_MAX_NS (100 * TKP_US)

struct tkp_thread *tkp_states_thread(struct tkp_estimator *estimator, pid_t tid, uint64_t time_ns,
				     uint64_t first_tick)
{
	struct tkp_thread *thread = tkp_estimator_find_thread(estimator, tid);
	struct tkp_thread_times *times = thread ? tkp_times_of(estimator, thread) : NULL;

	if (times && tkp_has_ended(times) && time_ns < times->lingers_until_ns)
		return NULL;
	if (!times || tkp_has_ended(times))
		thread = tkp_estimator_add_thread(estimator, tid);
	if (!thread)
		return NULL;
	times = tkp_times_of(estimator, thread);
	if (!tkp_has_looks(times)) {
		times->coverage = TKP_COVERED_BY_LOOKS;
		times->ticks = first_tick;
	}
	return thread;
}

void tkp_states_find_late(struct tkp_estimator *estimator, pid_t tid, uint64_t time_ns,
			  uint64_t tick)
{
	struct tkp_thread *thread = tkp_estimator_find_thread(estimator, tid);

	if (thread && tkp_has_looks(tkp_times_of(estimator, thread)))
		return;
	thread = tkp_states_thread(estimator, tid, time_ns, tick);
	if (thread)
		tkp_estimator_add_marker(estimator, thread, TKP_MARKER_UNSAMPLED, time_ns, 0)
			->values[TKP_METRIC_WALL] = tick * estimator->schedule.period_ns;
}

void tkp_states_read_clock(struct tkp_estimator *estimator, struct tkp_thread *thread,
			   uint64_t cpu_ns)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	times->pending_cpu_ns += (int64_t)tkp_estimator_advance(estimator, thread, cpu_ns);
	times->captured_cpu_ns = tkp_max(times->captured_cpu_ns, cpu_ns);
}

void tkp_states_cover(struct tkp_estimator *estimator, struct tkp_thread *thread,
		      enum tkp_coverage coverage, enum tkp_past past, uint64_t time_ns,
		      uint64_t cpu_ns)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	uint64_t ready_ns;
	uint64_t excess_ns;

	tkp_states_read_clock(estimator, thread, cpu_ns);
	if (coverage == times->coverage && past != TKP_PAST_STARTING)
		return;
	ready_ns = tkp_ready_cpu_ns(estimator, times);
	excess_ns = tkp_sat_sub(ready_ns, tkp_worth_ns(estimator, times));
	if (past == TKP_PAST_STARTING && times->coverage == TKP_COVERED_BY_LOOKS) {
		times->pending_cpu_ns -= (int64_t)excess_ns;
		estimator->starting_cpu_ns += excess_ns;
	} else if (past == TKP_PAST_STARTING) {
		return; /* the timer was quicker than the thread */
	} else if (excess_ns >= MISSED_MIN_NS || (excess_ns && past == TKP_PAST_FAIR)) {
		tkp_report_remainder(
			estimator, thread, time_ns, tkp_take_pending(times, excess_ns, ready_ns),
			past == TKP_PAST_FAIR && tkp_had_fair_chance(estimator, times, ready_ns));
	}
	times->coverage = coverage;
}

/* A lost sample keeps its time, but is no sample. */
static void place(const struct tkp_estimator *estimator, struct tkp_sample *sample,
		  struct tkp_location location, uint64_t count)
{
	const struct tkp_node *nodes = estimator->tables.nodes;

	sample->stack = location.stack;
	sample->labels = location.labels;
	sample->request = location.request;
	if (location.stack != tkp_marker_stack(TKP_MARKER_LOST))
		sample->count = (uint32_t)tkp_min(count, UINT32_MAX);
	for (uint32_t at = location.stack; at; at = nodes[at].parent) {
		if (nodes[at].method == TKP_MARKER_TRUNCATED)
			tkp_count(TICKPROF_LOSS_DEPTH, sample->count);
		else if (nodes[at].method == TKP_MARKER_CUT_SHORT)
			tkp_count(TICKPROF_LOSS_UNWIND, sample->count);
	}
}

struct tkp_sample *tkp_states_add_capture(struct tkp_estimator *estimator,
					  struct tkp_thread *thread, uint64_t time_ns,
					  struct tkp_location location, uint64_t worth_ns)
{
	struct tkp_sample *sample = tkp_estimator_add_sample(estimator, thread, time_ns);
	uint64_t unit_ns = estimator->cpu_period_ns / TKP_WEIGHT_OF_PERIOD;

	place(estimator, sample, location, 1);
	tkp_estimator_add_weight(
		estimator, sample,
		(uint32_t)tkp_min((worth_ns + unit_ns / 2) / unit_ns, UINT32_MAX >> 8));
	tkp_times_of(estimator, thread)->last_capture = location;
	return sample;
}

static void account_for_ticks(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      uint64_t due, bool has_run)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	uint64_t ticks = tkp_sat_sub(due, times->ticks);
	uint64_t wall_ns = ticks * estimator->schedule.period_ns;
	uint64_t stride = estimator->strides[TKP_RATE_TICKS];
	uint64_t looks = (ticks + stride - 1) / stride;
	struct tkp_sample *sample;

	times->ticks += ticks;
	if (times->run_state == TKP_STATE_RUNNING || ticks == 0) {
		times->pending_wall_ns += wall_ns;
		return;
	}
	sample = tkp_estimator_add_sample(estimator, thread,
					  tkp_tick_instant(&estimator->schedule, due - 1));
	sample->values[TKP_METRIC_WALL] = wall_ns;
	place(estimator, sample, times->blocked_in, looks);
	memcpy(sample->thread_name, times->blocked_as, sizeof sample->thread_name);
	sample->ends_wait = has_run && sample->stack >= tkp_marker_stack(TKP_MARKERS);
	times->wakeups.ended_waits += sample->ends_wait;
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, sample->count ? 0 : looks);
}

/* While the budget spaces looks out, a thread may be old at its first one, or never have any. What
 * it waited for until then is unknown. */
static void report_unseen_waits(struct tkp_estimator *estimator, struct tkp_thread *thread,
				uint64_t tick)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	uint64_t waited_ns = tkp_sat_sub(times->pending_wall_ns, times->cpu_ns);

	times->pending_wall_ns -= waited_ns;
	if (waited_ns)
		tkp_estimator_add_marker(
			estimator, thread, TKP_MARKER_UNSAMPLED,
			tkp_tick_instant(&estimator->schedule, tkp_sat_sub(tick, 1)), 0)
			->values[TKP_METRIC_WALL] = waited_ns;
}

void tkp_states_change(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t tick,
		       struct tkp_location location)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	/* A stack that was asked for again also stands for the ticks since it was forgotten. */
	if (times->run_state != TKP_STATE_BLOCKED_SOMEWHERE || !location.stack)
		account_for_ticks(estimator, thread, tick, true);
	if (!times->is_seen && estimator->strides[TKP_RATE_TICKS] > 1)
		report_unseen_waits(estimator, thread, tick);
	times->run_state = location.stack ? TKP_STATE_BLOCKED : TKP_STATE_RUNNING;
	times->blocked_in = location;
	times->blocked_as[0] = '\0';
	times->is_seen = true;
}

void tkp_states_await_stack(struct tkp_estimator *estimator, struct tkp_thread *thread,
			    uint64_t tick)
{
	tkp_states_change(estimator, thread, tick,
			  (struct tkp_location){ .stack = tkp_marker_stack(TKP_MARKER_LOST) });
	tkp_times_of(estimator, thread)->run_state = TKP_STATE_BLOCKED_SOMEWHERE;
}

void tkp_states_extend(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t tick)
{
	const struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	if (tkp_has_looks(times) && !tkp_has_ended(times) && thread != estimator->others &&
	    times->run_state != TKP_STATE_BLOCKED_SOMEWHERE)
		account_for_ticks(estimator, thread, tick, false);
}

void tkp_states_end(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t tick,
		    uint64_t cpu_ns)
{
	tkp_estimator_end_thread(estimator, thread, cpu_ns);
	if (tkp_has_looks(tkp_times_of(estimator, thread)))
		tkp_states_change(estimator, thread, tick, (struct tkp_location){ 0 });
}

void tkp_states_allow_for_exit(struct tkp_estimator *estimator)
{
	estimator->exiting_cpu_max_ns += EXIT_CPU_MAX_NS;
}

void tkp_states_expect_late_items(struct tkp_estimator *estimator, struct tkp_thread *thread,
				  uint64_t time_ns)
{
	tkp_times_of(estimator, thread)->lingers_until_ns = time_ns + EXIT_MAX_NS;
	tkp_states_allow_for_exit(estimator);
}
