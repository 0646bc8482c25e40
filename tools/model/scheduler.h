/* Follows the profile's threads through sched_switch and sched_waking. */
#ifndef TOOL_MODEL_SCHEDULER_H
#define TOOL_MODEL_SCHEDULER_H

#include "model/profile.h"

enum wait_state {
	ASLEEP,
	UNINTERRUPTIBLE,
	RUNNABLE,
	WAIT_STATES
};

/* A time off the CPU: in `state` until it is woken, and runnable from then. One that began with
 * being preempted is runnable throughout. */
struct wait {
	enum wait_state state;
	uint64_t start_ns;
	uint64_t woken_ns; /* these two are UINT64_MAX until they are known */
	uint64_t end_ns;
	string_id waker; /* 0 if there was none */
};

struct task {
	uint32_t thread; /* the profile's; after an exec it has another */
	bool is_waiting;
	uint64_t running_ns; /* since when it ran before that wait; 0 if that is not known */
	struct wait wait;
	string_id early_waker; /* woke it before it had left the CPU */
};

struct scheduler {
	/* The caller sets these, and zeroes the rest. */
	const struct profile *profile;
	void (*wait_ended)(void *context, uint32_t task);
	void *context;

	ARRAY(struct task) tasks;
	struct map task_numbers; /* by host and thread ID */
	ARRAY(struct event_layout) layouts;
	uint64_t last_ns; /* of a switch; 0 without any */
	bool has_wakings;
};

/* For a profile's visit_event. False if the event is not one of those two. */
bool scheduler_take(struct scheduler *scheduler, const struct event *event);
/* The number of the sample's task. */
uint32_t scheduler_note_sample(struct scheduler *scheduler, const struct sample *sample);
/* The task in which the event happened, or NULL if it is not the profile's. */
const struct task *scheduler_task_of(struct scheduler *scheduler, const struct event *event);
/* Ends the waits that are still open. */
void scheduler_finish(struct scheduler *scheduler);
void scheduler_free(struct scheduler *scheduler);

#endif
