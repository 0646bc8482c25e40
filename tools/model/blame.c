#include "model/blame.h"

#include "model/filter.h"

#define LONG_WAIT_PERIODS 2
/* In place of a stack: that of a sample which the filters refused, and none at all. */
#define REFUSED 0
#define UNSAMPLED UINT32_MAX

/* How much of a wait the samples cover, and with which stack. */
struct coverage {
	uint32_t stack; /* that covered most of it */
	uint64_t best_ns;
	uint64_t all_ns;
};

struct ended_wait {
	struct wait wait;
	struct coverage coverage;
};

/* A task's waits that have not been assigned to a stack yet. */
struct pending_waits {
	ARRAY(struct ended_wait) ended; /* since its last sample */
	struct coverage open;
	uint64_t unassigned_ns; /* time waiting for a CPU that has no stack yet */
	/* The task's short sleeps: their true length, and the length that the ticks in them
	 * suggest. */
	double short_ns[WAIT_STATES];
	double estimated_ns[WAIT_STATES];
};

/* A task's waits in one stack that one thread ended. */
struct cell {
	double exact_ns[WAIT_STATES];
	double estimated_ns[WAIT_STATES];
};

struct attribution {
	struct profile *profile;
	struct scheduler scheduler;
	ARRAY(struct pending_waits) pending_by_task; /* by task */
	struct tree keys;	  /* tasks, below them stacks, and below those wakers */
	ARRAY(struct cell) cells; /* by its nodes */
};

static struct cell *cell_of(struct attribution *attribution, uint32_t task, uint32_t stack,
			    string_id waker)
{
	struct tree *keys = &attribution->keys;
	uint32_t node = tree_child(keys, tree_child(keys, tree_child(keys, 0, task), stack), waker);

	return &ARRAY_AT(&attribution->cells, node);
}

static uint64_t overlap(uint64_t start_ns, uint64_t end_ns, struct span span)
{
	return tkp_sat_sub(tkp_min(end_ns, span.end_ns), tkp_max(start_ns, span.start_ns));
}

static uint64_t wall_period_of(const struct attribution *attribution, uint32_t task)
{
	const struct profile *profile = attribution->profile;
	uint32_t thread = attribution->scheduler.tasks.items[task].thread;

	return profile->processes.items[profile->threads.items[thread].process].wall_period_ns;
}

static void assign_wait(struct attribution *attribution, uint32_t task,
			const struct ended_wait *ended)
{
	struct pending_waits *pending = &attribution->pending_by_task.items[task];
	const struct coverage *coverage = &ended->coverage;
	const struct wait *wait = &ended->wait;
	uint64_t length_ns = wait->end_ns - wait->start_ns;
	bool is_long = length_ns >= LONG_WAIT_PERIODS * wall_period_of(attribution, task);
	double parts_ns[WAIT_STATES] = { 0 };
	struct cell *cell;

	parts_ns[wait->state] =
		(double)overlap(wait->start_ns, wait->woken_ns, attribution->profile->range);
	parts_ns[RUNNABLE] =
		(double)overlap(wait->woken_ns, wait->end_ns, attribution->profile->range);
	if (is_long ? !coverage->all_ns : wait->state == RUNNABLE) {
		pending->unassigned_ns += (uint64_t)parts_ns[RUNNABLE];
		parts_ns[RUNNABLE] = 0;
	}
	cell = cell_of(attribution, task, coverage->all_ns ? coverage->stack : UNSAMPLED,
		       wait->waker);
	for (int state = 0; state < WAIT_STATES; state++) {
		double estimate_ns =
			parts_ns[state] * (double)coverage->all_ns / (double)(length_ns + 1);

		if (is_long) {
			cell->exact_ns[state] += parts_ns[state];
			continue;
		}
		pending->short_ns[state] += parts_ns[state];
		pending->estimated_ns[state] += estimate_ns;
		cell->estimated_ns[state] += estimate_ns;
	}
}

static void queue_wait(void *context, uint32_t task)
{
	struct attribution *attribution = context;
	struct pending_waits *pending = &ARRAY_AT(&attribution->pending_by_task, task);

	ARRAY_PUSH(&pending->ended) =
		(struct ended_wait){ attribution->scheduler.tasks.items[task].wait, pending->open };
	pending->open = (struct coverage){ 0 };
}

static void add_coverage(struct coverage *coverage, uint32_t stack, uint64_t ns)
{
	if (coverage->all_ns && coverage->stack == stack)
		coverage->best_ns += ns;
	else if (ns > coverage->best_ns)
		*coverage = (struct coverage){ stack, ns, coverage->all_ns };
	coverage->all_ns += ns;
}

/* A run of samples is ticks a period apart, the last of which falls at its time. */
static void match_sample(struct attribution *attribution, const struct sample *sample,
			 uint32_t stack)
{
	uint32_t number = scheduler_note_sample(&attribution->scheduler, sample);
	const struct task *task = &attribution->scheduler.tasks.items[number];
	struct pending_waits *pending = &ARRAY_AT(&attribution->pending_by_task, number);
	const struct process *process = sample_process(attribution->profile, sample);
	uint64_t period_ns = is_counted_in_cpu_periods(process, &sample->weight)
				     ? process->period_ns
				     : process->wall_period_ns;
	struct span ticks = { tkp_sat_sub(sample->time_ns,
					  (sample->weight.samples - 1) * period_ns),
			      sample->time_ns };

	for (size_t at = 0; at < pending->ended.count; at++) {
		struct ended_wait *ended = &pending->ended.items[at];

		add_coverage(&ended->coverage, stack,
			     overlap(ended->wait.start_ns, ended->wait.end_ns, ticks));
		assign_wait(attribution, number, ended);
	}
	pending->ended.count = 0;
	if (task->is_waiting)
		add_coverage(&pending->open, stack,
			     period_ns + overlap(task->wait.start_ns, UINT64_MAX, ticks));
	if (pending->unassigned_ns && (sample->weight.values[TKP_METRIC_CPU] ||
				       (task->is_waiting && task->wait.state == RUNNABLE))) {
		cell_of(attribution, number, stack, 0)->exact_ns[RUNNABLE] +=
			(double)pending->unassigned_ns;
		pending->unassigned_ns = 0;
	}
}

static void take_sample(void *context, const struct sample *sample)
{
	if (sample->weight.samples)
		match_sample(context, sample, sample->stack);
}

static void take_refused(void *context, const struct sample *sample)
{
	if (sample->weight.samples)
		match_sample(context, sample, REFUSED);
}

static void take_event(void *context, const struct event *event)
{
	scheduler_take(&((struct attribution *)context)->scheduler, event);
}

static void assign_remaining_waits(struct attribution *attribution, uint32_t task)
{
	struct pending_waits *pending = &attribution->pending_by_task.items[task];
	struct cell *cell;

	for (size_t at = 0; at < pending->ended.count; at++)
		assign_wait(attribution, task, &pending->ended.items[at]);

	cell = cell_of(attribution, task, UNSAMPLED, 0);
	cell->exact_ns[RUNNABLE] += (double)pending->unassigned_ns;
	for (int state = 0; state < WAIT_STATES; state++) {
		if (pending->estimated_ns[state] == 0)
			cell->exact_ns[state] += pending->short_ns[state];
	}
}

static uint32_t name_stack(struct blame *blame, const struct profile *profile, uint32_t stack)
{
	if (stack == UNSAMPLED)
		return tree_child(&blame->named, 0, string_from("[unsampled]"));
	if (stack == 0)
		return 0;
	return tree_child(&blame->named,
			  name_stack(blame, profile, profile->stacks.nodes.items[stack].parent),
			  stack_frame(profile, stack)->name);
}

static void add_waker_time(struct waiting *waiting, uint32_t *place, string_id name, double ns)
{
	if (!*place) {
		ARRAY_PUSH(&waiting->wakers) = (struct waker_share){ .name = name };
		*place = (uint32_t)waiting->wakers.count;
	}
	waiting->wakers.items[*place - 1].ns += ns;
}

static int by_share(const void *left, const void *right)
{
	const struct waker_share *a = left;
	const struct waker_share *b = right;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

static void sum_up(struct blame *blame, const struct attribution *attribution)
{
	const struct node *keys = attribution->keys.nodes.items;
	struct map waker_places = { 0 };

	for (size_t at = 0; at < attribution->cells.count; at++) {
		const struct node *stack = &keys[keys[at].parent];
		const struct cell *cell = &attribution->cells.items[at];
		const struct pending_waits *pending;
		struct waiting *waiting;
		uint32_t named;

		/* Filters cannot be applied to a wait without a sample, so any filter drops it. */
		if (!stack->parent || stack->key == REFUSED ||
		    (stack->key == UNSAMPLED &&
		     filter_is_set(&attribution->profile->query->filter)))
			continue;
		pending = &attribution->pending_by_task.items[keys[stack->parent].key];
		named = name_stack(blame, attribution->profile, stack->key);
		waiting = &ARRAY_AT(&blame->by_stack, named);
		for (int state = 0; state < WAIT_STATES; state++) {
			double ns = cell->exact_ns[state];

			if (cell->estimated_ns[state] > 0)
				ns += cell->estimated_ns[state] * pending->short_ns[state] /
				      pending->estimated_ns[state];
			waiting->ns[state] += ns;
			if (keys[at].key && state != RUNNABLE && ns > 0)
				add_waker_time(waiting,
					       map_at(&waker_places, pair_key(named, keys[at].key)),
					       keys[at].key, ns);
		}
	}
	for (size_t at = 0; at < blame->by_stack.count; at++)
		ARRAY_SORT(&blame->by_stack.items[at].wakers, by_share);
	map_free(&waker_places);
}

bool blame_waits(struct blame *blame, struct profile *profile, struct error *error)
{
	struct attribution attribution = { .profile = profile };
	struct scheduler *scheduler = &attribution.scheduler;
	bool ok;

	*scheduler = (struct scheduler){ profile, queue_wait, .context = &attribution };
	profile->visit_event = take_event;
	profile->visit_refused = take_refused;
	profile->order = SAMPLES_BY_TIME;
	ok = profile_load(profile, take_sample, &attribution, error);
	if (ok && (!scheduler->last_ns || !scheduler->has_wakings))
		ok = set_error(
			error,
			"the profile lacks the scheduler's events; record it with tickprof record --sched -- COMMAND");
	if (ok) {
		scheduler_finish(scheduler);
		for (uint32_t task = 0; task < attribution.pending_by_task.count; task++)
			assign_remaining_waits(&attribution, task);
		sum_up(blame, &attribution);
	}
	scheduler_free(scheduler);
	for (size_t task = 0; task < attribution.pending_by_task.count; task++)
		free(attribution.pending_by_task.items[task].ended.items);
	free(attribution.pending_by_task.items);
	tree_free(&attribution.keys);
	free(attribution.cells.items);
	return ok;
}

void blame_free(struct blame *blame)
{
	for (size_t at = 0; at < blame->by_stack.count; at++)
		free(blame->by_stack.items[at].wakers.items);
	free(blame->by_stack.items);
	tree_free(&blame->named);
}
