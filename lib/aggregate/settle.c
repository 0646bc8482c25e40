/* The end of a window: reads every thread's CPU clock and divides the time among the entries. */
#include "aggregate/ledger.h"
#include "runtime/counters.h"
#include "runtime/workers.h"
#include "util/sort.h"

/* CPU time waits for a hit to carry it. After this many periods, none is coming. */
#define PATIENCE_PERIODS 8
#define CRUMB_NS (100 * TKP_US)

static struct tkp_account *enrol(struct tkp_ledger *ledger, pid_t tid)
{
	if (tkp_workers_includes(tid) || tkp_account_find(&ledger->accounts, tid))
		return NULL;
	return tkp_ledger_open_account(ledger, tid);
}

/* The flusher may come late, and a thread that is no older than that is likely new. */
static void enrol_old_thread(void *context, pid_t tid)
{
	struct tkp_ledger *ledger = context;
	struct tkp_account *account = enrol(ledger, tid);
	uint64_t cpu_ns;

	if (account && tkp_thread_cpu_ns(tid, &cpu_ns) &&
	    cpu_ns > tkp_now_ns() - ledger->schedule.origin_ns)
		account->cpu_ns = cpu_ns;
}

static void enrol_new_thread(void *context, pid_t tid)
{
	enrol(context, tid);
}

void tkp_ledger_greet(struct tkp_ledger *ledger)
{
	ledger->have_census =
		tkp_task_list(ledger->since_fork ? enrol_new_thread : enrol_old_thread, ledger) ==
		0;
}

static void read_own_clocks(struct tkp_ledger *ledger)
{
	uint64_t used_ns = tkp_sat_sub(tkp_workers_cpu_ns(TKP_ROLES), ledger->own_cpu_ns);

	ledger->own_cpu_ns += used_ns;
	ledger->explained_cpu_ns += used_ns;
	tkp_count(TKP_PROFILER_CPU_NS, used_ns);
}

/* The sampler will yet report the last reading of its clock. */
static bool awaits_ending(const struct tkp_account *account)
{
	return account->watched && account->missed && !account->ended;
}

/* Until then, its samples say how far the clock got at least. */
static void credit_hits(struct tkp_ledger *ledger, struct tkp_account *account)
{
	int64_t worth_ns =
		(int64_t)(account->window_hits * (ledger->schedule.period_ns / TKP_PARTS_OF_HIT));

	if (worth_ns > account->owed_ns)
		account->owed_ns += (int64_t)tkp_ledger_advance(
			ledger, account, account->cpu_ns + (uint64_t)(worth_ns - account->owed_ns));
}

static void read_clock(struct tkp_ledger *ledger, struct tkp_account *account)
{
	char name[TKP_THREAD_NAME_SIZE];
	uint64_t used_ns;
	uint64_t cpu_ns;

	if (!tkp_thread_cpu_ns(account->tid, &cpu_ns) || cpu_ns < account->cpu_ns) {
		/* Its last records may have reached its ring after the drain, and the sampler may
		 * take several windows to notice. */
		account->dead = account->ended ||
				(!account->watched && (!account->has_shadow || account->missed));
		account->missed = true;
		if (awaits_ending(account))
			credit_hits(ledger, account);
		return;
	}
	if (account->ended)
		return;
	used_ns = tkp_ledger_advance(ledger, account, cpu_ns);
	account->owed_ns += (int64_t)used_ns;
	if ((used_ns || !account->named) && tkp_task_name(account->tid, name))
		tkp_account_rename(account, name);
}

/* The hits of brief threads stand for all brief threads, most of which were never hit. */
static struct tkp_account *payer(struct tkp_ledger *ledger, struct tkp_account *account)
{
	return account->brief ? &ledger->accounts.all[0] : account;
}

static void pool_brief_threads(struct tkp_ledger *ledger)
{
	for (uint32_t at = 1; at < ledger->accounts.count; at++) {
		struct tkp_account *account = &ledger->accounts.all[at];
		struct tkp_account *pool = payer(ledger, account);

		if (pool != account) {
			pool->owed_ns += account->owed_ns;
			pool->window_hits += account->window_hits;
			account->owed_ns = 0;
			account->window_hits = 0;
		}
	}
}

static enum tkp_marker marker_for_rest(const struct tkp_ledger *ledger,
				       const struct tkp_account *account)
{
	if (ledger->native)
		return account->user_only ? TKP_MARKER_KERNEL : TKP_MARKER_UNSAMPLED;
	return account->tid && !account->has_shadow ? TKP_MARKER_NO_FRAME : TKP_MARKER_UNSAMPLED;
}

/* Equal shares compress to nothing; what is left over waits for the next window. */
static void price_hits(struct tkp_ledger *ledger, struct tkp_account *account, bool last,
		       uint64_t now_ns)
{
	enum tkp_marker marker = marker_for_rest(ledger, account);
	uint64_t period_ns = ledger->schedule.period_ns;
	uint64_t patience_ns = period_ns * (marker == TKP_MARKER_NO_FRAME ? 1 : PATIENCE_PERIODS);
	uint64_t owed_ns = account->owed_ns > 0 ? (uint64_t)account->owed_ns : 0;
	uint32_t hits = account->window_hits;
	uint64_t rest_ns;

	last |= account->ended || account->dead;
	account->hit_ns = hits ? owed_ns / hits : 0;
	if (ledger->native)
		account->hit_ns = tkp_min(account->hit_ns, period_ns / TKP_PARTS_OF_HIT);
	rest_ns = owed_ns - account->hit_ns * hits;
	if (rest_ns < (last ? CRUMB_NS : patience_ns))
		rest_ns = 0;
	owed_ns = account->hit_ns * hits + rest_ns;
	account->owed_ns -= (int64_t)owed_ns;
	account->hit_wall_ns =
		owed_ns ? tkp_mul_div(account->owed_wall_ns, account->hit_ns, owed_ns) : 0;
	account->owed_wall_ns -= account->hit_wall_ns * hits;
	account->window_hits = 0;
	if (rest_ns || (last && account->owed_wall_ns >= period_ns)) {
		tkp_ledger_add_unseen(ledger, account, marker, now_ns, rest_ns)->wall_ns +=
			account->owed_wall_ns;
		account->owed_wall_ns = 0;
	}
}

static void pay_hits(struct tkp_ledger *ledger)
{
	for (struct tkp_entry *entry = ledger->entries; entry < ledger->entries + ledger->count;
	     entry++) {
		const struct tkp_account *account =
			payer(ledger, &ledger->accounts.all[entry->account]);

		entry->cpu_ns += entry->hits * account->hit_ns;
		entry->wall_ns += entry->hits * account->hit_wall_ns;
	}
}

static bool is_earlier(const void *a, const void *b)
{
	const struct tkp_entry *first = a;
	const struct tkp_entry *second = b;

	return first->time_ns != second->time_ns ? first->time_ns < second->time_ns
						 : first->account < second->account;
}

void tkp_ledger_settle(struct tkp_ledger *ledger, bool last)
{
	/* Read before its parts, so that what they use meanwhile cannot look unexplained. */
	uint64_t process_ns = tkp_process_cpu_ns();
	uint64_t now_ns = tkp_now_ns();
	bool more_to_explain = false;
	uint64_t unexplained_ns;

	if (ledger->have_census)
		ledger->have_census = tkp_task_list(enrol_new_thread, ledger) == 0;
	for (uint32_t at = 1; at < ledger->accounts.count; at++) {
		read_clock(ledger, &ledger->accounts.all[at]);
		more_to_explain |= !last && awaits_ending(&ledger->accounts.all[at]);
	}
	read_own_clocks(ledger);
	pool_brief_threads(ledger);
	for (uint32_t at = 0; at < ledger->accounts.count; at++)
		price_hits(ledger, &ledger->accounts.all[at], last, now_ns);
	pay_hits(ledger);
	unexplained_ns = tkp_sat_sub(process_ns, ledger->explained_cpu_ns);
	if (!more_to_explain && unexplained_ns >= (last ? TKP_MS : ledger->schedule.period_ns)) {
		tkp_ledger_add_unseen(ledger, &ledger->accounts.all[0],
				      ledger->native ? TKP_MARKER_UNSAMPLED : TKP_MARKER_NO_FRAME,
				      now_ns, unexplained_ns);
		ledger->explained_cpu_ns += unexplained_ns;
	}
	_Static_assert(sizeof *ledger->entries <= TKP_SORT_ITEM_MAX, "entries can be sorted");
	tkp_sort(ledger->entries, ledger->count, sizeof *ledger->entries, is_earlier);
}
