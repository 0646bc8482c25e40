#include "source/native/sampler.h"

#include <stdlib.h>

#include "capture/capture.h"
#include "runtime/counters.h"
#include "source/native/items.h"
#include "source/native/task_clock.h"

/* Listing threads takes at most this fraction of the timer's time. */
#define SCAN_DUTY 50
#define SCAN_GAP_MAX_NS (50 * TKP_MS)
/* Less than a thread needs to wake and block again, and more than two clocks differ by. */
#define UNEXPLAINED_MAX_NS (2 * TKP_US)
#define SWEEP_GAP_MAX_NS (10 * TKP_SECOND)
/* A ring holds eight samples, and a thread may wake at any moment. */
#define REST_PERIODS_MAX 5

void tkp_sampler_init(struct tkp_native_sampler *sampler, struct tkp_pipeline *pipeline)
{
	sampler->target = pipeline->target;
	sampler->threads = &pipeline->threads;
	sampler->slot = tkp_thread_table_add_slot(sampler->threads, TKP_HELD_BY_TIMER,
						  sizeof(struct tkp_sampled_thread));
	sampler->period_ns = TKP_SECOND / pipeline->settings->opts.hz;
	sampler->signal = (int)pipeline->settings->opts.signal;
}

static struct tkp_sampled_thread *find(const struct tkp_native_sampler *sampler, pid_t tid)
{
	struct tkp_thread *row = tkp_thread_find(sampler->threads, TKP_HELD_BY_TIMER, tid);

	return row ? tkp_slot_in(row, sampler->slot) : NULL;
}

static void add_if_new(void *context, pid_t tid)
{
	struct tkp_native_sampler *sampler = context;
	struct tkp_thread *row;

	if (find(sampler, tid))
		return;
	row = tkp_thread_take(sampler->threads, TKP_HELD_BY_TIMER, tid);
	if (!row) {
		tkp_count(TICKPROF_LOSS_THREAD, !sampler->was_full);
		sampler->was_full = true;
		return;
	}
	*(struct tkp_sampled_thread *)tkp_slot_in(row, sampler->slot) = (struct tkp_sampled_thread){
		.row = row,
		.tid = tid,
		.passive = sampler->target->is_profiler_thread(sampler->target, tid)
	};
	sampler->shadow_claims = 0;
}

static void dismiss(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	tkp_cpu_sampling_stop(sampler, thread);
	tkp_run_state_close(sampler, thread);
	tkp_thread_drop(sampler->threads, TKP_HELD_BY_TIMER, thread->row);
}

/* If one thread ends as another begins, the count stays the same until the first is found gone. */
static void scan_threads(struct tkp_native_sampler *sampler, uint64_t now_ns)
{
	const struct tkp_target *target = sampler->target;

	if (now_ns < sampler->next_scan_ns ||
	    target->count_threads(target) == (long)sampler->threads->held[TKP_HELD_BY_TIMER].count)
		return;
	if (target->list_threads(target, add_if_new, sampler) < 0)
		tkp_sampler_notify(sampler, TKP_NOTICE_NO_PROCFS);
	sampler->next_scan_ns =
		now_ns + tkp_min(SCAN_DUTY * (tkp_now_ns() - now_ns), SCAN_GAP_MAX_NS);
}

static void match_shadows(struct tkp_native_sampler *sampler)
{
	uint64_t claims = tkp_shadow_claims();

	if (claims == sampler->shadow_claims)
		return;
	sampler->shadow_claims = claims;
	TKP_EACH_SHADOW (shadow) {
		struct tkp_sampled_thread *thread = find(sampler, atomic_load(&shadow->tid));

		if (!thread || thread->shadow == shadow)
			continue;
		thread->shadow = shadow;
		thread->review_ns = 0;
		/* It may have been seen blocked, without its frames, in the round before. */
		thread->run_state = TKP_RUN_STATE_UNKNOWN;
	}
}

static void drain(const struct tkp_sampled_thread *thread)
{
	if (thread->ring)
		tkp_task_clock_drain(thread->ring, thread->tid, thread->tcb_addr);
}

/* False if the thread has ended, and its row is dropped. */
static bool watch(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		  uint64_t now_ns)
{
	bool alive;

	/* glibc sets it just before the thread's own code runs. */
	if (!thread->tcb_addr)
		thread->tcb_addr = sampler->target->tcb_addr(sampler->target, thread->tid);
	alive = tkp_run_state_update(sampler, thread, now_ns);
	drain(thread);
	if (alive && !thread->passive) {
		tkp_cpu_sampling_review(sampler, thread, now_ns);
		return true;
	}
	tkp_cpu_sampling_stop(sampler, thread);
	if (!tkp_queue_post(tkp_on_ended, thread->tid, now_ns, thread->cpu_ns) || alive)
		return true;
	dismiss(sampler, thread);
	return false;
}

struct survey {
	uint64_t cpu_ns; /* of all watched threads, as last read */
	uint64_t due_ns; /* of the next look */
	uint32_t dormant;
};

/* Looks at the threads that are due by `horizon_ns`. */
static struct survey survey_threads(struct tkp_native_sampler *sampler, uint64_t now_ns,
				    uint64_t horizon_ns)
{
	struct survey survey = { .due_ns = TKP_NEVER };

	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER) {
		struct tkp_sampled_thread *thread = tkp_slot_in(row, sampler->slot);
		bool alive = true;

		if (thread->passive)
			continue;
		if (tkp_run_state_due_ns(thread) <= horizon_ns && thread->looked_ns != now_ns)
			alive = watch(sampler, thread, now_ns);
		else
			drain(thread);
		if (!alive)
			continue;
		survey.cpu_ns += thread->cpu_ns;
		survey.due_ns = tkp_min(survey.due_ns, tkp_run_state_due_ns(thread));
		survey.dormant += tkp_run_state_due_ns(thread) == TKP_NEVER;
	}
	return survey;
}

static uint64_t host_cpu_ns(const struct tkp_target *target)
{
	uint64_t profiler_ns = target->profiler_cpu_ns(target);

	return target->process_cpu_ns(target) - profiler_ns;
}

/* The dormant threads need no look while the others explain all of the process's CPU time. */
static struct survey sweep(struct tkp_native_sampler *sampler, uint64_t now_ns)
{
	struct survey survey = survey_threads(sampler, now_ns, TKP_NEVER - 1);
	uint64_t host_ns;
	int64_t unexplained_ns;

	sampler->sweep_ns = now_ns + TKP_SWEEP_GAP_NS;
	if (survey.dormant == 0)
		return survey;
	host_ns = host_cpu_ns(sampler->target);
	unexplained_ns = (int64_t)(host_ns - survey.cpu_ns - sampler->unlisted_cpu_ns);
	if (now_ns - sampler->swept_ns < SWEEP_GAP_MAX_NS &&
	    (uint64_t)llabs(unexplained_ns) < UNEXPLAINED_MAX_NS)
		return survey;
	survey = survey_threads(sampler, now_ns, TKP_NEVER);
	sampler->unlisted_cpu_ns = host_ns - survey.cpu_ns;
	sampler->swept_ns = now_ns;
	return survey;
}

uint64_t tkp_sampler_round(struct tkp_native_sampler *sampler, uint64_t now_ns)
{
	struct survey survey;

	scan_threads(sampler, now_ns);
	match_shadows(sampler);
	tkp_cpu_sampling_check_signal(sampler, now_ns);
	if (atomic_exchange(&sampler->wants_stacks, false)) {
		TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER)
			((struct tkp_sampled_thread *)tkp_slot_in(row, sampler->slot))->run_state =
				TKP_RUN_STATE_UNKNOWN;
	}
	survey = now_ns >= sampler->sweep_ns ? sweep(sampler, now_ns)
					     : survey_threads(sampler, now_ns, now_ns);
	return tkp_min(tkp_min(survey.due_ns, sampler->sweep_ns),
		       now_ns + REST_PERIODS_MAX * sampler->period_ns);
}

void tkp_sampler_end(struct tkp_native_sampler *sampler)
{
	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER)
		tkp_cpu_sampling_stop(sampler, tkp_slot_in(row, sampler->slot));
}
