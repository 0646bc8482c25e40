/* The collector follows its thread's stack, and opens and ends a span for each frame. */
#include "base/log.h"
#include "capture/thread.h"
#include "spans/store.h"

#define OPEN_SPANS_MAX 256
#define DEFAULT_CAPACITY 16384
#define CAPACITY_MAX (UINT64_C(1) << 28)
#define NO_FRAME UINT32_MAX

/* But for `lane`, all of it is the attached thread's. */
struct tickprof_collector {
	struct tkp_observer observer; /* first, so that one pointer serves for both */
	/* Sequentially consistent: it hands the collector from one thread to the next. */
	struct tkp_lane *_Atomic lane;
	struct tkp_arena arena;
	struct tickprof_collector_summary summary;
	const struct tickprof_metric_state *states[TICKPROF_METRICS_MAX];
	struct tkp_meter meter;
	struct tkp_store store;

	volatile bool
		busy; /* frames of callbacks, and of handlers that interrupt us, are no spans */
	uint64_t spans;
	uint32_t dropped_frame; /* what is inside a dropped span is dropped too */
	/* Frames below this depth, on this fiber, were open before we came. */
	const struct tickprof_fiber *first_fiber;
	uint32_t first_depth;
	uint32_t open_count;
	struct tkp_open_span open[OPEN_SPANS_MAX];
};

static bool begin_work(struct tickprof_collector *collector)
{
	if (collector->busy)
		return false;
	collector->busy = true;
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

static void end_work(struct tickprof_collector *collector)
{
	atomic_signal_fence(memory_order_seq_cst);
	collector->busy = false;
}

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
			tkp_meter_start(&collector->meter, &span->start);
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

		tkp_meter_end(&collector->meter, &span->start, results);
		tkp_store_exit(&collector->store, span, results);
		if (span->parent)
			span->parent->descendants += 1 + span->descendants;
	}
	if (from_frame <= collector->dropped_frame)
		collector->dropped_frame = NO_FRAME;
}

static void after_push(struct tkp_observer *observer, unsigned depth, tickprof_method_id method)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;

	if (!begin_work(collector))
		return;
	open_span(collector, depth, method, false);
	end_work(collector);
}

static void before_pop_to(struct tkp_observer *observer, unsigned depth)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;

	if (!begin_work(collector))
		return;
	end_spans(collector, depth);
	if (atomic_load(&collector->lane)->fiber == collector->first_fiber)
		collector->first_depth = (uint32_t)tkp_min(collector->first_depth, depth);
	end_work(collector);
}

static void around_switch(struct tkp_observer *observer, bool is_over)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;
	const struct tkp_lane *lane = atomic_load(&collector->lane);
	uint32_t frame = lane->fiber == collector->first_fiber ? collector->first_depth : 0;

	if (!begin_work(collector))
		return;
	end_spans(collector, 0);
	for (; is_over && !observer->is_paused &&
	       frame < tkp_min(lane->abi.depth, TICKPROF_ABI_FRAMES);
	     frame++)
		open_span(collector, frame, (tickprof_method_id)lane->abi.frames[frame], true);
	end_work(collector);
}

static void let_go(struct tkp_observer *observer)
{
	struct tickprof_collector *collector = (struct tickprof_collector *)observer;

	collector->busy = true;
	end_spans(collector, 0);
	tkp_meter_close(&collector->meter);
	tkp_lane_observe(atomic_load(&collector->lane), NULL);
	collector->busy = false;
	atomic_store(&collector->lane, NULL);
}

static bool is_attached_here(const struct tickprof_collector *collector)
{
	const struct tkp_lane *lane = atomic_load(&collector->lane);

	return lane && lane == tkp_self_if_attached() && !collector->busy;
}

static bool is_callers(const struct tickprof_collector *collector)
{
	return atomic_load(&collector->lane) ? is_attached_here(collector) : !collector->busy;
}

static int check_options(const struct tickprof_collector_opts *opts)
{
	if (opts->mode <= TICKPROF_COLLECT_TREE && opts->capacity <= CAPACITY_MAX)
		return 0;
	tkp_log("a collector takes one of the two modes, and a capacity of at most 2^28");
	return -EINVAL;
}

/* Pages are touched now, so that no span is blamed for them. */
static int make_store(struct tickprof_collector *collector,
		      const struct tickprof_collector_opts *opts)
{
	bool as_tree = opts->mode == TICKPROF_COLLECT_TREE;
	struct tkp_arena *arena = &collector->arena;

	collector->store.meter = &collector->meter;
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
		error = tkp_meter_choose(&collector->meter, &opts);
	if (!error)
		error = make_store(collector, &opts);
	if (error) {
		tkp_unmap(collector, sizeof *collector);
		return error;
	}
	for (size_t at = 0; at < collector->meter.count; at++)
		collector->states[at] = &collector->meter.gauges[at].state;
	collector->summary.metric_count = collector->meter.count;
	collector->summary.metrics = collector->states;
	collector->observer =
		(struct tkp_observer){ false, after_push, before_pop_to, around_switch, let_go };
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
	struct tkp_lane *lane = tkp_self();
	struct tkp_lane *none = NULL;

	if (!lane)
		return -ENOMEM;
	if (lane->observer || !atomic_compare_exchange_strong(&collector->lane, &none, lane))
		return -EBUSY;
	collector->observer.is_paused = false;
	collector->dropped_frame = NO_FRAME;
	collector->first_fiber = lane->fiber;
	collector->first_depth = lane->abi.depth;
	tkp_meter_open(&collector->meter);
	tkp_lane_observe(lane, &collector->observer);
	return 0;
}

int tickprof_collector_detach(struct tickprof_collector *collector)
{
	TKP_KEEP_ERRNO();

	if (!is_callers(collector))
		return -EBUSY;
	if (!atomic_load(&collector->lane))
		return -EALREADY;
	let_go(&collector->observer);
	return 0;
}

static int set_paused(struct tickprof_collector *collector, bool is_paused)
{
	TKP_KEEP_ERRNO();

	if (!is_attached_here(collector))
		return -EBUSY;
	/* Frames may have closed unseen. */
	before_pop_to(&collector->observer, tickprof_depth());
	collector->observer.is_paused = is_paused;
	tkp_lane_observe(atomic_load(&collector->lane), &collector->observer);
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
	if (!is_callers(collector) || !begin_work(collector))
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
	if (!is_callers(collector) || !begin_work(collector))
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
