#include "source/native/sampler.h"

#include <stdlib.h>

#include "capture/queue.h"
#include "runtime/counters.h"
#include "runtime/workers.h"
#include "source/native/task_clock.h"
#include "thread/frame_sample.h"

/* Listing threads takes at most this fraction of the timer's time. */
#define SCAN_DUTY 50
#define SCAN_GAP_MAX_NS (50 * TKP_MS)
/* A plugin's tables must be read before it is unloaded. */
#define DRAIN_GAP_NS (50 * TKP_MS)
/* Less than a thread needs to wake and block again, and more than two clocks differ by. */
#define UNEXPLAINED_MAX_NS (2 * TKP_US)
#define SWEEP_GAP_MAX_NS (10 * TKP_SECOND)
/* A ring holds eight samples, and a thread may wake at any moment. */
#define REST_PERIODS_MAX 5
#define CATCH_UP_NS (100 * TKP_MS)

static uint32_t *link_to(struct tkp_native_sampler *sampler, pid_t tid)
{
	uint32_t *link = &sampler->buckets[(uint32_t)tid % TKP_SAMPLER_BUCKETS];

	while (*link && sampler->threads[*link - 1].tid != tid)
		link = &sampler->threads[*link - 1].next;
	return link;
}

static bool reserve_slot(struct tkp_native_sampler *sampler)
{
	if (sampler->first_free)
		return true;
	if (sampler->count == TKP_SAMPLED_THREADS_MAX ||
	    !tkp_reserve(&sampler->thread_memory, (sampler->count + 1) * sizeof *sampler->threads))
		return false;
	sampler->threads = sampler->thread_memory.base;
	return true;
}

static void enrol(void *context, pid_t tid)
{
	struct tkp_native_sampler *sampler = context;
	struct tkp_sampled_thread *thread;
	uint32_t *link;

	if (*link_to(sampler, tid))
		return;
	if (!reserve_slot(sampler)) {
		tkp_count(TICKPROF_LOSS_THREAD, !sampler->was_full);
		sampler->was_full = true;
		return;
	}
	link = link_to(sampler, tid);
	*link = sampler->first_free ? sampler->first_free : ++sampler->count;
	thread = &sampler->threads[*link - 1];
	sampler->first_free = sampler->first_free ? thread->next : 0;
	*thread = (struct tkp_sampled_thread){ .tid = tid, .passive = tkp_workers_includes(tid) };
	sampler->live++;
	sampler->shadow_claims = 0;
}

static void dismiss(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	uint32_t *link = link_to(sampler, thread->tid);
	uint32_t number = *link;

	tkp_cpu_sampling_stop(sampler, thread);
	tkp_run_state_close(sampler, thread);
	*link = thread->next;
	*thread = (struct tkp_sampled_thread){ .next = sampler->first_free };
	sampler->first_free = number;
	sampler->live--;
}

/* A thread that takes the place of another is found once that one is missed. */
static void scan_threads(struct tkp_native_sampler *sampler, uint64_t now_ns)
{
	if (now_ns < sampler->next_scan_ns || tkp_task_count() == (long)sampler->live)
		return;
	if (tkp_task_list(enrol, sampler) < 0)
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
	for (uint32_t index = 0; index < tkp_shadow_count(); index++) {
		struct tkp_shadow_stack *shadow = tkp_shadow_at(index);
		uint32_t number = shadow ? *link_to(sampler, atomic_load(&shadow->tid)) : 0;
		struct tkp_sampled_thread *thread = number ? &sampler->threads[number - 1] : NULL;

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

static void watch(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		  uint64_t now_ns)
{
	bool alive;

	/* glibc sets it just before the thread's own code runs. */
	if (!thread->tcb_addr)
		thread->tcb_addr = tkp_thread_tcb_addr(thread->tid);
	alive = tkp_run_state_update(sampler, thread, now_ns);
	drain(thread);
	if (alive && !thread->passive) {
		tkp_cpu_sampling_review(sampler, thread, now_ns);
		return;
	}
	tkp_cpu_sampling_stop(sampler, thread);
	if (tkp_queue_post(TKP_ITEM_ENDED, thread->tid, now_ns, thread->cpu_ns) && !alive)
		dismiss(sampler, thread);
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

	for (uint32_t at = 0; at < sampler->count; at++) {
		struct tkp_sampled_thread *thread = &sampler->threads[at];

		if (!thread->tid || thread->passive)
			continue;
		if (tkp_run_state_due_ns(thread) <= horizon_ns && thread->looked_ns != now_ns)
			watch(sampler, thread, now_ns);
		else
			drain(thread);
		survey.cpu_ns += thread->cpu_ns;
		survey.due_ns = tkp_min(survey.due_ns, tkp_run_state_due_ns(thread));
		survey.dormant += tkp_run_state_due_ns(thread) == TKP_NEVER;
	}
	return survey;
}

/* Ours is read last, so that little of our own time falls between it and the process's. */
static uint64_t host_cpu_ns(void)
{
	uint64_t own_ns = 0;
	uint64_t others_ns = tkp_workers_cpu_ns(TKP_TIMER);

	tkp_thread_cpu_ns(0, &own_ns);
	return tkp_process_cpu_ns() - own_ns - others_ns;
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
	host_ns = host_cpu_ns();
	unexplained_ns = (int64_t)(host_ns - survey.cpu_ns - sampler->strangers_cpu_ns);
	if (now_ns - sampler->swept_ns < SWEEP_GAP_MAX_NS &&
	    (uint64_t)llabs(unexplained_ns) < UNEXPLAINED_MAX_NS)
		return survey;
	survey = survey_threads(sampler, now_ns, TKP_NEVER);
	sampler->strangers_cpu_ns = host_ns - survey.cpu_ns;
	sampler->swept_ns = now_ns;
	return survey;
}

uint64_t tkp_sampler_round(struct tkp_native_sampler *sampler)
{
	bool asked = atomic_exchange(&sampler->wants_round, false);
	bool wants_stacks = atomic_exchange(&sampler->wants_stacks, false);
	uint64_t now_ns = tkp_now_ns();
	struct survey survey;

	scan_threads(sampler, now_ns);
	match_shadows(sampler);
	tkp_cpu_sampling_check_signal(sampler, now_ns);
	for (uint32_t at = 0; wants_stacks && at < sampler->count; at++)
		sampler->threads[at].run_state = TKP_RUN_STATE_UNKNOWN;
	survey = now_ns >= sampler->sweep_ns ? sweep(sampler, now_ns)
					     : survey_threads(sampler, now_ns, now_ns);
	tkp_modules_check(sampler);
	atomic_store(&sampler->watermark, tkp_queue_head());
	atomic_store(&sampler->watermark_ns, now_ns);
	if (tkp_queue_wants_draining() ||
	    (now_ns >= sampler->drain_ns && tkp_queue_head() != tkp_queue_tail())) {
		sampler->drain_ns = now_ns + DRAIN_GAP_NS;
		tkp_eventcount_signal(&tkp_flusher_wakeup);
	}
	if (asked)
		tkp_eventcount_signal(&sampler->round_done);
	return tkp_min(tkp_min(survey.due_ns, sampler->sweep_ns),
		       now_ns + REST_PERIODS_MAX * sampler->period_ns);
}

void tkp_sampler_begin(struct tkp_native_sampler *sampler, bool use_perf)
{
	sampler->use_perf = use_perf;
	tkp_sampler_round(sampler);
}

void tkp_sampler_end(struct tkp_native_sampler *sampler)
{
	for (uint32_t at = 0; at < sampler->count; at++)
		tkp_cpu_sampling_stop(sampler, &sampler->threads[at]);
	tkp_release(&sampler->thread_memory);
}

void tkp_sampler_catch_up(struct tkp_native_sampler *sampler)
{
	unsigned read = tkp_eventcount_read(&sampler->round_done);

	atomic_store(&sampler->wants_round, true);
	tkp_eventcount_signal(&tkp_timer_wakeup);
	tkp_eventcount_wait(&sampler->round_done, read, tkp_now_ns() + CATCH_UP_NS);
}
