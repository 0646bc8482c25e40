/* The collector follows its thread's stack, and opens and ends a span for each frame. */
#include "runtime/log.h"
#include "spans/store.h"
#include "thread/self.h"

#define OPEN_SPANS_MAX 256
#define DEFAULT_CAPACITY 16384
#define CAPACITY_MAX (UINT64_C(1) << 28)
#define NO_FRAME UINT32_MAX

/* Every field except `shadow` belongs to the attached thread. */
struct tickprof_collector {
	struct tkp_observer observer; /* first, so that one pointer serves for both */
	/* Sequentially consistent: it hands the collector from one thread to the next. */
	struct tkp_shadow_stack *_Atomic shadow;
	struct tkp_arena arena;
	struct tickprof_collector_summary summary;
	const struct tickprof_metric_state *states[TICKPROF_METRICS_MAX];
	struct tkp_metric_set set;
	struct tkp_store store;

	/* The stack address of the collector's call in progress, or 0. Frames pushed meanwhile, by
	 * callbacks or signal handlers, do not become spans. */
	volatile uintptr_t busy_at;
	volatile bool must_detach; /* when that call ends */
	uint64_t spans;
	uint32_t dropped_frame; /* what is inside a dropped span is dropped too */
	/* Frames below this depth, on this fiber, were open before the collector was attached. */
	const struct tickprof_fiber *first_fiber;
	uint32_t first_depth;
	uint32_t open_count;
	struct tkp_open_span open[OPEN_SPANS_MAX];
};

static void open_span(struct tickprof_collector *collector, uint32_t frame,
		      tickprof_method_id method, bool resumed)
{
	uint32_t depth = collector->open_count;

	if (collector->dropped_frame == NO_FRAME && depth < OPEN_SPANS_MAX) {
		struct tkp_open_span *span = &collector->open[depth];

		span->parent = depth ? span - 1 : NULL;
		span->id = collector->spans + 1;
		span->descendants = 0;
		span->method = method;
		span->depth = depth;
		span->frame = frame;
		span->resumed = resumed;
		if (tkp_store_enter(&collector->store, span)) {
			collector->spans++;
			collector->open_count++;
			tkp_metric_set_start(&collector->set, &span->start);
			return;
		}
	}
	collector->dropped_frame = (uint32_t)tkp_min(collector->dropped_frame, frame);
	collector->summary.dropped_spans++;
}

static void end_spans(struct tickprof_collector *collector, uint32_t from_frame)
{
	while (collector->open_count > 0 &&
	       collector->open[collector->open_count - 1].frame >= from_frame) {
		struct tkp_open_span *span = &collector->open[--collector->open_count];
		int64_t results[TICKPROF_METRICS_MAX];

		tkp_metric_set_end(&collector->set, &span->start, results);
		tkp_store_exit(&collector->store, span, results);
		if (span->parent)
			span->parent->descendants += 1 + span->descendants;
	}
	if (from_frame <= collector->dropped_frame)
		collector->dropped_frame = NO_FRAME;
}

static void detach_now(struct tickprof_collector *collector)
{
	tkp_shadow_observe(atomic_load(&collector->shadow), NULL);
	end_spans(collector, 0);
	tkp_metric_set_close(&collector->set);
	collector->must_detach = false;
	collector->busy_at = 0;
	atomic_store(&collector->shadow, NULL);
}

__attribute__((noinline)) static bool begin_work(struct tickprof_collector *collector)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);

	if (collector->busy_at && tkp_may_interrupt(here, collector->busy_at))
		return false;
	collector->busy_at = here;
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

static void end_work(struct tickprof_collector *collector)
{
	atomic_signal_fence(memory_order_seq_cst);
	collector->busy_at = 0;
	if (collector->must_detach)
		detach_now(collector);
}

static void after_push(struct tkp_observer *observer, unsigned depth, tickprof_method_id method)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;

	if (!begin_work(collector))
		return;
	if (atomic_load(&collector->shadow))
		open_span(collector, depth, method, false);
	end_work(collector);
}

static void close_from(struct tickprof_collector *collector, unsigned depth)
{
	const struct tkp_shadow_stack *shadow = atomic_load(&collector->shadow);

	end_spans(collector, depth);
	if (shadow && shadow->fiber == collector->first_fiber)
		collector->first_depth = (uint32_t)tkp_min(collector->first_depth, depth);
}

static void before_pop_to(struct tkp_observer *observer, unsigned depth)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;

	if (!begin_work(collector))
		return;
	close_from(collector, depth);
	end_work(collector);
}

static void around_switch(struct tkp_observer *observer, bool is_over)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;
	const struct tkp_shadow_stack *shadow;

	if (!begin_work(collector))
		return;
	end_spans(collector, 0);
	shadow = atomic_load(&collector->shadow);
	if (is_over && shadow) {
		for (uint32_t frame =
			     shadow->fiber == collector->first_fiber ? collector->first_depth : 0;
		     frame < tkp_min(shadow->abi.depth, TICKPROF_ABI_FRAMES); frame++)
			open_span(collector, frame, (tickprof_method_id)shadow->abi.frames[frame],
				  true);
	}
	end_work(collector);
}

static void on_detach(struct tkp_observer *observer, enum tkp_detach_reason why)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;

	if (why == TKP_THREAD_LEFT_BEHIND) {
		tkp_metric_set_abandon(&collector->set);
		collector->open_count = 0;
		collector->busy_at = 0;
		atomic_store(&collector->shadow, NULL);
	} else if (why == TKP_THREAD_HAS_FORKED && collector->busy_at) {
		collector->must_detach = true;
	} else {
		detach_now(collector);
	}
}

/* On success the caller must call end_work(). */
static bool begin_call(struct tickprof_collector *collector)
{
	const struct tkp_shadow_stack *shadow = atomic_load(&collector->shadow);

	return (!shadow || shadow == tkp_self_if_attached()) && begin_work(collector);
}

static int check_options(const struct tickprof_collector_opts *opts)
{
	if (opts->mode <= TICKPROF_COLLECT_TREE && opts->capacity <= CAPACITY_MAX)
		return 0;
	tkp_log_urgent("a collector takes one of the two modes, and a capacity of at most 2^28");
	return -EINVAL;
}

/* Pages are touched now, so that their faults are not charged to a span. */
static int make_store(struct tickprof_collector *collector,
		      const struct tickprof_collector_opts *opts)
{
	bool as_tree = opts->mode == TICKPROF_COLLECT_TREE;
	struct tkp_arena *arena = &collector->arena;

	collector->store.set = &collector->set;
	collector->store.capacity = opts->capacity ? opts->capacity : DEFAULT_CAPACITY;
	/* An arena without memory only adds up what is asked of it. */
	tkp_store_layout(&collector->store, arena, as_tree);
	*arena = (struct tkp_arena){ .base = tkp_map(arena->used), .size = arena->used };
	if (!arena->base)
		return -ENOMEM;
	memset(arena->base, 0, arena->size);
	memset(collector->open, 0, sizeof collector->open);
	tkp_store_layout(&collector->store, arena, as_tree);
	return 0;
}

int tickprof_collector_create(const struct tickprof_collector_opts *given,
			      struct tickprof_collector **out)
{
	TKP_KEEP_ERRNO();
	struct tickprof_collector *collector = tkp_map(sizeof *collector);
	struct tickprof_collector_opts opts = { 0 };
	int error = collector ? 0 : -ENOMEM;

	*out = NULL;
	if (!error && given)
		error = tkp_import_sized(&opts, sizeof opts, given);
	if (!error)
		error = check_options(&opts);
	if (!error)
		error = tkp_metric_set_choose(&collector->set, &opts);
	if (!error)
		error = make_store(collector, &opts);
	if (error) {
		tkp_unmap(collector, sizeof *collector);
		return error;
	}
	for (size_t at = 0; at < collector->set.count; at++)
		collector->states[at] = &collector->set.metrics[at].state;
	collector->summary.metric_count = collector->set.count;
	collector->summary.metrics = collector->states;
	collector->observer =
		(struct tkp_observer){ false, after_push, before_pop_to, around_switch, on_detach };
	*out = collector;
	return 0;
}

int tickprof_collector_destroy(struct tickprof_collector *collector)
{
	TKP_KEEP_ERRNO();

	if (!collector)
		return 0;
	if (tickprof_collector_detach(collector) == -EBUSY)
		return -EBUSY;
	tkp_unmap(collector->arena.base, collector->arena.size);
	tkp_unmap(collector, sizeof *collector);
	return 0;
}

int tickprof_collector_attach(struct tickprof_collector *collector)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self();
	struct tkp_shadow_stack *none = NULL;

	if (!shadow || !tkp_thread_watch_end(shadow))
		return -ENOMEM;
	if (shadow->observer || !atomic_compare_exchange_strong(&collector->shadow, &none, shadow))
		return -EBUSY;
	collector->observer.is_paused = false;
	collector->dropped_frame = NO_FRAME;
	collector->first_fiber = shadow->fiber;
	collector->first_depth = shadow->abi.depth;
	tkp_metric_set_open(&collector->set);
	tkp_shadow_observe(shadow, &collector->observer);
	return 0;
}

int tickprof_collector_detach(struct tickprof_collector *collector)
{
	TKP_KEEP_ERRNO();

	if (!begin_call(collector))
		return -EBUSY;
	if (!atomic_load(&collector->shadow)) {
		end_work(collector);
		return -EALREADY;
	}
	detach_now(collector);
	return 0;
}

/* During a pause, frames may have closed unseen, and others taken their places. */
static uint32_t first_changed_frame(const struct tickprof_collector *collector,
				    const struct tkp_shadow_stack *shadow)
{
	for (const struct tkp_open_span *span = collector->open;
	     span < collector->open + collector->open_count; span++) {
		if (span->frame < tkp_min(shadow->abi.depth, TICKPROF_ABI_FRAMES) &&
		    (tickprof_method_id)shadow->abi.frames[span->frame] != span->method)
			return span->frame;
	}
	return shadow->abi.depth;
}

static int set_paused(struct tickprof_collector *collector, bool is_paused)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = atomic_load(&collector->shadow);

	if (!shadow || !begin_call(collector))
		return -EBUSY;
	close_from(collector, first_changed_frame(collector, shadow));
	collector->observer.is_paused = is_paused;
	tkp_shadow_observe(shadow, &collector->observer);
	end_work(collector);
	return 0;
}

int tickprof_collector_pause(struct tickprof_collector *collector)
{
	return set_paused(collector, true);
}

int tickprof_collector_resume(struct tickprof_collector *collector)
{
	return set_paused(collector, false);
}

int tickprof_collector_drain(struct tickprof_collector *collector,
			     int (*visit)(void *context, const struct tickprof_span_entry *entry),
			     void *context)
{
	const struct tickprof_span_entry *entry;
	int result = 0;

	if (!collector->store.entries)
		return -EINVAL;
	if (!begin_call(collector))
		return -EBUSY;
	while (!result && (entry = tkp_store_take(&collector->store)))
		result = visit(context, entry);
	end_work(collector);
	return result;
}

const struct tickprof_span_node *tickprof_collector_tree(const struct tickprof_collector *collector)
{
	return collector->store.top.public.first_child;
}

int tickprof_collector_clear(struct tickprof_collector *collector)
{
	if (!begin_call(collector))
		return -EBUSY;
	tkp_store_clear(&collector->store, collector->open, collector->open_count);
	collector->summary.dropped_spans = 0;
	end_work(collector);
	return 0;
}

const struct tickprof_collector_summary *
tickprof_collector_summary_get(const struct tickprof_collector *collector)
{
	return &collector->summary;
}
