#include "source/native/items.h"

#include "aggregate/states.h"
#include "capture/capture.h"
#include "runtime/counters.h"
#include "source/native/cpu_timer.h"
#include "source/source.h"

/* NULL if the thread has ended, or there is no room. */
static struct tkp_thread *live_thread(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	return tkp_states_thread(&pipeline->estimator, item->tid, item->time_ns,
				 tkp_ticks_due(&pipeline->estimator.schedule, item->time_ns));
}

static struct tkp_location marker(enum tkp_marker which)
{
	return (struct tkp_location){ .stack = tkp_marker_stack(which) };
}

static struct tkp_location locate(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	return tkp_captures_locate(pipeline->captures, &pipeline->estimator.tables, item);
}

static void copy_name(char to[TKP_THREAD_NAME_SIZE], const struct tkp_item *item)
{
	memcpy(to, ((const struct tkp_capture *)tkp_item_body(item))->thread_name,
	       TKP_THREAD_NAME_SIZE);
}

/* A ring is drained once more after its thread has ended. NULL if there is no room. */
static struct tkp_sample *add_capture(struct tkp_pipeline *pipeline, const struct tkp_item *item,
				      struct tkp_location location)
{
	struct tkp_thread *thread = live_thread(pipeline, item);

	if (!thread)
		thread = tkp_estimator_find_thread(&pipeline->estimator, item->tid);
	if (!thread)
		return NULL;
	return tkp_states_add_capture(&pipeline->estimator, thread, item->time_ns, location,
				      item->value);
}

void tkp_on_cpu_capture(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	enum tkp_rate rate =
		tkp_rate_of_capture(item->value, tkp_task_clock_period_ns(&pipeline->estimator));
	uint64_t began_ns = tkp_now_ns();
	struct tkp_sample *sample = add_capture(pipeline, item, locate(pipeline, item));

	if (sample)
		copy_name(sample->thread_name, item);
	else
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
	tkp_cost_in_own_thread(rate, tkp_min(tkp_now_ns() - began_ns, TKP_COST_MAX_NS));
}

void tkp_on_cpu_lost(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	add_capture(pipeline, item, marker(TKP_MARKER_LOST));
}

static struct tkp_thread *change_state(struct tkp_pipeline *pipeline, const struct tkp_item *item,
				       struct tkp_location blocked_in)
{
	struct tkp_thread *thread =
		tkp_states_thread(&pipeline->estimator, item->tid, item->time_ns, item->value);

	if (thread)
		tkp_states_change(&pipeline->estimator, thread, item->value, blocked_in);
	return thread;
}

void tkp_on_blocked(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	const struct tkp_thread *thread = change_state(pipeline, item, locate(pipeline, item));

	if (thread)
		copy_name(tkp_times_of(&pipeline->estimator, thread)->blocked_as, item);
}

void tkp_on_blocked_hidden(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	change_state(pipeline, item, marker(TKP_MARKER_HIDDEN));
}

void tkp_on_blocked_uncopied(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread =
		tkp_states_thread(&pipeline->estimator, item->tid, item->time_ns, item->value);

	if (thread)
		tkp_states_await_stack(&pipeline->estimator, thread, item->value);
}

void tkp_on_running(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	change_state(pipeline, item, (struct tkp_location){ 0 });
}

void tkp_on_found_late(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	tkp_states_find_late(&pipeline->estimator, item->tid, item->time_ns, item->value);
}

void tkp_on_clock(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = live_thread(pipeline, item);

	if (thread)
		tkp_states_read_clock(&pipeline->estimator, thread, item->value);
}

void tkp_on_drift(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	const struct tkp_thread *thread = live_thread(pipeline, item);

	if (thread)
		tkp_times_of(&pipeline->estimator, thread)->drifted_at_cpu_ns = item->value;
}

static void cover(struct tkp_pipeline *pipeline, const struct tkp_item *item,
		  enum tkp_coverage coverage, enum tkp_past past)
{
	struct tkp_thread *thread = live_thread(pipeline, item);

	if (thread)
		tkp_states_cover(&pipeline->estimator, thread, coverage, past, item->time_ns,
				 item->value);
}

void tkp_on_born(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_TIMER, TKP_PAST_STARTING);
}

void tkp_on_born_without_timer(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_LOOKS, TKP_PAST_STARTING);
}

void tkp_on_timer_started(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_TIMER, TKP_PAST_MISSED);
}

void tkp_on_task_clock_started(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_TASK_CLOCK, TKP_PAST_MISSED);
}

void tkp_on_user_task_clock_started(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_USER_TASK_CLOCK, TKP_PAST_MISSED);
}

void tkp_on_left_unsampled(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_LOOKS, TKP_PAST_MISSED);
}

void tkp_on_idle(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	cover(pipeline, item, TKP_COVERED_BY_LOOKS, TKP_PAST_FAIR);
}

void tkp_on_named(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = live_thread(pipeline, item);

	if (thread)
		tkp_thread_rename(thread, tkp_item_body(item));
}

void tkp_on_exiting(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = live_thread(pipeline, item);

	if (!thread)
		return;
	tkp_thread_rename(thread, tkp_item_body(item));
	tkp_states_end(&pipeline->estimator, thread,
		       tkp_ticks_due(&pipeline->estimator.schedule, item->time_ns), item->value);
	tkp_states_expect_late_items(&pipeline->estimator, thread, item->time_ns);
}

/* The look that found it gone was for the last tick, which is therefore not its own. */
void tkp_on_ended(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = tkp_estimator_find_thread(&pipeline->estimator, item->tid);

	if (thread && !tkp_has_ended(tkp_times_of(&pipeline->estimator, thread)))
		tkp_states_end(
			&pipeline->estimator, thread,
			tkp_sat_sub(tkp_ticks_due(&pipeline->estimator.schedule, item->time_ns), 1),
			item->value);
}
