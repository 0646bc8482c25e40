#include "aggregate/states.h"

#include "runtime/counters.h"

/* CPU time before the first capture gets a sample of its own only from this length on. */
#define START_UP_MIN_NS (200 * TKP_US)

/* The number of the last tick at or before the time. */
static uint64_t last_tick(const struct tkp_estimator *estimator, uint64_t time_ns)
{
	return tkp_sat_sub(tkp_ticks_due(&estimator->schedule, time_ns), 1);
}

struct tkp_thread *tkp_states_thread(struct tkp_estimator *estimator, pid_t tid, uint64_t time_ns,
				     bool may_be_late)
{
	struct tkp_thread *thread = tkp_estimator_find_thread(estimator, tid);
	struct tkp_thread_times *times;

	if (!thread || (tkp_has_ended(tkp_times_of(estimator, thread)) && !may_be_late))
		thread = tkp_estimator_add_thread(estimator, tid);
	if (!thread)
		return NULL;
	times = tkp_times_of(estimator, thread);
	if (!tkp_has_captures(times)) {
		times->coverage = TKP_COVERED_BY_CAPTURES;
		times->ticks = last_tick(estimator, time_ns);
	}
	return thread;
}

void tkp_states_begin_captures(struct tkp_estimator *estimator, struct tkp_thread *thread,
			       enum tkp_coverage coverage, uint64_t time_ns, uint64_t cpu_ns)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	uint64_t used_ns = tkp_estimator_advance(estimator, thread, cpu_ns);

	times->coverage = coverage;
	if (used_ns >= START_UP_MIN_NS)
		tkp_estimator_add_marker(estimator, thread, TKP_MARKER_UNSAMPLED, time_ns, used_ns);
	else
		times->pending_cpu_ns += (int64_t)used_ns;
}

/* A lost sample keeps its time, but is no sample. */
static void place(const struct tkp_estimator *estimator, struct tkp_sample *sample,
		  struct tkp_location location, uint64_t count)
{
	const struct tkp_node *nodes = estimator->tables.nodes;
	uint32_t root = location.stack;

	sample->stack = location.stack;
	sample->labels = location.labels;
	if (location.stack != tkp_marker_stack(TKP_MARKER_LOST))
		sample->count = (uint32_t)tkp_min(count, UINT32_MAX);
	while (nodes[root].parent)
		root = nodes[root].parent;
	if (nodes[location.stack].method == TKP_MARKER_TRUNCATED)
		tkp_count(TICKPROF_LOSS_DEPTH, sample->count);
	if (root == tkp_marker_stack(TKP_MARKER_CUT_SHORT))
		tkp_count(TICKPROF_LOSS_UNWIND, sample->count);
}

void tkp_states_add_capture(struct tkp_estimator *estimator, struct tkp_thread *thread,
			    uint64_t time_ns, struct tkp_location location, uint64_t periods)
{
	struct tkp_sample *sample = tkp_estimator_add_sample(estimator, thread, time_ns);

	place(estimator, sample, location, 1);
	tkp_estimator_add_weight(estimator, sample,
				 (uint32_t)tkp_min(periods, UINT16_MAX) * TKP_WEIGHT_OF_PERIOD);
}

/* The thread has been in its state for all of the first `due` ticks that are not accounted for. */
static void account_for_ticks(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      uint64_t due)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);
	uint64_t ticks = tkp_sat_sub(due, times->ticks);
	uint64_t wall_ns = ticks * estimator->schedule.period_ns;
	struct tkp_sample *sample;

	times->ticks += ticks;
	if (times->run_state == TKP_STATE_RUNNING || ticks == 0) {
		times->pending_wall_ns += wall_ns;
		return;
	}
	sample = tkp_estimator_add_sample(estimator, thread,
					  tkp_tick_instant(&estimator->schedule, due - 1));
	sample->values[TKP_METRIC_WALL] = wall_ns;
	place(estimator, sample,
	      (struct tkp_location){ times->blocked_stack, times->blocked_labels }, ticks);
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, sample->count ? 0 : ticks);
}

void tkp_states_change(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t time_ns,
		       struct tkp_location location)
{
	struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	/* A stack that was asked for again also stands for the ticks since it was forgotten. */
	if (times->run_state != TKP_STATE_BLOCKED_SOMEWHERE || !location.stack)
		account_for_ticks(estimator, thread, last_tick(estimator, time_ns));
	times->run_state = location.stack ? TKP_STATE_BLOCKED : TKP_STATE_RUNNING;
	times->blocked_stack = location.stack;
	times->blocked_labels = location.labels;
}

void tkp_states_extend(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t time_ns)
{
	const struct tkp_thread_times *times = tkp_times_of(estimator, thread);

	if (tkp_has_captures(times) && !tkp_has_ended(times) &&
	    times->run_state != TKP_STATE_BLOCKED_SOMEWHERE)
		account_for_ticks(estimator, thread, tkp_ticks_due(&estimator->schedule, time_ns));
}
