#include "aggregate/ledger.h"

#include "runtime/counters.h"
#include "runtime/workers.h"

/* A thread's start-up before its first frame is no entry of its own unless it is this long. */
#define PRELUDE_MIN_NS (200 * TKP_US)
#define BRIEF_PERIODS 2
#define ENTRIES_A_SAMPLE 4
/* A stay of this length is sure to hold a tick. */
#define LONG_STAY_PERIODS 2

/* Room for one more sample's entries, and for all that settling may add. */
static bool reserve_entries(struct tkp_ledger *ledger, uint32_t accounts)
{
	size_t entries = (size_t)ledger->count + accounts + ENTRIES_A_SAMPLE + 2;

	if (!tkp_reserve(&ledger->entry_memory, entries * sizeof *ledger->entries))
		return false;
	ledger->entries = ledger->entry_memory.base;
	return true;
}

bool tkp_ledger_init(struct tkp_ledger *ledger, size_t memory)
{
	ledger->capacity = (uint32_t)(memory / 256);
	return tkp_stack_table_init(&ledger->tables, memory) &&
	       tkp_accounts_init(&ledger->accounts, memory) && reserve_entries(ledger, 1);
}

void tkp_ledger_free(struct tkp_ledger *ledger)
{
	tkp_stack_table_free(&ledger->tables);
	tkp_accounts_free(&ledger->accounts);
	tkp_release(&ledger->entry_memory);
}

struct tkp_account *tkp_ledger_open_account(struct tkp_ledger *ledger, pid_t tid)
{
	return reserve_entries(ledger, ledger->accounts.count + 1)
		       ? tkp_account_open(&ledger->accounts, tid)
		       : NULL;
}

/* Settling may add an entry for each thread, and two for those without an account. */
static uint32_t entries_left(const struct tkp_ledger *ledger)
{
	return (uint32_t)tkp_sat_sub(ledger->capacity - ledger->accounts.capacity - 2,
				     ledger->count);
}

bool tkp_ledger_reserve(struct tkp_ledger *ledger)
{
	return entries_left(ledger) >= ENTRIES_A_SAMPLE &&
	       reserve_entries(ledger, ledger->accounts.count) &&
	       tkp_stack_table_reserve(&ledger->tables);
}

bool tkp_ledger_crowded(const struct tkp_ledger *ledger)
{
	return entries_left(ledger) < ledger->capacity / 4 ||
	       tkp_stack_table_crowded(&ledger->tables) ||
	       ledger->accounts.count > ledger->accounts.capacity / 4 * 3;
}

void tkp_ledger_open(struct tkp_ledger *ledger, bool since_fork)
{
	struct tkp_account *caller;

	ledger->since_fork = since_fork;
	if (since_fork)
		return;
	ledger->own_cpu_ns = tkp_workers_cpu_ns(TKP_ROLES);
	ledger->explained_cpu_ns = tkp_process_cpu_ns();
	for (uint32_t index = 0; !ledger->native && index < tkp_shadow_count(); index++) {
		struct tkp_shadow_stack *shadow = tkp_shadow_at(index);
		struct tkp_account *account;
		uint64_t cpu_ns = 0;
		struct tkp_mark mark;

		if (!shadow)
			continue;
		tkp_shadow_mark(shadow, &mark);
		tkp_ring_consume(&shadow->ring, tkp_ring_head(&shadow->ring));
		if (!mark.tid || !tkp_thread_cpu_ns(mark.tid, &cpu_ns))
			continue;
		tkp_shadow_park(shadow, cpu_ns);
		account = tkp_ledger_open_account(ledger, mark.tid);
		if (!account)
			continue;
		account->has_shadow = true;
		account->hits = mark.hits;
		account->ticks = tkp_ticks_due(&ledger->schedule, mark.born_ns);
		account->cpu_ns = cpu_ns;
		account->exact_cpu_ns = cpu_ns;
	}
	/* The caller runs on while the flusher is still waking. */
	caller = tkp_workers_includes_caller() || tkp_account_find(&ledger->accounts, tkp_gettid())
			 ? NULL
			 : tkp_ledger_open_account(ledger, tkp_gettid());
	if (caller)
		tkp_thread_cpu_ns(0, &caller->cpu_ns);
}

struct tkp_entry *tkp_ledger_add_entry(struct tkp_ledger *ledger, const struct tkp_account *account,
				       uint64_t time_ns)
{
	struct tkp_entry *entry = &ledger->entries[ledger->count++];

	*entry = (struct tkp_entry){ .time_ns = time_ns,
				     .account = (uint32_t)(account - ledger->accounts.all) };
	return entry;
}

struct tkp_entry *tkp_ledger_add_unseen(struct tkp_ledger *ledger,
					const struct tkp_account *account, enum tkp_marker marker,
					uint64_t time_ns, uint64_t cpu_ns)
{
	struct tkp_entry *entry = tkp_ledger_add_entry(ledger, account, time_ns);

	entry->stack = tkp_marker_stack(marker);
	entry->cpu_ns = cpu_ns;
	/* The wall time of a thread that has ticks is all in them. */
	entry->wall_ns = marker == TKP_MARKER_NO_FRAME ? cpu_ns : 0;
	return entry;
}

uint64_t tkp_ledger_advance(struct tkp_ledger *ledger, struct tkp_account *account, uint64_t cpu_ns)
{
	uint64_t used_ns = tkp_sat_sub(cpu_ns, account->cpu_ns);

	account->cpu_ns += used_ns;
	ledger->explained_cpu_ns += used_ns;
	return used_ns;
}

void tkp_ledger_start_samples(struct tkp_ledger *ledger, struct tkp_account *account,
			      uint64_t time_ns, uint64_t cpu_ns)
{
	uint64_t used_ns = tkp_ledger_advance(ledger, account, cpu_ns);

	if (used_ns >= PRELUDE_MIN_NS)
		tkp_ledger_add_unseen(ledger, account, TKP_MARKER_UNSAMPLED, time_ns, used_ns);
	else
		account->owed_ns += (int64_t)used_ns;
}

struct tkp_account *tkp_ledger_meet(struct tkp_ledger *ledger, const struct tkp_mark *mark)
{
	struct tkp_account *account = tkp_account_find(&ledger->accounts, mark->tid);
	bool known = account && !account->ended;

	if (known && account->has_shadow)
		return account;
	if (!known)
		account = tkp_ledger_open_account(ledger, mark->tid);
	if (!account)
		return NULL;
	/* Only the scan can say that a stranger was not here before, using CPU time. */
	if ((known || ledger->have_census) && mark->born_ns >= ledger->schedule.origin_ns &&
	    mark->born_cpu_ns >= account->cpu_ns + PRELUDE_MIN_NS)
		tkp_ledger_add_unseen(ledger, account, TKP_MARKER_NO_FRAME, mark->born_ns,
				      tkp_ledger_advance(ledger, account, mark->born_cpu_ns));
	account->cpu_ns = tkp_max(account->cpu_ns, mark->born_cpu_ns);
	account->has_shadow = true;
	account->hits = mark->hits_before;
	account->ticks = tkp_ticks_due(&ledger->schedule, mark->born_ns);
	return account;
}

static void add_stay(const struct tkp_schedule *schedule, struct tkp_account *account,
		     const struct tkp_mark *mark, struct tkp_entry *entry)
{
	uint64_t stay_ns = tkp_sat_sub(mark->time_ns, mark->since_ns);
	uint64_t cpu_ns =
		tkp_sat_sub(mark->cpu_ns, tkp_max(mark->since_cpu_ns, account->exact_cpu_ns));

	if (mark->kind == TKP_TIMED_WHILE_PARKED ||
	    stay_ns >= LONG_STAY_PERIODS * schedule->period_ns) {
		entry->cpu_ns = cpu_ns;
		account->owed_ns -= (int64_t)cpu_ns;
	} else if (stay_ns > 0) {
		/* Rounded at random, so that it is right on average. */
		uint64_t parts = tkp_min(cpu_ns, stay_ns) * entry->count * TKP_PARTS_OF_HIT;

		entry->hits += (uint32_t)((parts + tkp_mix(mark->time_ns) % stay_ns) / stay_ns);
	}
	account->exact_cpu_ns = mark->cpu_ns;
}

/* The entry for what lies between the thread's last mark and this one, if that holds a tick. */
static struct tkp_entry *reach(struct tkp_ledger *ledger, const struct tkp_mark *mark)
{
	const struct tkp_schedule *schedule = &ledger->schedule;
	uint64_t due = tkp_ticks_due(schedule, mark->time_ns);
	struct tkp_account *account = due ? tkp_ledger_meet(ledger, mark) : NULL;
	struct tkp_entry *entry;
	uint32_t hits;

	if (!account) {
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, due > 0);
		return NULL;
	}
	if (due <= account->ticks)
		return NULL;
	/* Some may have been counted when the flusher looked at the shadow stack itself. */
	hits = (uint32_t)tkp_min(mark->hits - account->hits, mark->hits - mark->hits_before);
	account->hits = mark->hits;
	entry = tkp_ledger_add_entry(ledger, account, tkp_tick_instant(schedule, due - 1));
	entry->wall_ns = (due - account->ticks) * schedule->period_ns;
	entry->count = (uint32_t)tkp_min(due - account->ticks, UINT32_MAX);
	entry->hits = hits * TKP_PARTS_OF_HIT;
	account->ticks = due;
	if (mark->kind != TKP_TIMED_BY_TIMER)
		add_stay(schedule, account, mark, entry);
	account->window_hits += entry->hits;
	return entry;
}

void tkp_ledger_add_lost(struct tkp_ledger *ledger, const struct tkp_mark *mark)
{
	struct tkp_entry *entry = reach(ledger, mark);

	if (!entry)
		return;
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, entry->count);
	entry->count = 0;
	entry->stack = tkp_marker_stack(TKP_MARKER_LOST);
}

static void add_ending(struct tkp_ledger *ledger, const struct tkp_raw_sample *sample)
{
	const struct tkp_mark *mark = &sample->header.mark;
	struct tkp_account *account =
		mark->time_ns >= ledger->schedule.origin_ns ? tkp_ledger_meet(ledger, mark) : NULL;

	if (!account)
		return;
	tkp_account_rename(account, sample->labels);
	account->owed_ns += (int64_t)tkp_ledger_advance(ledger, account, mark->cpu_ns);
	account->ended = true;
	account->brief =
		mark->cpu_ns - mark->born_cpu_ns < BRIEF_PERIODS * ledger->schedule.period_ns;
}

static uint32_t intern_stack(struct tkp_stack_table *tables, const struct tkp_raw_sample *sample)
{
	bool truncated = sample->header.truncated;
	uint32_t stack = 0;

	for (uint32_t at = 0; at < sample->header.depth; at++) {
		tickprof_method_id method = (tickprof_method_id)sample->frames[at];

		if (method == TKP_MARKER_TRUNCATED) {
			truncated = true;
			break;
		}
		stack = tkp_stack_table_child(tables, stack, method, 0);
	}
	if (truncated)
		return tkp_stack_table_child(tables, stack, TKP_MARKER_TRUNCATED, 0);
	return stack ? stack : tkp_marker_stack(TKP_MARKER_NO_FRAME);
}

static void add_sample(struct tkp_ledger *ledger, const struct tkp_raw_sample *sample)
{
	struct tkp_stack_table *tables = &ledger->tables;
	struct tkp_entry *entry = reach(ledger, &sample->header.mark);

	if (!entry)
		return;
	entry->stack = intern_stack(tables, sample);
	entry->labels = tkp_stack_table_labels(tables, sample->labels, sample->header.label_bytes);
	if (tables->nodes[entry->stack].method == TKP_MARKER_TRUNCATED)
		tkp_count(TICKPROF_LOSS_DEPTH, entry->count);
}

void tkp_ledger_add(struct tkp_ledger *ledger, const struct tkp_raw_sample *sample)
{
	switch ((enum tkp_raw_kind)sample->header.kind) {
	case TKP_RAW_SAMPLE:
		add_sample(ledger, sample);
		break;
	case TKP_RAW_LOST:
		tkp_ledger_add_lost(ledger, &sample->header.mark);
		break;
	case TKP_RAW_END:
		add_ending(ledger, sample);
		break;
	}
}

bool tkp_ledger_turn_page(struct tkp_ledger *ledger)
{
	bool crowded = tkp_stack_table_crowded(&ledger->tables) ||
		       !tkp_stack_table_reserve(&ledger->tables);

	ledger->count = 0;
	tkp_accounts_sweep(&ledger->accounts);
	if (crowded)
		tkp_stack_table_clear(&ledger->tables);
	return crowded;
}
