#include "source/native/items.h"

#include "aggregate/states.h"
#include "runtime/counters.h"
#include "source/source.h"

static struct tkp_thread *thread_of(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	return tkp_states_thread(&pipeline->estimator, item->tid, item->time_ns, false);
}

static struct tkp_location marker(enum tkp_marker which)
{
	return (struct tkp_location){ tkp_marker_stack(which), 0 };
}

static struct tkp_location locate(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	return tkp_captures_locate(pipeline->captures, &pipeline->estimator.tables, item);
}

void tkp_on_cpu_capture(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread =
		tkp_states_thread(&pipeline->estimator, item->tid, item->time_ns, true);

	if (thread)
		tkp_states_add_capture(&pipeline->estimator, thread, item->time_ns,
				       locate(pipeline, item), item->value);
	else
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
}

void tkp_on_cpu_lost(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = thread_of(pipeline, item);

	if (thread)
		tkp_states_add_capture(&pipeline->estimator, thread, item->time_ns,
				       marker(TKP_MARKER_LOST), item->value);
}

static struct tkp_thread *change_state(struct tkp_pipeline *pipeline, const struct tkp_item *item,
				       struct tkp_location blocked_in)
{
	struct tkp_thread *thread = thread_of(pipeline, item);

	if (thread)
		tkp_states_change(&pipeline->estimator, thread, item->time_ns, blocked_in);
	return thread;
}

void tkp_on_blocked(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	change_state(pipeline, item, locate(pipeline, item));
}

void tkp_on_blocked_hidden(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	change_state(pipeline, item, marker(TKP_MARKER_HIDDEN));
}

void tkp_on_blocked_lost(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	change_state(pipeline, item, marker(TKP_MARKER_LOST));
}

void tkp_on_running(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	change_state(pipeline, item, (struct tkp_location){ 0 });
}

static void begin_captures(struct tkp_pipeline *pipeline, const struct tkp_item *item,
			   enum tkp_coverage coverage)
{
	struct tkp_thread *thread = thread_of(pipeline, item);

	if (thread)
		tkp_states_begin_captures(&pipeline->estimator, thread, coverage, item->time_ns,
					  item->value);
}

void tkp_on_armed(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	begin_captures(pipeline, item, TKP_COVERED_BY_CAPTURES);
}

void tkp_on_armed_for_user_mode(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	begin_captures(pipeline, item, TKP_COVERED_BY_USER_CAPTURES);
}

void tkp_on_named(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = thread_of(pipeline, item);

	if (thread)
		tkp_thread_rename(thread, tkp_item_body(item));
}

void tkp_on_ended(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_thread *thread = change_state(pipeline, item, (struct tkp_location){ 0 });

	if (thread)
		tkp_estimator_end_thread(&pipeline->estimator, thread, item->value);
}
