#include "model/blame.h"

#include "common/fail.h"
#include "model/filter.h"

#define LONG_WAIT_PERIODS 2
/* In place of a stack: that of a sample which the filters refused, and none at all. */
#define REFUSED 0
#define UNSAMPLED UINT32_MAX

/* What samples have said of a wait. */
struct evidence {
	uint32_t stack; /* that covered most of it */
	uint64_t best_ns;
	uint64_t all_ns;
};

struct held_wait {
	struct wait wait;
	struct evidence evidence;
};

struct follower {
	ARRAY(struct held_wait) ended; /* since its last sample */
	struct evidence open;
	uint64_t owed_ns; /* of waiting for a CPU */
	/* Its short sleeps: how long they were, and what the ticks in them came to. */
	double short_ns[WAIT_STATES];
	double estimated_ns[WAIT_STATES];
};

/* A task's waits in one stack that one thread ended. */
struct cell {
	double exact_ns[WAIT_STATES];
	double estimated_ns[WAIT_STATES];
};

struct blaming {
	struct profile *profile;
	struct scheduler scheduler;
	ARRAY(struct follower) followers; /* by task */
	struct tree keys;		  /* tasks, below them stacks, and below those wakers */
	ARRAY(struct cell) cells;	  /* by its nodes */
};

static struct cell *cell_of(struct blaming *blaming, uint32_t task, uint32_t stack, string_id waker)
{
	struct tree *keys = &blaming->keys;
	uint32_t node = tree_child(keys, tree_child(keys, tree_child(keys, 0, task), stack), waker);

	return &ARRAY_AT(&blaming->cells, node);
}

static uint64_t overlap(uint64_t start_ns, uint64_t end_ns, struct span span)
{
	return tkp_sat_sub(tkp_min(end_ns, span.end_ns), tkp_max(start_ns, span.start_ns));
}

static uint64_t period_of(const struct blaming *blaming, uint32_t task)
{
	const struct profile *profile = blaming->profile;
	uint32_t thread = blaming->scheduler.tasks.items[task].thread;

	return profile->processes.items[profile->threads.items[thread].process].period_ns;
}

static void settle(struct blaming *blaming, uint32_t task, const struct held_wait *held)
{
	struct follower *follower = &blaming->followers.items[task];
	const struct evidence *evidence = &held->evidence;
	const struct wait *wait = &held->wait;
	uint64_t length_ns = wait->end_ns - wait->start_ns;
	bool is_long = length_ns >= LONG_WAIT_PERIODS * period_of(blaming, task);
	double parts_ns[WAIT_STATES] = { 0 };
	struct cell *cell;

	parts_ns[wait->state] =
		(double)overlap(wait->start_ns, wait->woken_ns, blaming->profile->range);
	parts_ns[RUNNABLE] = (double)overlap(wait->woken_ns, wait->end_ns, blaming->profile->range);
	if (is_long ? !evidence->all_ns : wait->state == RUNNABLE) {
		follower->owed_ns += (uint64_t)parts_ns[RUNNABLE];
		parts_ns[RUNNABLE] = 0;
	}
	cell = cell_of(blaming, task, evidence->all_ns ? evidence->stack : UNSAMPLED, wait->waker);
	for (int state = 0; state < WAIT_STATES; state++) {
		double estimate_ns =
			parts_ns[state] * (double)evidence->all_ns / (double)(length_ns + 1);

		if (is_long) {
			cell->exact_ns[state] += parts_ns[state];
			continue;
		}
		follower->short_ns[state] += parts_ns[state];
		follower->estimated_ns[state] += estimate_ns;
		cell->estimated_ns[state] += estimate_ns;
	}
}

static void hold_wait(void *context, uint32_t task)
{
	struct blaming *blaming = context;
	struct follower *follower = &ARRAY_AT(&blaming->followers, task);

	ARRAY_PUSH(&follower->ended) =
		(struct held_wait){ blaming->scheduler.tasks.items[task].wait, follower->open };
	follower->open = (struct evidence){ 0 };
}

static void add_evidence(struct evidence *evidence, uint32_t stack, uint64_t ns)
{
	if (evidence->all_ns && evidence->stack == stack)
		evidence->best_ns += ns;
	else if (ns > evidence->best_ns)
		*evidence = (struct evidence){ stack, ns, evidence->all_ns };
	evidence->all_ns += ns;
}

/* A run of samples is ticks a period apart, the last of which falls at its time. */
static void weigh_sample(struct blaming *blaming, const struct sample *sample, uint32_t stack)
{
	uint32_t number = scheduler_note_sample(&blaming->scheduler, sample);
	const struct task *task = &blaming->scheduler.tasks.items[number];
	struct follower *follower = &ARRAY_AT(&blaming->followers, number);
	uint64_t period_ns = period_of(blaming, number);
	struct span ticks = { tkp_sat_sub(sample->time_ns,
					  (sample->weight.samples - 1) * period_ns),
			      sample->time_ns };

	for (size_t at = 0; at < follower->ended.count; at++) {
		struct held_wait *held = &follower->ended.items[at];

		add_evidence(&held->evidence, stack,
			     overlap(held->wait.start_ns, held->wait.end_ns, ticks));
		settle(blaming, number, held);
	}
	follower->ended.count = 0;
	if (task->is_waiting)
		add_evidence(&follower->open, stack,
			     period_ns + overlap(task->wait.start_ns, UINT64_MAX, ticks));
	if (follower->owed_ns &&
	    (sample->weight.ns[CLOCK_CPU] || (task->is_waiting && task->wait.state == RUNNABLE))) {
		cell_of(blaming, number, stack, 0)->exact_ns[RUNNABLE] += (double)follower->owed_ns;
		follower->owed_ns = 0;
	}
}

static void take_sample(void *context, const struct sample *sample)
{
	if (sample->weight.samples)
		weigh_sample(context, sample, sample->stack);
}

static void take_refused(void *context, const struct sample *sample)
{
	if (sample->weight.samples)
		weigh_sample(context, sample, REFUSED);
}

static void take_event(void *context, const struct tickprof_record *record)
{
	scheduler_take(&((struct blaming *)context)->scheduler, record);
}

static void settle_the_rest(struct blaming *blaming, uint32_t task)
{
	struct follower *follower = &blaming->followers.items[task];
	struct cell *cell;

	for (size_t at = 0; at < follower->ended.count; at++)
		settle(blaming, task, &follower->ended.items[at]);
	free(follower->ended.items);
	cell = cell_of(blaming, task, UNSAMPLED, 0);
	cell->exact_ns[RUNNABLE] += (double)follower->owed_ns;
	for (int state = 0; state < WAIT_STATES; state++) {
		if (follower->estimated_ns[state] == 0)
			cell->exact_ns[state] += follower->short_ns[state];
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

static void credit_waker(struct waiting *waiting, uint32_t *place, string_id name, double ns)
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

static void sum_up(struct blame *blame, const struct blaming *blaming)
{
	const struct node *keys = blaming->keys.nodes.items;
	struct map waker_places = { 0 };

	for (size_t at = 0; at < blaming->cells.count; at++) {
		const struct node *stack = &keys[keys[at].parent];
		const struct cell *cell = &blaming->cells.items[at];
		const struct follower *follower;
		struct waiting *waiting;
		uint32_t named;

		/* What no sample saw cannot be told to pass a filter. */
		if (!stack->parent || stack->key == REFUSED ||
		    (stack->key == UNSAMPLED && filter_is_set()))
			continue;
		follower = &blaming->followers.items[keys[stack->parent].key];
		named = name_stack(blame, blaming->profile, stack->key);
		waiting = &ARRAY_AT(&blame->by_stack, named);
		for (int state = 0; state < WAIT_STATES; state++) {
			double ns = cell->exact_ns[state];

			if (cell->estimated_ns[state] > 0)
				ns += cell->estimated_ns[state] * follower->short_ns[state] /
				      follower->estimated_ns[state];
			waiting->ns[state] += ns;
			if (keys[at].key && state != RUNNABLE && ns > 0)
				credit_waker(waiting,
					     map_at(&waker_places, pair_key(named, keys[at].key)),
					     keys[at].key, ns);
		}
	}
	for (size_t at = 0; at < blame->by_stack.count; at++)
		ARRAY_SORT(&blame->by_stack.items[at].wakers, by_share);
	map_free(&waker_places);
}

void blame_waits(struct blame *blame, struct profile *profile, const struct words *paths)
{
	struct blaming blaming = { .profile = profile };

	blaming.scheduler = (struct scheduler){ profile, hold_wait, .context = &blaming };
	profile->visit_event = take_event;
	profile->visit_refused = take_refused;
	profile_scan(profile, paths, take_sample, &blaming);
	profile_require_samples(profile);
	if (!blaming.scheduler.last_ns || !blaming.scheduler.has_wakings)
		fail("the profile lacks the scheduler's events; record it with tickprof record --sched -- COMMAND");
	scheduler_finish(&blaming.scheduler);
	for (uint32_t task = 0; task < blaming.followers.count; task++)
		settle_the_rest(&blaming, task);
	sum_up(blame, &blaming);
	scheduler_free(&blaming.scheduler);
	free(blaming.followers.items);
	tree_free(&blaming.keys);
	free(blaming.cells.items);
}

void blame_free(struct blame *blame)
{
	for (size_t at = 0; at < blame->by_stack.count; at++)
		free(blame->by_stack.items[at].wakers.items);
	free(blame->by_stack.items);
	tree_free(&blame->named);
}
