/* Gives each thread a source of CPU samples. The task clock is preferred, since it sends no signal.
 * A timer on the thread's CPU clock serves where that is not allowed, where rings have run out, and
 * for threads with explicit frames, which only a handler can read at the instant of the sample. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "capture/capture.h"
#include "source/native/handler.h"
#include "source/native/items.h"
#include "source/native/sampler.h"
#include "source/native/task_clock.h"

/* Locked memory is scarce, so later threads must earn their rings by using CPU time. */
#define RINGS_FOR_ANYONE 8
#define RINGS_MAX 32
#define REVIEW_GAP_NS (50 * TKP_MS)
#define SIGNAL_CHECK_GAP_NS (20 * TKP_MS)
/* Threads start with every signal blocked, and libraries block them for moments. */
#define REFUSALS_TO_MENTION 4
/* Signals 32 and 33, which glibc lets no program block. */
#define LIBC_SIGNALS (UINT64_C(3) << 31)
#define SMALL_STACK (96 * TKP_KIB)

static void close_ring(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	if (!thread->ring)
		return;
	tkp_task_clock_close(thread->ring);
	thread->ring = NULL;
	sampler->rings--;
}

static void close_timer(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	if (!thread->timer)
		return;
	TKP_SYS(SYS_timer_delete, thread->timer - 1);
	thread->timer = 0;
	sampler->timers--;
}

void tkp_cpu_sampling_stop(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	close_ring(sampler, thread);
	close_timer(sampler, thread);
}

static void announce(struct tkp_native_sampler *sampler, const struct tkp_sampled_thread *thread,
		     enum tickprof_cpu_method method)
{
	bool user_only = method == TICKPROF_CPU_TASK_CLOCK && sampler->user_only;
	uint64_t cpu_ns = 0;

	if (!thread->had_source)
		sampler->target->thread_cpu_ns(sampler->target, thread->tid, &cpu_ns);
	atomic_fetch_or(&sampler->methods, 1U << method);
	tkp_queue_post(user_only ? tkp_on_armed_for_user_mode : tkp_on_armed, thread->tid,
		       tkp_now_ns(), cpu_ns);
}

static bool open_ring(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	int error;

	if (!sampler->use_perf || sampler->rings >= RINGS_MAX)
		return false;
	error = tkp_task_clock_open(thread->tid, sampler->period_ns, sampler->user_only,
				    &thread->ring);
	if ((error == -EACCES || error == -EPERM) && !sampler->user_only) {
		sampler->user_only = true;
		error = tkp_task_clock_open(thread->tid, sampler->period_ns, true, &thread->ring);
	}
	if (error && error != -ESRCH && error != -ENOMEM) {
		sampler->use_perf = false;
		tkp_sampler_notify(sampler, TKP_NOTICE_NO_PERF);
	}
	if (error)
		return false;
	sampler->rings++;
	announce(sampler, thread, TICKPROF_CPU_TASK_CLOCK);
	return true;
}

static bool claim_signal(struct tkp_native_sampler *sampler)
{
	if (!sampler->signal_taken && !tkp_handler_claim(sampler->signal)) {
		sampler->signal_taken = true;
		tkp_sampler_notify(sampler, TKP_NOTICE_SIGNAL_TAKEN);
	}
	return !sampler->signal_taken;
}

void tkp_cpu_sampling_check_signal(struct tkp_native_sampler *sampler, uint64_t now_ns)
{
	if (sampler->timers == 0 || now_ns < sampler->signal_check_ns)
		return;
	sampler->signal_check_ns = now_ns + SIGNAL_CHECK_GAP_NS;
	if (tkp_handler_met_small_stack())
		tkp_sampler_notify(sampler, TKP_NOTICE_SMALL_STACK);
	if (claim_signal(sampler))
		return;
	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER)
		close_timer(sampler, tkp_slot_in(row, sampler->slot));
}

enum mask {
	MASK_OPEN,
	MASK_BLOCKS,
	MASK_IN_LIBC, /* as in posix_spawn: the program's own mask is put aside for a moment */
};

/* sigwait() shows the signals that it waits for as unblocked. */
static enum mask read_mask(const struct tkp_native_sampler *sampler,
			   const struct tkp_sampled_thread *thread)
{
	static const char key[] = "\nSigBlk:";
	char status[8192];
	const char *text = tkp_target_read_text(sampler->target, thread->tid, "status", status,
						sizeof status) > 0
				   ? strstr(status, key)
				   : NULL;
	uint64_t mask = text ? strtoull(text + strlen(key), NULL, 16) : UINT64_MAX;

	if ((mask & LIBC_SIGNALS) == LIBC_SIGNALS)
		return MASK_IN_LIBC;
	return mask >> (sampler->signal - 1) & 1 || thread->system_call == SYS_rt_sigtimedwait
		       ? MASK_BLOCKS
		       : MASK_OPEN;
}

/* The kernel puts a signal's frame on the thread's stack, whether it fits or not. */
static bool has_small_stack(const struct tkp_native_sampler *sampler,
			    const struct tkp_sampled_thread *thread)
{
	char byte;

	if (thread->tid == tkp_getpid())
		return false;
	for (uint64_t depth = 0; depth <= SMALL_STACK; depth += TKP_PAGE_MIN) {
		if (!thread->tcb_addr || tkp_image_read(&sampler->target->memory, &byte,
							thread->tcb_addr - depth, 1) == 0)
			return true;
	}
	return false;
}

static bool start_timer(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = sampler->signal,
				  .sigev_value.sival_int = TKP_SIGNAL_VALUE,
				  ._sigev_un._tid = thread->tid };
	struct itimerspec times = { tkp_timespec(sampler->period_ns),
				    tkp_timespec(sampler->period_ns) };
	int timer = 0;

	if (TKP_SYS(SYS_timer_create, tkp_thread_clock(thread->tid), &event, &timer) < 0)
		return false;
	thread->timer = timer + 1;
	sampler->timers++;
	if (TKP_SYS(SYS_timer_settime, timer, 0, &times, NULL) < 0)
		close_timer(sampler, thread);
	return thread->timer;
}

static bool refuse(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		   enum tkp_notice why)
{
	close_timer(sampler, thread);
	if (++thread->refusals == REFUSALS_TO_MENTION)
		tkp_sampler_notify(sampler, why);
	return false;
}

static bool keep_timer(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	enum mask mask = read_mask(sampler, thread);

	if (mask == MASK_IN_LIBC)
		return thread->timer;
	if (mask == MASK_BLOCKS)
		return refuse(sampler, thread, TKP_NOTICE_SIGNAL_BLOCKED);
	if (!thread->timer) {
		if (has_small_stack(sampler, thread))
			return refuse(sampler, thread, TKP_NOTICE_SMALL_STACK);
		if (!claim_signal(sampler))
			return false;
		if (!start_timer(sampler, thread))
			return refuse(sampler, thread, TKP_NOTICE_NO_TIMER);
		announce(sampler, thread, TICKPROF_CPU_TIMERS);
	}
	thread->refusals = 0;
	return true;
}

static void update_name(const struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			uint64_t now_ns)
{
	char name[TKP_THREAD_NAME_SIZE] = "";
	struct tkp_item *item;

	if (!tkp_target_thread_name(sampler->target, thread->tid, name) ||
	    strcmp(name, thread->name) == 0)
		return;
	item = tkp_queue_reserve(tkp_on_named, thread->tid, now_ns, sizeof name);
	if (!item)
		return;
	memcpy(thread->name, name, sizeof name);
	memcpy(tkp_item_body(item), name, sizeof name);
	tkp_queue_commit(item);
}

void tkp_cpu_sampling_review(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			     uint64_t now_ns)
{
	bool first = thread->review_ns == 0;
	bool armed;

	if (!first && (now_ns < thread->review_ns ||
		       thread->cpu_ns - thread->reviewed_cpu_ns < sampler->period_ns))
		return;
	thread->reviewed_cpu_ns = thread->cpu_ns;
	update_name(sampler, thread, now_ns);
	if ((thread->shadow || thread->timer) && keep_timer(sampler, thread))
		close_ring(sampler, thread);
	else if (!thread->ring &&
		 (!first || !sampler->use_perf || sampler->rings < RINGS_FOR_ANYONE) &&
		 !open_ring(sampler, thread) && !thread->shadow)
		keep_timer(sampler, thread);
	/* A thread without a source gets its next chance as soon as it has run for a period. */
	armed = thread->ring || thread->timer;
	thread->had_source |= armed;
	thread->review_ns = now_ns + (armed || thread->refusals > 1 ? REVIEW_GAP_NS : 0);
}
