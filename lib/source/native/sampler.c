/* A thread that has been blocked for a while is dormant, and is looked at less often. That is fair
 * only if the look is at a random tick of a stretch whose length was fixed beforehand, and stands
 * for the whole stretch. Such a stretch is a stratum, and its look at all dormant threads a sweep.
 */
#include "source/native/sampler.h"

#include <stdlib.h>

#include "runtime/counters.h"
#include "source/native/host_hooks.h"
#include "source/native/items.h"

/* Listing threads takes at most this fraction of the timer's time. */
#define SCAN_DUTY 50
#define SCAN_GAP_MAX_NS (50 * TKP_MS)

#define DORMANT_AFTER_NS (400 * TKP_MS)
#define STRATUM_MIN_NS (50 * TKP_MS)
#define STRATUM_MAX_NS TKP_SECOND
/* Reading a clock takes about 0.3 µs, so this keeps sweeps to about 0.15% of a core. */
#define STRATUM_NS_A_THREAD (200 * TKP_US)
/* Less than a thread needs to wake and block again, and more than two clocks differ by. */
#define UNEXPLAINED_MAX_NS (2 * TKP_US)
#define FULL_SWEEP_GAP_NS (10 * TKP_SECOND)
#define NO_TICK UINT64_MAX

void tkp_sampler_init(struct tkp_native_sampler *sampler, struct tkp_pipeline *pipeline)
{
	const struct tickprof_opts *opts = &pipeline->settings->opts;

	sampler->target = pipeline->target;
	sampler->threads = &pipeline->threads;
	sampler->slot = tkp_thread_table_add_slot(sampler->threads, TKP_HELD_BY_TIMER,
						  sizeof(struct tkp_sampled_thread));
	sampler->schedule = &pipeline->schedule;
	sampler->cpu_period_ns = TKP_SECOND / opts->hz;
	sampler->perf = opts->perf;
	sampler->signals[0] = (int)opts->signal;
	/* It is the only other signal that is ignored by default. PostgreSQL blocks SIGURG. */
	sampler->signals[1] = opts->signal == SIGURG ? SIGWINCH : 0;
	sampler->stratum_end = 1;
}

static struct tkp_sampled_thread *thread_in(const struct tkp_native_sampler *sampler,
					    const struct tkp_thread *row)
{
	return tkp_slot_in(row, sampler->slot);
}

static void drop(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	tkp_cpu_sampling_stop(sampler, thread);
	tkp_run_state_close(sampler, thread);
	if (thread->shadow && thread->shadow->row == thread->row)
		thread->shadow->row = NULL;
	tkp_thread_drop(sampler->threads, TKP_HELD_BY_TIMER, thread->row);
}

/* Returns whether the thread keeps its row. */
static bool report_end(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	tkp_cpu_sampling_stop(sampler, thread);
	if (!tkp_queue_post(tkp_on_ended, thread->tid, sampler->now_ns, thread->cpu_ns) ||
	    thread->passive)
		return true;
	drop(sampler, thread);
	return false;
}

/* A timer that is late tends to run when a worker blocks. So the ticks that it missed are not given
 * to what it finds then: the thread's clock says how many of them it was running for. */
static void account_for_missed_ticks(struct tkp_native_sampler *sampler,
				     struct tkp_sampled_thread *thread, uint64_t missed,
				     uint64_t ran_ns)
{
	uint64_t running = tkp_min(missed, ran_ns / sampler->schedule->period_ns);

	if (running > 0)
		tkp_run_state_note_running(sampler, thread, sampler->tick - running);
}

/* Reads the thread's clock, and unless `tick` is NO_TICK its state from then on. Returns whether
 * the thread keeps its row. */
static bool look(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		 uint64_t tick, uint64_t missed)
{
	const struct tkp_target *target = sampler->target;
	uint64_t gap_ns = sampler->now_ns - thread->looked_ns;
	uint64_t ran_ns;
	uint64_t cpu_ns;

	if (!target->thread_cpu_ns(target, thread->tid, &cpu_ns) || cpu_ns < thread->cpu_ns)
		return report_end(sampler, thread);
	/* glibc sets it just before the thread's own code runs. */
	if (!thread->tcb_addr)
		thread->tcb_addr = target->tcb_addr(target, thread->tid);
	ran_ns = cpu_ns - thread->cpu_ns;
	thread->cpu_ns = cpu_ns;
	if (ran_ns || !thread->looked_ns)
		thread->moved_ns = sampler->now_ns;
	thread->looked_ns = sampler->now_ns;
	if (tick != NO_TICK) {
		account_for_missed_ticks(sampler, thread, missed, ran_ns);
		tkp_run_state_update(sampler, thread, tick,
				     ran_ns && ran_ns + UNEXPLAINED_MAX_NS >= gap_ns);
	}
	if (thread->passive)
		return report_end(sampler, thread);
	tkp_cpu_sampling_drain(sampler, thread);
	if (ran_ns)
		tkp_queue_post(tkp_on_clock, thread->tid, sampler->now_ns, cpu_ns);
	tkp_cpu_sampling_review(sampler, thread);
	return true;
}

/* A thread becomes dormant only at the start of a stratum. */
static void plan_looks(const struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	uint64_t start = atomic_load(&sampler->stratum_start);

	if (thread->run_state != TKP_RUN_STATE_BLOCKED ||
	    sampler->now_ns - thread->moved_ns < DORMANT_AFTER_NS)
		thread->dormant_from = NO_TICK;
	else if (thread->dormant_from == NO_TICK)
		thread->dormant_from = start > sampler->tick ? start : sampler->stratum_end;
}

struct totals {
	uint64_t cpu_ns; /* of the host's threads that have a row, as last read */
	uint32_t active;
	uint32_t dormant;
};

static struct totals look_at_active_threads(struct tkp_native_sampler *sampler, uint64_t missed)
{
	struct totals totals = { 0 };

	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER) {
		struct tkp_sampled_thread *thread = thread_in(sampler, row);
		bool is_dormant = sampler->tick >= thread->dormant_from;

		if (thread->passive)
			continue;
		if (is_dormant)
			tkp_cpu_sampling_drain(sampler, thread);
		else if (look(sampler, thread,
			      sampler->tick >= thread->active_from ? sampler->tick : NO_TICK,
			      tkp_min(missed, tkp_sat_sub(sampler->tick, thread->active_from))))
			plan_looks(sampler, thread);
		else
			continue;
		totals.cpu_ns += thread->cpu_ns;
		totals.active += !is_dormant;
		totals.dormant += is_dormant;
	}
	return totals;
}

static uint64_t host_cpu_ns(const struct tkp_target *target)
{
	uint64_t profiler_ns = target->profiler_cpu_ns(target);

	return target->process_cpu_ns(target) - profiler_ns;
}

/* Returns the thread's CPU clock, or 0 if it has lost its row. */
static uint64_t sweep_thread(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			     uint64_t next_start, struct totals *totals)
{
	if (!look(sampler, thread, atomic_load(&sampler->stratum_start), 0))
		return 0;
	if (thread->moved_ns == sampler->now_ns || thread->run_state != TKP_RUN_STATE_BLOCKED) {
		thread->active_from = next_start;
		thread->dormant_from = NO_TICK;
		totals->active++;
	} else {
		tkp_run_state_close(sampler, thread);
	}
	return thread->cpu_ns;
}

/* No dormant thread has run if the others explain all of the process's CPU time. */
static void sweep(struct tkp_native_sampler *sampler, uint64_t next_start, struct totals *totals)
{
	uint64_t start = atomic_load(&sampler->stratum_start);
	uint64_t host_ns = host_cpu_ns(sampler->target);
	int64_t unexplained_ns = (int64_t)(host_ns - totals->cpu_ns - sampler->unlisted_cpu_ns);
	bool none_ran = sampler->now_ns < sampler->full_sweep_ns &&
			(uint64_t)llabs(unexplained_ns) < UNEXPLAINED_MAX_NS;

	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER) {
		struct tkp_sampled_thread *thread = thread_in(sampler, row);

		if (thread->passive || thread->dormant_from > start)
			continue;
		if (none_ran) {
			tkp_cpu_sampling_review(sampler, thread);
		} else {
			totals->cpu_ns -= thread->cpu_ns;
			totals->cpu_ns += sweep_thread(sampler, thread, next_start, totals);
		}
	}
	if (none_ran)
		return;
	sampler->unlisted_cpu_ns = host_ns - totals->cpu_ns;
	sampler->full_sweep_ns = sampler->now_ns + FULL_SWEEP_GAP_NS;
}

static void end_stratum(struct tkp_native_sampler *sampler, uint64_t next_start,
			struct totals *totals)
{
	uint64_t length_ns = tkp_min(tkp_max(totals->dormant * STRATUM_NS_A_THREAD, STRATUM_MIN_NS),
				     STRATUM_MAX_NS);
	uint64_t ticks = tkp_max(length_ns / sampler->schedule->period_ns, 1);

	if (totals->dormant > 0)
		sweep(sampler, next_start, totals);
	atomic_store(&sampler->stratum_start, next_start);
	sampler->stratum_end = next_start + ticks;
	sampler->sweep_tick = next_start + tkp_mix(~sampler->schedule->seed + next_start) % ticks;
}

/* NULL if the table is full. */
static struct tkp_sampled_thread *add_thread(struct tkp_native_sampler *sampler, pid_t tid)
{
	struct tkp_thread *row = tkp_thread_take(sampler->threads, TKP_HELD_BY_TIMER, tid);
	struct tkp_sampled_thread *thread;

	if (!row) {
		tkp_count(TICKPROF_LOSS_THREAD,
			  !(atomic_load(&sampler->notices) >> TKP_NOTICE_TABLE_FULL & 1));
		tkp_sampler_notify(sampler, TKP_NOTICE_TABLE_FULL);
		return NULL;
	}
	thread = thread_in(sampler, row);
	thread->row = row;
	thread->tid = tid;
	thread->passive = sampler->target->is_profiler_thread(sampler->target, tid);
	thread->dormant_from = NO_TICK;
	return thread;
}

/* Threads that have a shadow stack are found without procfs. */
static void find_threads_with_shadows(struct tkp_native_sampler *sampler)
{
	uint64_t claims = tkp_shadow_claims();

	if (claims == sampler->shadow_claims)
		return;
	sampler->shadow_claims = claims;
	TKP_EACH_SHADOW (shadow) {
		pid_t tid = atomic_load(&shadow->tid);
		struct tkp_sampled_thread *thread;
		struct tkp_thread *row;

		if (!tid || (shadow->row && shadow->row->tid == tid))
			continue;
		row = tkp_thread_find(sampler->threads, TKP_HELD_BY_TIMER, tid);
		thread = row ? thread_in(sampler, row) : add_thread(sampler, tid);
		if (!thread)
			continue;
		shadow->row = thread->row;
		thread->shadow = shadow;
		thread->cpu.review_ns = 0;
		/* It may have been seen blocked, without its frames, in the round before. */
		thread->run_state = TKP_RUN_STATE_UNKNOWN;
	}
}

static void look_if_new(void *context, pid_t tid)
{
	struct tkp_native_sampler *sampler = context;
	struct tkp_sampled_thread *thread =
		tkp_thread_find(sampler->threads, TKP_HELD_BY_TIMER, tid)
			? NULL
			: add_thread(sampler, tid);

	if (thread && !thread->passive)
		look(sampler, thread, sampler->tick, 0);
}

/* Returns whether there may be new ones. */
static bool scan_threads(struct tkp_native_sampler *sampler)
{
	const struct tkp_target *target = sampler->target;
	uint64_t start_ns = tkp_now_ns();

	if (target->count_threads(target) == (long)sampler->threads->held[TKP_HELD_BY_TIMER].count)
		return false;
	if (start_ns < sampler->next_scan_ns)
		return true;
	if (target->list_threads(target, look_if_new, sampler) < 0)
		tkp_sampler_notify(sampler, TKP_NOTICE_NO_PROCFS);
	sampler->next_scan_ns =
		start_ns + tkp_min(SCAN_DUTY * (tkp_now_ns() - start_ns), SCAN_GAP_MAX_NS);
	return true;
}

static void forget_states(struct tkp_native_sampler *sampler)
{
	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER)
		thread_in(sampler, row)->run_state = TKP_RUN_STATE_UNKNOWN;
	sampler->full_sweep_ns = 0;
}

uint64_t tkp_sampler_round(struct tkp_native_sampler *sampler, const struct tkp_tick *tick)
{
	uint64_t due = tkp_ticks_due(sampler->schedule, tick->now_ns);
	struct totals totals;
	bool can_sleep;

	/* What an extra round sees holds from the next tick on, if that finds nothing new. */
	sampler->tick = tick->count ? due - 1 : due;
	sampler->now_ns = tick->now_ns;
	if (atomic_exchange(&sampler->wants_stacks, false))
		forget_states(sampler);
	find_threads_with_shadows(sampler);
	totals = look_at_active_threads(sampler, tkp_sat_sub(tick->count, 1));
	if (due > sampler->sweep_tick)
		end_stratum(sampler, tkp_max(sampler->stratum_end, due), &totals);
	else if (tick->precedes_flush && due > atomic_load(&sampler->stratum_start))
		end_stratum(sampler, due, &totals);
	can_sleep = !scan_threads(sampler) && totals.active == 0;
	tkp_cpu_sampling_check_signals(sampler);
	tkp_host_hooks_timer_is_asleep(can_sleep);
	return can_sleep ? tkp_tick_instant(sampler->schedule, sampler->sweep_tick) - 1 : 0;
}

void tkp_sampler_end(struct tkp_native_sampler *sampler)
{
	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER)
		drop(sampler, thread_in(sampler, row));
}
