#include "source/native/drain.h"

#include "runtime/counters.h"
#include "runtime/log.h"

void tkp_native_scan(struct tkp_native *native)
{
	uint64_t watermark_ns = atomic_load(&native->sampler.watermark_ns);
	uint64_t watermark = atomic_load(&native->sampler.watermark);
	const struct tkp_item *item;

	/* Every sample of the modules that were gone by the last scan has been entered. */
	if (tkp_queue_tail() >= native->scanned)
		tkp_modules_forget(&native->unwinder.modules,
				   tkp_sat_sub(native->scanned_ns, native->sampler.period_ns));
	native->scanned = tkp_max(native->scanned, tkp_queue_tail());
	for (; native->scanned < watermark; native->scanned += item->size) {
		item = tkp_queue_item(native->scanned);
		if (!item)
			return;
		if (item->kind == TKP_ITEM_MODULE_LIST)
			tkp_modules_update(&native->unwinder.modules, tkp_item_body(item),
					   item->time_ns);
	}
	native->scanned_ns = watermark_ns;
}

static void count_cuts(const struct tkp_stack_table *tables, uint32_t stack, uint64_t samples)
{
	if (tables->nodes[stack].method == TKP_MARKER_TRUNCATED)
		tkp_count(TICKPROF_LOSS_DEPTH, samples);
	while (tables->nodes[stack].parent)
		stack = tables->nodes[stack].parent;
	if (stack == tkp_marker_stack(TKP_MARKER_CUT_SHORT))
		tkp_count(TICKPROF_LOSS_UNWIND, samples);
}

/* The thread has kept its run state for all of the first `due` ticks that are not yet entered. */
static void reach(struct tkp_ledger *ledger, struct tkp_account *account, uint64_t due)
{
	uint64_t ticks = tkp_sat_sub(due, account->ticks);
	struct tkp_entry *entry;

	account->ticks += ticks;
	if (!account->blocked_stack)
		account->owed_wall_ns += ticks * ledger->schedule.period_ns;
	if (!account->blocked_stack || ticks == 0)
		return;
	entry = tkp_ledger_add_entry(ledger, account, tkp_tick_instant(&ledger->schedule, due - 1));
	entry->wall_ns = ticks * ledger->schedule.period_ns;
	entry->stack = account->blocked_stack;
	entry->labels = account->blocked_labels;
	if (entry->stack == tkp_marker_stack(TKP_MARKER_LOST))
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, ticks);
	else
		entry->count = (uint32_t)tkp_min(ticks, UINT32_MAX);
	count_cuts(&ledger->tables, entry->stack, entry->count);
}

void tkp_native_extend(const struct tkp_native *native, struct tkp_ledger *ledger,
		       struct tkp_account *account)
{
	if (account->watched && !account->ended && !account->awaits_stack)
		reach(ledger, account, tkp_ticks_due(&ledger->schedule, native->scanned_ns));
}

void tkp_native_forget_stacks(struct tkp_native *native, struct tkp_ledger *ledger)
{
	for (uint32_t at = 1; at < ledger->accounts.count; at++) {
		struct tkp_account *account = &ledger->accounts.all[at];

		if (!account->blocked_stack)
			continue;
		account->awaits_stack = true;
		account->blocked_stack = tkp_marker_stack(TKP_MARKER_UNSAMPLED);
		account->blocked_labels = 0;
	}
	atomic_store(&native->sampler.wants_stacks, true);
}

static struct tkp_account *account_for(struct tkp_ledger *ledger, const struct tkp_item *item)
{
	struct tkp_account *account = tkp_account_find(&ledger->accounts, item->tid);

	if (!account || (account->ended && item->kind != TKP_ITEM_CPU))
		account = tkp_ledger_open_account(ledger, item->tid);
	if (account && !account->watched) {
		account->watched = true;
		account->ticks = tkp_sat_sub(tkp_ticks_due(&ledger->schedule, item->time_ns), 1);
	}
	return account;
}

struct place {
	uint32_t stack;
	uint32_t labels;
};

static struct place locate(struct tkp_native *native, struct tkp_stack_table *tables,
			   const struct tkp_item *item)
{
	const struct tkp_capture *capture = tkp_item_body(item);

	switch (item->kind) {
	case TKP_ITEM_CPU:
	case TKP_ITEM_BLOCKED:
		tkp_unwind(&native->unwinder, capture, item->time_ns);
		return (struct place){ tkp_merge_stacks(tables, &native->unwinder, capture,
							native->max_depth),
				       tkp_stack_table_labels(tables, tkp_capture_labels(capture),
							      capture->label_bytes) };
	case TKP_ITEM_HIDDEN:
		return (struct place){ tkp_marker_stack(TKP_MARKER_HIDDEN), 0 };
	case TKP_ITEM_CPU_LOST:
	case TKP_ITEM_DROPPED:
		return (struct place){ tkp_marker_stack(TKP_MARKER_LOST), 0 };
	default:
		return (struct place){ 0, 0 };
	}
}

static void enter_cpu(struct tkp_ledger *ledger, struct tkp_account *account,
		      const struct tkp_item *item, struct place place)
{
	struct tkp_entry *entry = tkp_ledger_add_entry(ledger, account, item->time_ns);

	entry->count = item->kind == TKP_ITEM_CPU;
	entry->hits = (uint32_t)tkp_min(item->value, UINT16_MAX) * TKP_PARTS_OF_HIT;
	entry->stack = place.stack;
	entry->labels = place.labels;
	account->window_hits += entry->hits;
	count_cuts(&ledger->tables, entry->stack, entry->count);
}

static void enter_source(struct tkp_ledger *ledger, struct tkp_account *account,
			 const struct tkp_item *item)
{
	account->user_only = item->kind == TKP_ITEM_ARMED_USER;
	tkp_ledger_start_samples(ledger, account, item->time_ns, item->value);
}

/* The new run state holds from the item's own tick on. */
static void enter_run_state(struct tkp_ledger *ledger, struct tkp_account *account,
			    const struct tkp_item *item, struct place place)
{
	if (!account->awaits_stack || !place.stack)
		reach(ledger, account,
		      tkp_sat_sub(tkp_ticks_due(&ledger->schedule, item->time_ns), 1));
	account->awaits_stack = false;
	account->blocked_stack = place.stack;
	account->blocked_labels = place.labels;
}

static void enter(struct tkp_native *native, struct tkp_ledger *ledger, const struct tkp_item *item)
{
	struct tkp_account *account = account_for(ledger, item);
	struct place place;

	if (!account) {
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, item->kind == TKP_ITEM_CPU);
		return;
	}
	place = locate(native, &ledger->tables, item);
	if (item->kind == TKP_ITEM_CPU || item->kind == TKP_ITEM_CPU_LOST)
		enter_cpu(ledger, account, item, place);
	else if (item->kind == TKP_ITEM_ARMED || item->kind == TKP_ITEM_ARMED_USER)
		enter_source(ledger, account, item);
	else if (item->kind == TKP_ITEM_NAMED)
		tkp_account_rename(account, tkp_item_body(item));
	else
		enter_run_state(ledger, account, item, place);
	if (item->kind == TKP_ITEM_ENDED) {
		account->owed_ns += (int64_t)tkp_ledger_advance(ledger, account, item->value);
		account->ended = true;
	}
}

bool tkp_native_enter_next(struct tkp_native *native, struct tkp_ledger *ledger)
{
	uint64_t tail = tkp_queue_tail();
	const struct tkp_item *item = tail < native->scanned ? tkp_queue_item(tail) : NULL;

	if (!item)
		return false;
	if (item->kind != TKP_ITEM_PADDING && item->kind != TKP_ITEM_MODULE_LIST)
		enter(native, ledger, item);
	tkp_queue_consume(tail + item->size);
	return true;
}

void tkp_native_give_notices(struct tkp_native *native, bool perf_demanded)
{
	static const char *const texts[TKP_NOTICES] = {
		[TKP_NOTICE_NO_PROCFS] =
			"/proc/self/task cannot be read, so threads cannot be found; their CPU time shows as [unsampled]",
		[TKP_NOTICE_NO_PERF] =
			"TICKPROF_PERF=1, but perf_event_open failed; using CPU timers",
		[TKP_NOTICE_SIGNAL_TAKEN] =
			"the program handles or ignores our signal itself, and keeps it; set TICKPROF_SIGNAL to another one",
		[TKP_NOTICE_SIGNAL_BLOCKED] =
			"a thread blocks our signal and is sent none, so its CPU samples are missing or lack explicit frames; see TICKPROF_SIGNAL",
		[TKP_NOTICE_SMALL_STACK] =
			"a thread has too small a stack for signals and is sent none, so its CPU samples are missing or lack explicit frames",
		[TKP_NOTICE_NO_TIMER] =
			"timer_create failed for a thread (see RLIMIT_SIGPENDING), so its CPU samples are missing or lack explicit frames",
	};
	unsigned fresh = atomic_load(&native->sampler.notices) & ~native->notices_given;

	native->notices_given |= fresh;
	for (unsigned notice = 0; notice < TKP_NOTICES; notice++) {
		if (fresh >> notice & 1 && (notice != TKP_NOTICE_NO_PERF || perf_demanded))
			tkp_log("%s", texts[notice]);
	}
}

enum tickprof_cpu_method tkp_native_method(const struct tkp_native *native)
{
	unsigned sources = atomic_load(&native->sampler.sources);

	if (!(sources >> TICKPROF_CPU_TASK_CLOCK & 1))
		return sources ? TICKPROF_CPU_TIMERS : TICKPROF_CPU_CLOCKS;
	return sources >> TICKPROF_CPU_TIMERS & 1 ? TICKPROF_CPU_TASK_CLOCK_AND_TIMERS
						  : TICKPROF_CPU_TASK_CLOCK;
}
