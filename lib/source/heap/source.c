/* Unlike other sources it goes on between runs, as long as the session has the heap on: a free that
 * it missed would look like a leak. */
#include "source/heap/source.h"

#include <stdlib.h>

#include "runtime/fork_guard.h"
#include "runtime/workers.h"
#include "source/heap/accounts.h"
#include "source/heap/churn.h"
#include "source/heap/hooks.h"
#include "source/heap/sampler.h"
#include "source/interpose.h"

/* The budget needs a period to lengthen. This one lets the interval grow by up to 2^15. */
#define NOMINAL_PERIOD_NS TKP_MS
/* A process that grows may be killed next. So there is a flush when it has passed its recent high
 * by a step, which is a share of the heap, or at least a fixed size. */
#define GROWTH_STEP_MIN (4 * TKP_MIB)
#define GROWTH_STEP_SHARE 64
#define GROWTH_FLUSH_GAP_NS (100 * TKP_MS)
#define RECENT_NS (10 * TKP_SECOND)
#define RESIDENT_GAP_NS (250 * TKP_MS)
#define READ_NAMES 16

struct read_name {
	pid_t tid;
	char name[TKP_THREAD_NAME_SIZE]; /* empty if the thread had ended */
};

/* The flusher's. */
struct heap_source {
	struct tkp_source source;
	bool lacks_memory; /* a new window brought no room, so the next one would not either */
	uint32_t budget_doublings;
	int64_t recent_high; /* of the sampler's level */
	uint64_t flushed_ns;
	uint64_t resident_ns;
};

static struct tkp_heap_accounts accounts;
/* The flusher's, for this window. Reading a name costs more than the rest of a sample. */
static struct read_name read_names[READ_NAMES];

/* The flusher's. */
static struct tkp_heap_churn churn;
static struct tkp_heap_churn_load load;

static bool is_prepared; /* under the session lock */

/* A fork waits until the flusher has located the captures so far, since the child has no queue.
 * Sequentially consistent; `drained` is signalled after each drain while a fork waits. */
static struct {
	atomic_bool must_wait; /* stored by the thread that starts a run, and by the flusher */
	atomic_uint waiting;
	_Atomic uint64_t stalled_at; /* the queue's tail when a wait last timed out */
	struct tkp_eventcount drained;
} forks;

static struct heap_source *self_of(const struct tkp_source *source)
{
	return (struct heap_source *)source;
}

static void leave_guard(const bool *is_inside)
{
	if (*is_inside)
		tkp_fork_guard_leave();
}

/* It is refused only in a child whose accounts may be half changed, and which samples nothing. */
#define GUARD_UNTIL_RETURN(is_inside)                                                              \
	const bool is_inside __attribute__((cleanup(leave_guard))) = tkp_fork_guard_enter()

static void prepare(const struct tkp_settings *settings, bool is_at_load)
{
	int error;

	if (is_prepared)
		return;
	if (!accounts.heap.origin_count &&
	    (!tkp_blocks_open() ||
	     !tkp_live_heap_init(&accounts.heap, settings->opts.memory_bytes))) {
		tkp_live_heap_free(&accounts.heap);
		tkp_log("the heap is not sampled: %s", tkp_error_text(-ENOMEM));
		return;
	}
	error = tkp_heap_hooks_install();
	is_prepared = true;
	if (error)
		tkp_log("malloc and free cannot be seen, since %s; the heap has only the blocks that the program reports with tickprof_heap_alloc()",
			tkp_interpose_cause(error));
	else if (!is_at_load)
		tkp_log("the heap was switched on while the program ran; blocks from before then are unknown, and so are frees through a pointer to free() that it had copied by then");
}

static uint32_t next_run(void)
{
	return atomic_fetch_add(&tkp_heap_control.run, 1) + 1;
}

static void arm(const struct tkp_settings *settings, const struct tkp_schedule *schedule)
{
	uint64_t interval = is_prepared ? tkp_heap_interval_of(&settings->opts) : 0;

	if (!TKP_HEAP_GET(asked_interval))
		accounts.first_valid_run = next_run();
	if (TKP_HEAP_GET(asked_interval) != interval)
		accounts.doublings = 0;
	accounts.random = tkp_mix(schedule->seed);
	TKP_HEAP_SET(seed, schedule->seed);
	TKP_HEAP_SET(doublings, accounts.doublings);
	TKP_HEAP_SET(prefers_explicit, settings->opts.native != TICKPROF_ON);
	TKP_HEAP_SET(asked_interval, interval);
}

static void retire(void)
{
	TKP_HEAP_SET(asked_interval, 0);
	is_prepared = false;
	tkp_heap_hooks_remove();
}

static void init(struct tkp_source *source)
{
	(void)source;
	next_run();
	TKP_HEAP_SET(queued_bytes, 0);
}

static void start(struct tkp_source *source, bool since_fork)
{
	(void)since_fork;
	source->pipeline->periods_ns[TKP_RATE_HEAP] = NOMINAL_PERIOD_NS;
	atomic_store(&forks.must_wait, source->pipeline->settings->opts.children == TICKPROF_ON);
}

static void set_flush_level(struct heap_source *self, uint64_t now_ns)
{
	uint64_t elapsed_ns = tkp_min(now_ns - self->flushed_ns, RECENT_NS);
	int64_t highest = TKP_HEAP_GET(highest_level);
	uint64_t above = self->recent_high > highest ? (uint64_t)(self->recent_high - highest) : 0;

	self->recent_high =
		highest + (int64_t)tkp_mul_div(above, RECENT_NS - elapsed_ns, RECENT_NS);
	TKP_HEAP_SET(highest_level, TKP_HEAP_GET(level));
	TKP_HEAP_SET(flush_level, self->recent_high + (int64_t)tkp_max(GROWTH_STEP_MIN,
								       accounts.heap.live.bytes /
									       GROWTH_STEP_SHARE));
	TKP_HEAP_SET(has_grown, false);
	self->flushed_ns = now_ns;
}

static bool has_room_for_origin(void)
{
	return !tkp_heap_accounts_are_crowded(&accounts) &&
	       tkp_live_heap_reserve_origin(&accounts.heap);
}

static void set_doublings(const struct heap_source *self)
{
	uint32_t least = (uint32_t)tkp_max(accounts.doublings, load.doublings);

	TKP_HEAP_SET(doublings, least + self->budget_doublings);
}

static void begin_window(struct heap_source *self, uint64_t time_ns)
{
	set_doublings(self);
	tkp_live_heap_begin_window(&accounts.heap, time_ns, tkp_heap_interval());
	self->lacks_memory = !has_room_for_origin();
	memset(read_names, 0, sizeof read_names);
	set_flush_level(self, tkp_now_ns());
}

static void begin_flushes(struct tkp_source *source)
{
	const struct tkp_target *target = source->pipeline->target;
	GUARD_UNTIL_RETURN(is_inside);

	if (!is_inside && TKP_HEAP_GET(asked_interval)) {
		TKP_HEAP_SET(asked_interval, 0);
		tkp_log("the heap is not sampled: %s", tkp_interpose_cause(-EDEADLK));
	}
	if (!TKP_HEAP_GET(asked_interval))
		return;
	source->pipeline->heap = &accounts.heap;
	tkp_heap_accounts_begin(&accounts);
	load = (struct tkp_heap_churn_load){ .since_ns = tkp_now_ns(),
					     .since_cpu_ns = target->process_cpu_ns(target) };
	TKP_HEAP_SET(highest_level, TKP_HEAP_GET(level));
	begin_window(self_of(source), source->pipeline->estimator.schedule.origin_ns);
}

static bool needs_round(const struct tkp_source *source, enum tkp_drain_reason reason)
{
	(void)source;
	return atomic_load(&forks.waiting) ||
	       (reason != TKP_DRAIN_BUFFERS && TKP_HEAP_GET(queued_bytes) > 0);
}

static uint64_t flush_due_ns(const struct tkp_source *source)
{
	return source->pipeline->heap && TKP_HEAP_GET(has_grown)
		       ? self_of(source)->flushed_ns + GROWTH_FLUSH_GAP_NS
		       : TKP_NEVER;
}

static bool reserve(struct tkp_source *source)
{
	GUARD_UNTIL_RETURN(is_inside);

	return !is_inside || !source->pipeline->heap ||
	       ((self_of(source)->lacks_memory || has_room_for_origin()) &&
		tkp_live_heap_reserve_change(&accounts.heap));
}

/* A stack ends in the function that wanted the memory, whether it wrote malloc or new. */
static size_t count_operators(const struct tkp_unwinder *unwinder)
{
	size_t count = 0;

	for (; count + 1 < unwinder->count; count++) {
		const char *name = tkp_method_get(unwinder->frames[count].method)->key.name;

		if (strncmp(name, "_Znw", 4) != 0 && strncmp(name, "_Zna", 4) != 0)
			break;
	}
	return count;
}

static void update_thread_name(struct tkp_pipeline *pipeline, struct tkp_heap_origin *origin)
{
	const struct tkp_thread *thread =
		tkp_estimator_find_thread(&pipeline->estimator, origin->tid);

	if (thread && thread->renames)
		memcpy(origin->thread_name, thread->name, sizeof origin->thread_name);
}

static void read_thread_name(const struct tkp_target *target, struct tkp_heap_origin *origin)
{
	struct read_name *read = &read_names[origin->tid % READ_NAMES];

	if (read->tid != origin->tid) {
		*read = (struct read_name){ .tid = origin->tid };
		tkp_target_thread_name(target, read->tid, read->name);
	}
	memcpy(origin->thread_name, read->name, sizeof origin->thread_name);
}

static void locate(struct tkp_pipeline *pipeline, const struct tkp_item *item,
		   struct tkp_heap_block *block)
{
	struct tkp_captures *captures = pipeline->captures;
	struct tkp_heap_origin *origin;
	GUARD_UNTIL_RETURN(is_inside);

	block->state = TKP_BLOCK_LOCATED;
	block->origin = TKP_LOST_ORIGIN;
	block->request = 0;
	if (is_inside && tkp_live_heap_reserve_origin(&accounts.heap)) {
		struct tkp_location location =
			tkp_captures_merge(captures, &accounts.heap.tables, item,
					   count_operators(&captures->unwinder));

		block->request = location.request;
		block->origin = tkp_live_heap_take_origin(&accounts.heap, item->tid, location);
		origin = tkp_heap_origin_at(&accounts.heap, block->origin);
		update_thread_name(pipeline, origin);
		if (!*origin->thread_name)
			read_thread_name(pipeline->target, origin);
	}
	tkp_heap_accounts_catch_up(&accounts, false);
}

/* A capture that was too late for its run may find the record in other use. */
void tkp_on_heap_capture(struct tkp_pipeline *pipeline, const struct tkp_item *item)
{
	struct tkp_heap_block *block = tkp_block_at((uint32_t)item->value);
	uint64_t began_ns = tkp_now_ns();

	TKP_HEAP_ADD(queued_bytes, -(int64_t)item->size);
	if (!pipeline->heap || block->uses != item->value >> 32 || block->state != TKP_BLOCK_UNSEEN)
		return;
	block->thinned_interval = block->interval;
	tkp_heap_churn_add_load(&load, block, TKP_HEAP_GET(asked_interval));
	/* Without a budget, the user has asked for every sample. */
	if (pipeline->settings->opts.budget_ppm == TICKPROF_NO_BUDGET ||
	    tkp_heap_churn_keeps(&churn, block, item->time_ns, tkp_mix(item->time_ns))) {
		tkp_captures_unwind_caller(pipeline->captures, item, block->return_address);
		locate(pipeline, item, block);
	} else {
		block->state = TKP_BLOCK_IGNORED;
	}
	tkp_cost_in_own_thread(TKP_RATE_HEAP, tkp_min(tkp_now_ns() - began_ns, TKP_COST_MAX_NS));
}

static enum tkp_heap_progress catch_up(bool is_last)
{
	GUARD_UNTIL_RETURN(is_inside);

	return is_inside ? tkp_heap_accounts_catch_up(&accounts, is_last) : TKP_HEAP_IS_UP_TO_DATE;
}

/* The second number of statm, in pages; 0 if it cannot be read. */
static uint64_t read_resident_bytes(const struct tkp_target *target)
{
	char text[128];
	const char *second;

	if (tkp_target_read_text(target, tkp_gettid(), "statm", text, sizeof text) <= 0)
		return 0;
	second = strchr(text, ' ');
	return second ? strtoul(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

/* It gets the time up to which the blocks are known, so that the changes stay in order. */
static void record_resident_size(struct tkp_pipeline *pipeline)
{
	struct tkp_heap_change change = { .kind = TICKPROF_HEAP_RESIDENT,
					  .time_ns = TKP_HEAP_GET(queued_bytes) > 0
							     ? pipeline->captures->read_ns
							     : tkp_now_ns(),
					  .values.bytes = read_resident_bytes(pipeline->target) };
	GUARD_UNTIL_RETURN(is_inside);

	if (is_inside && change.values.bytes && tkp_live_heap_reserve_change(&accounts.heap))
		tkp_live_heap_record(&accounts.heap, change);
}

/* An interval that the user chose stands. A window states the longest that was used in it. */
static void adapt_interval(const struct heap_source *self, uint64_t now_ns)
{
	const struct tkp_pipeline *pipeline = self->source.pipeline;
	const struct tickprof_opts *opts = &pipeline->settings->opts;
	uint32_t before = load.doublings;

	if (opts->budget_ppm == TICKPROF_NO_BUDGET || opts->heap != TICKPROF_ON)
		return;
	tkp_heap_churn_judge_load(&load, now_ns,
				  pipeline->target->process_cpu_ns(pipeline->target));
	if (load.doublings <= before)
		return;
	set_doublings(self);
	pipeline->heap->interval = tkp_max(pipeline->heap->interval, tkp_heap_interval());
}

static void drain(struct tkp_source *source, enum tkp_drain_reason reason)
{
	struct heap_source *self = self_of(source);
	struct tkp_pipeline *pipeline = source->pipeline;
	uint64_t now_ns = tkp_now_ns();

	if (atomic_load(&forks.waiting))
		tkp_eventcount_signal(&forks.drained);
	if (!pipeline->heap)
		return;
	while (catch_up(reason == TKP_DRAIN_FOR_LAST_FLUSH) == TKP_HEAP_WINDOW_IS_FULL)
		pipeline->make_room(pipeline);
	adapt_interval(self, now_ns);
	if (reason == TKP_DRAIN_BUFFERS && now_ns < self->resident_ns + RESIDENT_GAP_NS)
		return;
	self->resident_ns = now_ns;
	record_resident_size(pipeline);
}

static void next_window(struct tkp_source *source)
{
	struct tkp_live_heap *heap = source->pipeline->heap;
	GUARD_UNTIL_RETURN(is_inside);

	if (!is_inside || !heap)
		return;
	for (uint32_t number = 1; number < heap->origin_count; number++)
		update_thread_name(source->pipeline, tkp_heap_origin_at(heap, number));
	tkp_heap_accounts_make_room(&accounts);
	begin_window(self_of(source), heap->last_ns);
}

static void set_strides(struct tkp_source *source, const uint32_t strides[TKP_RATES])
{
	self_of(source)->budget_doublings = (uint32_t)__builtin_ctz(strides[TKP_RATE_HEAP]);
}

static void disarm(void)
{
	atomic_store(&forks.must_wait, false);
}

static void before_fork(uint64_t deadline_ns)
{
	uint64_t head = tkp_queue_head();

	if (!atomic_load(&forks.must_wait) || TKP_HEAP_GET(queued_bytes) <= 0 ||
	    atomic_load(&forks.stalled_at) == tkp_queue_tail())
		return;
	atomic_fetch_add(&forks.waiting, 1);
	/* The round also ends a deferred start. */
	tkp_request_round();
	tkp_eventcount_signal(&tkp_flusher_wakeup);
	if (!TKP_AWAIT(&forks.drained, tkp_queue_tail() >= head || !atomic_load(&forks.must_wait),
		       deadline_ns))
		atomic_store(&forks.stalled_at, tkp_queue_tail());
	atomic_fetch_sub(&forks.waiting, 1);
}

static void after_fork(void)
{
	atomic_store(&forks.must_wait, false);
	atomic_store(&forks.waiting, 0);
	accounts.first_own_run = next_run();
	tkp_heap_sampler_after_fork();
}

const struct tkp_source_type tkp_heap_source = {
	.size = sizeof(struct heap_source),
	.uses_captures = true,
	.prepare = prepare,
	.arm = arm,
	.init = init,
	.start = start,
	.begin_flushes = begin_flushes,
	.needs_round = needs_round,
	.flush_due_ns = flush_due_ns,
	.reserve = reserve,
	.drain = drain,
	.next_window = next_window,
	.set_strides = set_strides,
	.disarm = disarm,
	.retire = retire,
	.before_fork = before_fork,
	.after_fork = after_fork,
};
