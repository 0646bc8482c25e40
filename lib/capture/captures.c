#include "capture/captures.h"

#include "capture/merge_stacks.h"
#include "runtime/workers.h"

/* A plugin's unwind tables must be read before it is unloaded, so for a while after a change of
 * modules no capture waits long. Otherwise waking the flusher costs more than the work. */
#define QUICK_DRAIN_GAP_NS (50 * TKP_MS)
#define QUICK_DRAINS_FOR_NS (2 * TKP_SECOND)
#define DRAIN_GAP_NS TKP_SECOND
/* A capture may reach the queue this long after it was taken. */
#define LATE_CAPTURE_NS (100 * TKP_MS)
#define ROUND_GAP_NS (100 * TKP_MS)
#define HURRIED_ROUND_GAP_NS TKP_MS
#define HURRIED_BYTES (TKP_QUEUE_SIZE / 16)

/* When the timer last published the queue or was asked to, and the queue's head then. Stored by
 * anyone; relaxed, as they are only hints. */
static struct {
	_Atomic uint64_t time_ns;
	_Atomic uint64_t head;
} last_round;

static void note_round(uint64_t now_ns)
{
	atomic_store_explicit(&last_round.time_ns, now_ns, memory_order_relaxed);
	atomic_store_explicit(&last_round.head, tkp_queue_head(), memory_order_relaxed);
}

void tkp_captures_ask_for_round(uint64_t now_ns)
{
	uint64_t head = atomic_load_explicit(&last_round.head, memory_order_relaxed);
	uint64_t gap_ns =
		tkp_queue_head() < head + HURRIED_BYTES ? ROUND_GAP_NS : HURRIED_ROUND_GAP_NS;

	if (now_ns < atomic_load_explicit(&last_round.time_ns, memory_order_relaxed) + gap_ns)
		return;
	note_round(now_ns);
	tkp_request_round();
}

bool tkp_captures_open(struct tkp_captures *captures, const struct tkp_target *target,
		       uint32_t max_depth)
{
	captures->max_depth = max_depth;
	captures->module_watch.target = target;
	captures->unwinder.modules.memory = &target->memory;
	tkp_generated_code_init(&captures->unwinder.code_cache.generated);
	return tkp_queue_open() == 0;
}

void tkp_captures_publish(struct tkp_captures *captures, uint64_t now_ns)
{
	bool modules_changed = tkp_module_watch_check(&captures->module_watch);

	if (modules_changed)
		atomic_store(&captures->lists_end, tkp_queue_head());
	atomic_store(&captures->watermark, tkp_queue_head());
	atomic_store(&captures->watermark_ns, now_ns);
	note_round(now_ns);
	if (modules_changed)
		captures->quick_until_ns = now_ns + QUICK_DRAINS_FOR_NS;
	if (modules_changed || tkp_queue_wants_draining() ||
	    (now_ns >= captures->drain_ns && tkp_queue_head() != tkp_queue_tail())) {
		captures->drain_ns =
			now_ns +
			(now_ns < captures->quick_until_ns ? QUICK_DRAIN_GAP_NS : DRAIN_GAP_NS);
		tkp_eventcount_signal(&tkp_flusher_wakeup);
	}
}

void tkp_captures_publish_last(struct tkp_captures *captures)
{
	captures->is_last = true;
	atomic_store(&captures->watermark, tkp_queue_head());
}

/* Captures come before the list of the modules that they are in. If an item that is still being
 * written hides such a list, they wait, for as long as the queue can afford that. */
static bool awaits_list(const struct tkp_captures *captures)
{
	return captures->scanned < atomic_load(&captures->lists_end) && !captures->is_last &&
	       !tkp_queue_is_half_full();
}

void tkp_captures_read_modules(struct tkp_captures *captures)
{
	struct tkp_modules *modules = &captures->unwinder.modules;
	uint64_t watermark_ns = atomic_load(&captures->watermark_ns);
	uint64_t watermark = atomic_load(&captures->watermark);
	const struct tkp_item *item;

	tkp_generated_code_update(&captures->unwinder.code_cache.generated, modules->memory);
	/* No capture is left from the modules that were gone by the last time. */
	if (tkp_queue_tail() >= captures->read)
		tkp_modules_forget(modules, tkp_sat_sub(captures->read_ns, LATE_CAPTURE_NS));
	captures->scanned = tkp_max(captures->scanned, tkp_queue_tail());
	for (; captures->scanned < watermark && (item = tkp_queue_item(captures->scanned));
	     captures->scanned += item->size) {
		if (item->deliver == tkp_on_module_list)
			tkp_modules_update(modules, tkp_item_body(item), item->time_ns);
	}
	if (captures->scanned >= watermark)
		captures->read_ns = watermark_ns;
	else if (awaits_list(captures))
		return;
	captures->read = captures->scanned;
}

bool tkp_captures_deliver_next(struct tkp_captures *captures, struct tkp_pipeline *pipeline)
{
	uint64_t tail = tkp_queue_tail();
	const struct tkp_item *item = tail < captures->read ? tkp_queue_item(tail) : NULL;

	if (!item)
		return false;
	if (item->deliver)
		item->deliver(pipeline, item);
	tkp_queue_consume(tail + item->size);
	return true;
}

static void unwind(struct tkp_captures *captures, const struct tkp_item *item)
{
	const struct tkp_capture *capture = tkp_item_body(item);

	tkp_unwind_stacks(&captures->unwinder, &capture->registers, tkp_capture_stack_copy(capture),
			  tkp_capture_interrupted_copy(capture), item->time_ns);
}

static void skip_innermost(struct tkp_unwinder *unwinder, size_t skipped)
{
	if (skipped == 0)
		return;
	unwinder->count -= skipped;
	unwinder->handler_frames = tkp_sat_sub(unwinder->handler_frames, skipped);
	memmove(unwinder->frames, unwinder->frames + skipped,
		unwinder->count * sizeof *unwinder->frames);
}

void tkp_captures_unwind_caller(struct tkp_captures *captures, const struct tkp_item *item,
				uint64_t return_address)
{
	const struct tkp_capture *capture = tkp_item_body(item);
	struct tkp_unwinder *unwinder = &captures->unwinder;
	size_t ours = 0;

	if (!capture->registers.known) {
		unwinder->count = unwinder->handler_frames = 0;
		unwinder->whole = true;
		return;
	}
	unwind(captures, item);
	while (ours < unwinder->count && unwinder->frames[ours].pc != return_address)
		ours++;
	unwinder->whole &= ours < unwinder->count;
	skip_innermost(unwinder, ours);
	tkp_unwinder_add_tail_caller(unwinder, item->time_ns);
}

struct tkp_location tkp_captures_merge(struct tkp_captures *captures, struct tkp_stack_table *table,
				       const struct tkp_item *item, size_t skipped)
{
	const struct tkp_capture *capture = tkp_item_body(item);

	skip_innermost(&captures->unwinder, skipped);
	return (struct tkp_location){
		tkp_merge_stacks(table, &captures->unwinder, capture, captures->max_depth),
		tkp_stack_table_labels(table, tkp_capture_labels(capture), capture->label_bytes),
		capture->request,
	};
}

struct tkp_location tkp_captures_locate(struct tkp_captures *captures,
					struct tkp_stack_table *table, const struct tkp_item *item)
{
	unwind(captures, item);
	return tkp_captures_merge(captures, table, item, 0);
}
