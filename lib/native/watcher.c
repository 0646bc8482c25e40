#include "native/watcher.h"

#include <stdlib.h>

#include "base/counters.h"
#include "base/crew.h"
#include "capture/sample.h"
#include "native/queue.h"
#include "native/task_clock.h"

/* Listing threads takes at most this fraction of the timer's time. */
#define CENSUS_DUTY 50
#define CENSUS_GAP_MAX_NS (50 * TKP_MS)
/* A plugin's tables must be read before it is unloaded. */
#define DRAIN_GAP_NS (50 * TKP_MS)
/* Less than a thread needs to wake and block again, and more than two clocks differ by. */
#define UNEXPLAINED_MAX_NS (2 * TKP_US)
#define SWEEP_GAP_MAX_NS (10 * TKP_SECOND)
/* A ring holds eight samples, and a thread may wake at any moment. */
#define REST_PERIODS_MAX 5
#define CATCH_UP_NS (100 * TKP_MS)

static uint32_t *link_to(struct tkp_watcher *watcher, pid_t tid)
{
	uint32_t *link = &watcher->buckets[(uint32_t)tid % TKP_WATCHER_BUCKETS];

	while (*link && watcher->threads[*link - 1].tid != tid)
		link = &watcher->threads[*link - 1].next;
	return link;
}

static bool reserve_slot(struct tkp_watcher *watcher)
{
	if (watcher->first_free)
		return true;
	if (watcher->count == TKP_WATCHED_MAX ||
	    !tkp_reserve(&watcher->thread_memory, (watcher->count + 1) * sizeof *watcher->threads))
		return false;
	watcher->threads = watcher->thread_memory.base;
	return true;
}

static void enrol(void *context, pid_t tid)
{
	struct tkp_watcher *watcher = context;
	struct tkp_watched *thread;
	uint32_t *link;

	if (*link_to(watcher, tid))
		return;
	if (!reserve_slot(watcher)) {
		tkp_count(TICKPROF_LOSS_THREAD, !watcher->was_full);
		watcher->was_full = true;
		return;
	}
	link = link_to(watcher, tid);
	*link = watcher->first_free ? watcher->first_free : ++watcher->count;
	thread = &watcher->threads[*link - 1];
	watcher->first_free = watcher->first_free ? thread->next : 0;
	*thread = (struct tkp_watched){ .tid = tid, .passive = tkp_crew_includes(tid) };
	watcher->live++;
	watcher->lane_claims = 0;
}

static void dismiss(struct tkp_watcher *watcher, struct tkp_watched *thread)
{
	uint32_t *link = link_to(watcher, thread->tid);
	uint32_t number = *link;

	tkp_source_close(watcher, thread);
	tkp_posture_close(watcher, thread);
	*link = thread->next;
	*thread = (struct tkp_watched){ .next = watcher->first_free };
	watcher->first_free = number;
	watcher->live--;
}

/* A thread that takes the place of another is found once that one is missed. */
static void take_census(struct tkp_watcher *watcher, uint64_t now_ns)
{
	if (now_ns < watcher->census_ns || tkp_task_count() == (long)watcher->live)
		return;
	if (tkp_task_list(enrol, watcher) < 0)
		tkp_watcher_notify(watcher, TKP_NOTICE_NO_PROCFS);
	watcher->census_ns =
		now_ns + tkp_min(CENSUS_DUTY * (tkp_now_ns() - now_ns), CENSUS_GAP_MAX_NS);
}

static void match_lanes(struct tkp_watcher *watcher)
{
	uint64_t claims = tkp_lane_claims();

	if (claims == watcher->lane_claims)
		return;
	watcher->lane_claims = claims;
	for (uint32_t index = 0; index < tkp_lane_count(); index++) {
		struct tkp_lane *lane = tkp_lane_at(index);
		uint32_t number = lane ? *link_to(watcher, atomic_load(&lane->tid)) : 0;
		struct tkp_watched *thread = number ? &watcher->threads[number - 1] : NULL;

		if (!thread || thread->lane == lane)
			continue;
		thread->lane = lane;
		thread->review_ns = 0;
		/* It may have been seen blocked, without its frames, in the round before. */
		thread->posture = TKP_POSTURE_UNKNOWN;
	}
}

static void drain(const struct tkp_watched *thread)
{
	if (thread->ring)
		tkp_task_clock_drain(thread->ring, thread->tid, thread->descriptor);
}

static void watch(struct tkp_watcher *watcher, struct tkp_watched *thread, uint64_t now_ns)
{
	bool alive;

	/* glibc sets it just before the thread's own code runs. */
	if (!thread->descriptor)
		thread->descriptor = tkp_thread_descriptor(thread->tid);
	alive = tkp_posture_update(watcher, thread, now_ns);
	drain(thread);
	if (alive && !thread->passive) {
		tkp_source_review(watcher, thread, now_ns);
		return;
	}
	tkp_source_close(watcher, thread);
	if (tkp_queue_post(TKP_ITEM_ENDED, thread->tid, now_ns, thread->cpu_ns) && !alive)
		dismiss(watcher, thread);
}

struct survey {
	uint64_t cpu_ns; /* of all watched threads, as last read */
	uint64_t due_ns; /* of the next look */
	uint32_t dormant;
};

/* Looks at the threads that are due by `horizon_ns`. */
static struct survey survey_threads(struct tkp_watcher *watcher, uint64_t now_ns,
				    uint64_t horizon_ns)
{
	struct survey survey = { .due_ns = TKP_NEVER };

	for (uint32_t at = 0; at < watcher->count; at++) {
		struct tkp_watched *thread = &watcher->threads[at];

		if (!thread->tid || thread->passive)
			continue;
		if (tkp_posture_due_ns(thread) <= horizon_ns && thread->looked_ns != now_ns)
			watch(watcher, thread, now_ns);
		else
			drain(thread);
		survey.cpu_ns += thread->cpu_ns;
		survey.due_ns = tkp_min(survey.due_ns, tkp_posture_due_ns(thread));
		survey.dormant += tkp_posture_due_ns(thread) == TKP_NEVER;
	}
	return survey;
}

/* Ours is read last, so that little of our own time falls between it and the process's. */
static uint64_t host_cpu_ns(void)
{
	uint64_t own_ns = 0;
	uint64_t others_ns = tkp_crew_cpu_ns(TKP_TIMER);

	tkp_thread_cpu_ns(0, &own_ns);
	return tkp_process_cpu_ns() - own_ns - others_ns;
}

/* The dormant threads need no look while the others explain all of the process's CPU time. */
static struct survey sweep(struct tkp_watcher *watcher, uint64_t now_ns)
{
	struct survey survey = survey_threads(watcher, now_ns, TKP_NEVER - 1);
	uint64_t host_ns;
	int64_t unexplained_ns;

	watcher->sweep_ns = now_ns + TKP_SWEEP_GAP_NS;
	if (survey.dormant == 0)
		return survey;
	host_ns = host_cpu_ns();
	unexplained_ns = (int64_t)(host_ns - survey.cpu_ns - watcher->strangers_cpu_ns);
	if (now_ns - watcher->swept_ns < SWEEP_GAP_MAX_NS &&
	    (uint64_t)llabs(unexplained_ns) < UNEXPLAINED_MAX_NS)
		return survey;
	survey = survey_threads(watcher, now_ns, TKP_NEVER);
	watcher->strangers_cpu_ns = host_ns - survey.cpu_ns;
	watcher->swept_ns = now_ns;
	return survey;
}

uint64_t tkp_watcher_round(struct tkp_watcher *watcher)
{
	bool asked = atomic_exchange(&watcher->wants_round, false);
	bool wants_stacks = atomic_exchange(&watcher->wants_stacks, false);
	uint64_t now_ns = tkp_now_ns();
	struct survey survey;

	take_census(watcher, now_ns);
	match_lanes(watcher);
	tkp_sources_check_signal(watcher, now_ns);
	for (uint32_t at = 0; wants_stacks && at < watcher->count; at++)
		watcher->threads[at].posture = TKP_POSTURE_UNKNOWN;
	survey = now_ns >= watcher->sweep_ns ? sweep(watcher, now_ns)
					     : survey_threads(watcher, now_ns, now_ns);
	tkp_modules_check(watcher);
	atomic_store(&watcher->vouched, tkp_queue_head());
	atomic_store(&watcher->vouched_ns, now_ns);
	if (tkp_queue_wants_draining() ||
	    (now_ns >= watcher->drain_ns && tkp_queue_head() != tkp_queue_tail())) {
		watcher->drain_ns = now_ns + DRAIN_GAP_NS;
		tkp_bell_ring(&tkp_flusher_bell);
	}
	if (asked)
		tkp_bell_ring(&watcher->round_done);
	return tkp_min(tkp_min(survey.due_ns, watcher->sweep_ns),
		       now_ns + REST_PERIODS_MAX * watcher->period_ns);
}

void tkp_watcher_begin(struct tkp_watcher *watcher, bool use_perf)
{
	watcher->use_perf = use_perf;
	tkp_watcher_round(watcher);
}

void tkp_watcher_end(struct tkp_watcher *watcher)
{
	for (uint32_t at = 0; at < watcher->count; at++)
		tkp_source_close(watcher, &watcher->threads[at]);
	tkp_release(&watcher->thread_memory);
}

void tkp_watcher_catch_up(struct tkp_watcher *watcher)
{
	unsigned read = tkp_bell_read(&watcher->round_done);

	atomic_store(&watcher->wants_round, true);
	tkp_bell_ring(&tkp_timer_bell);
	tkp_bell_wait(&watcher->round_done, read, tkp_now_ns() + CATCH_UP_NS);
}
