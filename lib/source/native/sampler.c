/* Looking at a thread less often than at every tick is fair only if the look is at a random tick of
 * a stretch whose length was fixed beforehand, and stands for the whole stretch.
 *
 * An active thread's stretches are one tick long, unless the budget has set a stride. A thread that
 * has been blocked for a while is dormant. Such threads share a longer stretch, the stratum, and
 * the look at all of them is a sweep. */
#include "source/native/sampler.h"

#include <stdlib.h>

#include "runtime/counters.h"
#include "source/native/host_hooks.h"
#include "source/native/items.h"

/* Listing threads takes at most this fraction of the timer's time. */
#define SCAN_DUTY 50
#define SCAN_GAP_MAX_NS (50 * TKP_MS)
/* Where new threads make themselves known, the exceptions are sought once in so many ticks. */
#define HOOKED_SCAN_TICKS 10

#define DORMANT_AFTER_NS (400 * TKP_MS)
#define STRATUM_MIN_NS (50 * TKP_MS)
#define STRATUM_MAX_NS TKP_SECOND
/* A sweep takes about 0.5 µs a thread. At 100 Hz this keeps it to 0.05% of a core. */
#define THREADS_A_STRATUM_PERIOD 10
/* A stratum grows to this fraction of the time since a sweep last found that a thread had woken,
 * but to no more than so many CPU periods. */
#define IDLE_SHARE 2
#define IDLE_STRATUM_PERIODS 50
/* Under a stride, so many threads share the tick of their look. */
#define THREADS_A_ROUND 128
#define SLEEP_MAX_NS (2 * STRATUM_MAX_NS)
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
	sampler->asked_cpu_period_ns = TKP_SECOND / opts->hz;
	for (int rate = 0; rate < TKP_RATES; rate++)
		atomic_store(&sampler->wanted_strides[rate], 1);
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
				     struct tkp_sampled_thread *thread, uint64_t tick,
				     uint64_t missed, uint64_t ran_ns)
{
	uint64_t running = tkp_min(missed, ran_ns / sampler->schedule->period_ns);

	if (running > 0)
		tkp_run_state_note_running(sampler, thread, tick - running);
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
	thread->passive |= tkp_host_hooks_is_exiting(thread->tid);
	if (tick != NO_TICK && !thread->passive) {
		account_for_missed_ticks(sampler, thread, tick, missed, ran_ns);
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
	uint64_t active_from; /* the earliest among the active ones */
	uint64_t next_look;
};

/* Stretches end at multiples of the stride. */
static uint64_t stretch_end(const struct tkp_native_sampler *sampler,
			    const struct tkp_sampled_thread *thread, uint64_t tick)
{
	return tkp_min((tick | (sampler->stride - 1)) + 1, tkp_max(thread->dormant_from, tick + 1));
}

static uint64_t next_look_at(const struct tkp_native_sampler *sampler,
			     const struct tkp_sampled_thread *thread)
{
	uint64_t start = thread->active_from;
	uint64_t group = thread->row->index / THREADS_A_ROUND;

	return start + tkp_mix(tkp_mix(sampler->schedule->seed + group) + start) %
			       (stretch_end(sampler, thread, start) - start);
}

/* Returns whether the thread keeps its row. An extra round has no tick, and so ends no stretch. */
static bool look_if_due(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			bool is_tick)
{
	uint64_t start = tkp_max(thread->active_from, sampler->tick & ~(sampler->stride - 1));
	bool is_due = sampler->tick >= next_look_at(sampler, thread);

	if (sampler->stride > 1 && !(is_due && is_tick)) {
		tkp_cpu_sampling_drain(sampler, thread);
		return true;
	}
	if (!look(sampler, thread, is_due ? start : NO_TICK,
		  is_tick ? start - thread->active_from : 0))
		return false;
	if (is_due && is_tick)
		thread->active_from = stretch_end(sampler, thread, start);
	plan_looks(sampler, thread);
	return true;
}

static void count_active(const struct tkp_native_sampler *sampler,
			 const struct tkp_sampled_thread *thread, struct totals *totals)
{
	totals->active++;
	totals->active_from = tkp_min(totals->active_from, thread->active_from);
	totals->next_look = tkp_min(totals->next_look, next_look_at(sampler, thread));
}

static struct totals look_at_active_threads(struct tkp_native_sampler *sampler, bool is_tick)
{
	struct totals totals = { .active_from = NO_TICK, .next_look = NO_TICK };

	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER) {
		struct tkp_sampled_thread *thread = thread_in(sampler, row);

		if (thread->passive)
			continue;
		if (tkp_max(sampler->tick, thread->active_from) >= thread->dormant_from) {
			tkp_cpu_sampling_drain(sampler, thread);
			totals.dormant++;
		} else if (look_if_due(sampler, thread, is_tick)) {
			count_active(sampler, thread, &totals);
		} else {
			continue;
		}
		totals.cpu_ns += thread->cpu_ns;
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
		sampler->woken_ns = sampler->now_ns;
		thread->active_from = next_start;
		thread->dormant_from = NO_TICK;
		count_active(sampler, thread, totals);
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

static uint64_t stratum_length_ns(const struct tkp_native_sampler *sampler, uint64_t dormant)
{
	uint64_t idle_ns = tkp_min((sampler->now_ns - sampler->woken_ns) / IDLE_SHARE,
				   IDLE_STRATUM_PERIODS * sampler->cpu_period_ns);
	uint64_t many_ns = dormant * sampler->asked_cpu_period_ns / THREADS_A_STRATUM_PERIOD;

	return tkp_min(tkp_max(tkp_max(many_ns, idle_ns), STRATUM_MIN_NS), STRATUM_MAX_NS);
}

static void end_stratum(struct tkp_native_sampler *sampler, uint64_t next_start,
			struct totals *totals)
{
	uint64_t ticks;

	if (totals->dormant > 0)
		sweep(sampler, next_start, totals);
	else
		sampler->woken_ns = sampler->now_ns;
	ticks = tkp_max(stratum_length_ns(sampler, totals->dormant) / sampler->schedule->period_ns,
			1);
	ticks = tkp_round_up(next_start + ticks, sampler->stride) - next_start;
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
	thread->active_from = sampler->tick;
	thread->dormant_from = NO_TICK;
	if (sampler->tick > 0 && tid == tkp_getpid())
		tkp_queue_post(tkp_on_found_late, tid, sampler->now_ns, sampler->tick);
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

	if (!thread || thread->passive)
		return;
	thread->active_from = tkp_ticks_due(sampler->schedule, sampler->now_ns);
	look(sampler, thread, sampler->tick, 0);
}

/* Returns whether there may be new ones. */
static bool scan_threads(struct tkp_native_sampler *sampler)
{
	const struct tkp_target *target = sampler->target;
	uint64_t start_ns = tkp_now_ns();

	if (target->count_threads(target) ==
	    (long)sampler->threads->held[TKP_HELD_BY_TIMER].count) {
		if (tkp_host_hooks_see_new_threads())
			sampler->scan_tick = sampler->tick + HOOKED_SCAN_TICKS;
		return false;
	}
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

/* Even under a stride, the timer must publish the queue and empty the rings. */
static uint64_t next_round_ns(const struct tkp_native_sampler *sampler, uint64_t next_look)
{
	uint64_t next = tkp_min(next_look, sampler->sweep_tick);
	uint64_t sleep_ns = SLEEP_MAX_NS;

	if (next_look != NO_TICK && sampler->ring_bytes)
		sleep_ns = tkp_min(sleep_ns,
				   tkp_mul_div(sampler->schedule->period_ns, sampler->cpu_period_ns,
					       sampler->asked_cpu_period_ns));
	return tkp_min(tkp_tick_instant(sampler->schedule, next) - 1, sampler->now_ns + sleep_ns);
}

uint64_t tkp_sampler_round(struct tkp_native_sampler *sampler, const struct tkp_tick *tick)
{
	uint64_t due = tkp_ticks_due(sampler->schedule, tick->now_ns);
	struct totals totals;
	bool has_new_threads;

	/* What an extra round sees holds from the next tick on, if that finds nothing new. */
	sampler->tick = tick->count ? due - 1 : due;
	sampler->now_ns = tick->now_ns;
	sampler->stride = atomic_load(&sampler->wanted_strides[TKP_RATE_TICKS]);
	sampler->cpu_period_ns =
		sampler->asked_cpu_period_ns * atomic_load(&sampler->wanted_strides[TKP_RATE_CPU]);
	if (atomic_exchange(&sampler->wants_stacks, false))
		forget_states(sampler);
	find_threads_with_shadows(sampler);
	totals = look_at_active_threads(sampler, tick->count > 0);
	if (due > sampler->sweep_tick)
		end_stratum(sampler, tkp_max(sampler->stratum_end, due), &totals);
	else if (tick->precedes_flush && due > atomic_load(&sampler->stratum_start))
		end_stratum(sampler, due, &totals);
	atomic_store(&sampler->watermark,
		     tkp_min(totals.active_from,
			     totals.dormant ? atomic_load(&sampler->stratum_start) : NO_TICK));
	has_new_threads =
		(!tick->count || sampler->tick >= sampler->scan_tick) && scan_threads(sampler);
	tkp_cpu_sampling_check_signals(sampler);
	tkp_host_hooks_timer_is_asleep(!has_new_threads && totals.active == 0);
	if (sampler->stride == 1 && (has_new_threads || totals.active > 0))
		return 0;
	return next_round_ns(sampler, totals.next_look);
}

void tkp_sampler_end(struct tkp_native_sampler *sampler)
{
	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER)
		drop(sampler, thread_in(sampler, row));
}
