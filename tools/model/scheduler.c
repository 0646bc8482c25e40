#include "model/scheduler.h"

#include <tickprof/reader.h>

#include "model/runs.h"

/* Bits of prev_state, as Linux has reported them since 4.14. */
#define STATE_MASK 0xff
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_DEAD 0x30

enum role {
	OTHER,
	SWITCH,
	WAKING,
};

/* Where an event has the fields that matter. */
struct event_layout {
	enum role role;
	size_t target;
	size_t state;
	string_id host;
};

static size_t find_field(const struct tickprof_event_kind *kind, const char *name)
{
	size_t at = 0;

	while (at < kind->field_count && strcmp(kind->fields[at].name, name) != 0)
		at++;
	return at;
}

static const struct event_layout *layout_of(struct scheduler *scheduler,
					    const struct tickprof_record *record)
{
	struct tickprof_event_kind *kind = record->event->kind;

	if (!kind->user) {
		struct event_layout layout = { .host = string_from(record->process->host) };

		if (strcmp(kind->name, "sched_switch") == 0)
			layout = (struct event_layout){ SWITCH, find_field(kind, "next_pid"),
							find_field(kind, "prev_state"),
							layout.host };
		else if (strcmp(kind->name, "sched_waking") == 0)
			layout = (struct event_layout){ WAKING, find_field(kind, "pid"), 0,
							layout.host };
		if (tkp_max(layout.target, layout.state) >= kind->field_count)
			layout.role = OTHER;
		ARRAY_PUSH(&scheduler->layouts) = layout;
		kind->user = scheduler->layouts.count;
	}
	return &scheduler->layouts.items[kind->user - 1];
}

static uint64_t key_of(const struct profile *profile, uint32_t number)
{
	const struct thread *thread = &profile->threads.items[number];

	return pair_key(profile->processes.items[thread->process].host, thread->tid);
}

/* Adds a task for each thread that has none. The scan's first pass has found all threads. */
static void add_tasks(struct scheduler *scheduler)
{
	for (uint32_t at = 0; at < scheduler->profile->threads.count; at++) {
		uint32_t *number = map_at(&scheduler->task_numbers, key_of(scheduler->profile, at));

		if (*number)
			continue;
		ARRAY_PUSH(&scheduler->tasks) = (struct task){ .thread = at };
		*number = (uint32_t)scheduler->tasks.count;
	}
}

static struct task *find_task(struct scheduler *scheduler, string_id host, uint64_t tid)
{
	uint32_t number;

	if (scheduler->tasks.count == 0)
		add_tasks(scheduler);
	number = tid ? *map_at(&scheduler->task_numbers, pair_key(host, (uint32_t)tid)) : 0;
	return number ? &scheduler->tasks.items[number - 1] : NULL;
}

uint32_t scheduler_note_sample(struct scheduler *scheduler, const struct sample *sample)
{
	uint64_t key = key_of(scheduler->profile, sample->thread);
	uint32_t number;

	if (!*map_at(&scheduler->task_numbers, key))
		add_tasks(scheduler);
	number = *map_at(&scheduler->task_numbers, key) - 1;
	scheduler->tasks.items[number].thread = sample->thread;
	return number;
}

const struct task *scheduler_task_of(struct scheduler *scheduler, const struct event *event)
{
	return find_task(scheduler, layout_of(scheduler, event->record)->host, event->tid);
}

static string_id name_waker(struct scheduler *scheduler, const struct event *event)
{
	const struct tickprof_record *record = event->record;
	const struct task *task = scheduler_task_of(scheduler, event);
	struct tickprof_thread *thread = record->event->thread;

	if (record->event->in_interrupt || !thread->tid)
		return string_from("[interrupt]");
	if (!thread->user)
		thread->user = task ? thread_title(scheduler->profile, task->thread)
				    : plain_thread_title(thread->name, thread->tid);
	return (string_id)thread->user;
}

static void end_wait(struct scheduler *scheduler, struct task *task, uint64_t time_ns)
{
	struct wait *wait = &task->wait;

	wait->end_ns = time_ns;
	wait->woken_ns = tkp_min(wait->woken_ns, time_ns);
	scheduler->wait_ended(scheduler->context, (uint32_t)(task - scheduler->tasks.items));
	task->is_waiting = false;
}

static void switch_in(struct scheduler *scheduler, struct task *task, uint64_t time_ns)
{
	if (task->is_waiting && task->wait.woken_ns == UINT64_MAX && task->early_waker) {
		task->wait.woken_ns = task->wait.start_ns;
		task->wait.waker = task->early_waker;
	}
	if (task->is_waiting)
		end_wait(scheduler, task, time_ns);
	task->running_ns = time_ns;
	task->early_waker = 0;
}

/* If the task is already waiting, events were lost, and that wait is not known. */
static void switch_out(struct task *task, uint64_t state, uint64_t time_ns)
{
	if (task->is_waiting)
		task->running_ns = 0;
	task->is_waiting = !(state & STATE_DEAD);
	if (state & STATE_MASK)
		task->wait =
			(struct wait){ state & STATE_UNINTERRUPTIBLE ? UNINTERRUPTIBLE : ASLEEP,
				       time_ns, UINT64_MAX, UINT64_MAX, 0 };
	else
		task->wait = (struct wait){ RUNNABLE, time_ns, time_ns, UINT64_MAX, 0 };
}

static void wake(struct task *task, string_id waker, uint64_t time_ns)
{
	if (!task->is_waiting) {
		task->early_waker = waker;
	} else if (task->wait.woken_ns == UINT64_MAX) {
		task->wait.woken_ns = time_ns;
		task->wait.waker = waker;
	}
}

bool scheduler_take(struct scheduler *scheduler, const struct event *event)
{
	const struct tickprof_record *record = event->record;
	const struct event_layout layout = *layout_of(scheduler, record);
	const struct tickprof_value *values = record->event->values;
	struct task *target;
	struct task *current;

	if (layout.role == OTHER)
		return false;
	if (layout.role == SWITCH)
		scheduler->last_ns = record->time_ns;
	scheduler->has_wakings |= layout.role == WAKING;
	target = find_task(scheduler, layout.host, values[layout.target].number);
	current = find_task(scheduler, layout.host, event->tid);
	if (layout.role == SWITCH && current)
		switch_out(current, values[layout.state].number, record->time_ns);
	if (layout.role == SWITCH && target)
		switch_in(scheduler, target, record->time_ns);
	if (layout.role == WAKING && target)
		wake(target, name_waker(scheduler, event), record->time_ns);
	return true;
}

void scheduler_finish(struct scheduler *scheduler)
{
	for (size_t at = 0; at < scheduler->tasks.count; at++) {
		if (scheduler->tasks.items[at].is_waiting)
			end_wait(scheduler, &scheduler->tasks.items[at], scheduler->last_ns);
	}
}

void scheduler_free(struct scheduler *scheduler)
{
	free(scheduler->tasks.items);
	map_free(&scheduler->task_numbers);
	free(scheduler->layouts.items);
}
