/* Gives each busy thread a way of being sampled on a CPU.
 *
 * A timer is preferred: it sees time in the kernel, and costs nothing at a context switch. A thread
 * that it cannot serve gets the task clock. Both draw on limits that the host needs too, so we take
 * only a share of each, and idle threads give theirs up. */
#include <stdlib.h>

#include "source/native/cpu_timer.h"
#include "source/native/host_hooks.h"
#include "source/native/items.h"
#include "source/native/sampler.h"

#define MEMLOCK_SHARE 4 /* one in so many */
#define RING_BYTES_MAX (32 * TKP_MIB)
/* A thread's first ring is smaller if it would take more than this fraction of what is left. */
#define FIRST_RING_SHARE 12

/* A thread that keeps coming back is given longer each time, since what it does before we notice
 * has no sample. */
#define IDLE_NS TKP_SECOND
#define IDLE_STOPS_MAX 4

/* A thread's signal mask is read soon after it gets a timer, then ever less often, and whenever its
 * signals stay away. */
#define REVIEW_GAP_MAX_NS (10 * TKP_SECOND)
/* In the preloaded form a thread has read it itself, and tells of most changes. */
#define FIRST_HOOKED_REVIEW_NS TKP_SECOND
#define SILENT_PERIODS 4
#define SIGNAL_CHECK_GAP_NS (20 * TKP_MS)
/* Signals 32 and 33, which glibc lets no program block. */
#define LIBC_SIGNALS (UINT64_C(3) << 31)

/* Less CPU time than this without a sample is not worth a notice. */
#define NOTICE_AFTER_NS (20 * TKP_MS)

void tkp_cpu_sampling_begin(struct tkp_native_sampler *sampler)
{
	tkp_cpu_timers_read_limit();
	sampler->ring_bytes_max =
		tkp_min(tkp_soft_limit("Max locked memory", 0) / MEMLOCK_SHARE, RING_BYTES_MAX);
}

static _Atomic uint64_t *timer_home(struct tkp_sampled_thread *thread)
{
	struct tkp_shadow_stack *shadow = tkp_shadow_now(thread);

	if (!shadow)
		return &thread->cpu.timer_home;
	tkp_cpu_timer_move(&thread->cpu.timer_home, &shadow->cpu_timer.home);
	return &shadow->cpu_timer.home;
}

static int timer_signal(struct tkp_sampled_thread *thread)
{
	return tkp_cpu_timer_signal(timer_home(thread), thread->tid);
}

static void delete_timer(struct tkp_sampled_thread *thread)
{
	tkp_cpu_timer_delete(&thread->cpu.timer_home, thread->tid);
	if (thread->shadow)
		tkp_cpu_timer_delete(&thread->shadow->cpu_timer.home, thread->tid);
}

/* Keeps the thread from starting a timer of its own, or lets it again. */
static void bar_timer(const struct tkp_sampled_thread *thread, bool barred)
{
	struct tkp_shadow_stack *shadow = tkp_shadow_now(thread);

	if (shadow)
		atomic_store(&shadow->cpu_timer.barred_tid, barred ? thread->tid : 0);
}

void tkp_cpu_sampling_drain(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	if (thread->cpu.ring.memory &&
	    tkp_task_clock_drain(&thread->cpu.ring, thread->tid, thread->tcb_addr))
		tkp_sampler_notify(sampler, TKP_NOTICE_THROTTLED);
}

static void close_ring(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	if (!thread->cpu.ring.memory)
		return;
	tkp_cpu_sampling_drain(sampler, thread);
	sampler->ring_bytes -= tkp_task_clock_bytes(thread->cpu.ring.size);
	tkp_task_clock_close(&thread->cpu.ring);
}

void tkp_cpu_sampling_stop(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	close_ring(sampler, thread);
	delete_timer(thread);
	bar_timer(thread, false);
}

static void announce(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		     enum tkp_coverage coverage)
{
	static tkp_item_fn *const items[] = {
		[TKP_COVERED_BY_LOOKS] = tkp_on_left_unsampled,
		[TKP_COVERED_BY_TIMER] = tkp_on_timer_started,
		[TKP_COVERED_BY_TASK_CLOCK] = tkp_on_task_clock_started,
		[TKP_COVERED_BY_USER_TASK_CLOCK] = tkp_on_user_task_clock_started,
	};
	const struct tkp_target *target = sampler->target;
	uint64_t cpu_ns = thread->cpu_ns;

	if (coverage == thread->cpu.coverage)
		return;
	target->thread_cpu_ns(target, thread->tid, &cpu_ns);
	if (!tkp_queue_post(items[coverage], thread->tid, tkp_now_ns(), cpu_ns))
		return;
	thread->cpu.coverage = coverage;
	thread->cpu.unsampled_since_ns = cpu_ns;
	if (coverage != TKP_COVERED_BY_LOOKS)
		atomic_fetch_or(&sampler->methods,
				1U << (coverage == TKP_COVERED_BY_TIMER ? TICKPROF_CPU_TIMERS
									: TICKPROF_CPU_TASK_CLOCK));
}

/* A thread that has a ring keeps it if a new one cannot be had. */
static bool open_ring(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
		      size_t size)
{
	struct tkp_task_clock ring;
	int error;

	if (!sampler->has_checked_filter && !tkp_may_use_perf(sampler->perf))
		sampler->no_rings =
			sampler->perf == TICKPROF_OFF ? TKP_RING_SWITCHED_OFF : TKP_RING_FILTERED;
	sampler->has_checked_filter = true;
	if (sampler->no_rings)
		return false;
	if (sampler->ring_bytes + tkp_task_clock_bytes(size) > sampler->ring_bytes_max &&
	    !(thread->cpu.ring.memory && size == thread->cpu.ring.size)) {
		sampler->is_short = true;
		return false;
	}
	error = tkp_task_clock_open(&ring, thread->tid, sampler->cpu_period_ns, size,
				    sampler->user_only);
	if ((error == -EACCES || error == -EPERM) && !sampler->user_only) {
		sampler->user_only = true;
		error = tkp_task_clock_open(&ring, thread->tid, sampler->cpu_period_ns, size, true);
	}
	if (error && error != -ESRCH && error != -ENOMEM && error != -EMFILE) {
		sampler->no_rings = TKP_RING_REFUSED;
		if (sampler->perf == TICKPROF_ON)
			tkp_sampler_notify(sampler, TKP_NOTICE_NO_PERF);
	}
	if (error)
		return false;
	close_ring(sampler, thread);
	thread->cpu.ring = ring;
	sampler->ring_bytes += tkp_task_clock_bytes(size);
	return true;
}

static void delete_timers_of(const struct tkp_native_sampler *sampler, int signal)
{
	TKP_EACH_THREAD (row, sampler->threads, TKP_HELD_BY_TIMER) {
		struct tkp_sampled_thread *thread = tkp_slot_in(row, sampler->slot);

		if (timer_signal(thread) == signal)
			delete_timer(thread);
	}
}

/* The host may install a handler at any time. The preloaded form hears of that at once. */
void tkp_cpu_sampling_check_signals(struct tkp_native_sampler *sampler)
{
	if (sampler->now_ns < sampler->signal_check_ns)
		return;
	sampler->signal_check_ns = sampler->now_ns + SIGNAL_CHECK_GAP_NS;
	for (size_t at = 0; at < TKP_COUNT(sampler->signals); at++) {
		if (tkp_signal_is_ours(sampler->signals[at]) &&
		    !tkp_signal_claim(sampler->signals[at]))
			delete_timers_of(sampler, sampler->signals[at]);
	}
}

/* False if it cannot be told now: libc blocks everything for moments, as in posix_spawn. */
static bool read_status(const struct tkp_native_sampler *sampler,
			const struct tkp_sampled_thread *thread, uint64_t *blocked)
{
	static const char key[] = "\nSigBlk:";
	char status[8192];
	const char *mask = tkp_target_read_text(sampler->target, thread->tid, "status", status,
						sizeof status) > 0
				   ? strstr(status, key)
				   : NULL;

	*blocked = mask ? strtoull(mask + strlen(key), NULL, 16) : UINT64_MAX;
	if ((*blocked & LIBC_SIGNALS) == LIBC_SIGNALS)
		return false;
	/* sigwait() shows the signals that it waits for as unblocked. */
	if (thread->system_call == SYS_rt_sigtimedwait)
		*blocked = UINT64_MAX;
	return true;
}

static bool has_small_stack(const struct tkp_native_sampler *sampler,
			    const struct tkp_sampled_thread *thread)
{
	char byte;

	if (thread->tid == tkp_getpid())
		return false;
	for (uint64_t depth = 0; depth < TKP_SIGNAL_STACK_MIN; depth += TKP_PAGE_MIN) {
		if (tkp_image_read(&sampler->target->memory, &byte, thread->tcb_addr - depth, 1) ==
		    0)
			return true;
	}
	return false;
}

static enum tkp_timer_obstacle start_timer(struct tkp_native_sampler *sampler,
					   struct tkp_sampled_thread *thread, uint64_t blocked)
{
	enum tkp_timer_obstacle obstacle = TKP_TIMER_SIGNAL_BLOCKED;

	if (thread->cpu.obstacle == TKP_TIMER_SMALL_STACK)
		return TKP_TIMER_SMALL_STACK;
	for (size_t at = 0; at < TKP_COUNT(sampler->signals) && sampler->signals[at]; at++) {
		int signal = sampler->signals[at];

		if (blocked >> (signal - 1) & 1 || (at > 0 && !tkp_may_take_sigwinch()))
			continue;
		if (!tkp_signal_claim(signal)) {
			obstacle = TKP_TIMER_SIGNAL_TAKEN;
			continue;
		}
		if (has_small_stack(sampler, thread))
			return TKP_TIMER_SMALL_STACK;
		if (tkp_cpu_timer_create(timer_home(thread), thread->tid, signal))
			return TKP_TIMER_POSSIBLE;
		sampler->is_short = true;
		return TKP_TIMER_LIMIT;
	}
	return obstacle;
}

static bool is_silent(struct tkp_sampled_thread *thread)
{
	const struct tkp_shadow_stack *shadow = tkp_shadow_now(thread);
	uint32_t signals =
		shadow ? atomic_load_explicit(&shadow->cpu_timer.signals, memory_order_relaxed) : 0;

	if (signals != thread->cpu.signals) {
		thread->cpu.signals = signals;
		thread->cpu.heard_at_ns = thread->cpu_ns;
	}
	return thread->cpu_ns - thread->cpu.heard_at_ns >=
	       SILENT_PERIODS * tkp_cpu_timer_period_ns();
}

/* Leaves the thread with a timer, or with the reason why it has none. */
static void review_timer(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	struct tkp_cpu_sampling *cpu = &thread->cpu;
	int signal = timer_signal(thread);
	uint64_t blocked;

	if (!thread->tcb_addr || !read_status(sampler, thread, &blocked))
		return;
	/* A silent one may have been paused for a mask that siglongjmp() has since undone. */
	if (signal && (blocked >> (signal - 1) & 1 || is_silent(thread))) {
		delete_timer(thread);
		signal = 0;
	}
	if (!signal) {
		cpu->obstacle = start_timer(sampler, thread, blocked);
		cpu->review_gap_ns = cpu->obstacle ? cpu->review_gap_ns : 0;
	} else {
		cpu->obstacle = TKP_TIMER_POSSIBLE;
	}
	cpu->heard_at_ns = thread->cpu_ns;
	cpu->review_ns = sampler->now_ns + cpu->review_gap_ns * sampler->stride;
	cpu->review_gap_ns =
		tkp_min(2 * cpu->review_gap_ns + sampler->schedule->period_ns, REVIEW_GAP_MAX_NS);
}

/* What rules a timer out without a look at the thread's mask, if anything. */
static enum tkp_timer_obstacle lasting_obstacle(const struct tkp_sampled_thread *thread)
{
	const struct tkp_shadow_stack *shadow = tkp_shadow_now(thread);

	if (tkp_signals_are_forbidden())
		return TKP_TIMER_FILTERED;
	if (shadow && atomic_load(&shadow->cpu_timer.cramped_tid) == thread->tid)
		return TKP_TIMER_SMALL_ALTERNATE_STACK;
	return thread->cpu.step.is_in_step ? TKP_TIMER_IN_STEP : TKP_TIMER_POSSIBLE;
}

static bool wants_review(const struct tkp_native_sampler *sampler,
			 struct tkp_sampled_thread *thread)
{
	const struct tkp_cpu_sampling *cpu = &thread->cpu;

	if (sampler->now_ns >= cpu->review_ns)
		return true;
	if (timer_signal(thread))
		return is_silent(thread) || thread->system_call == SYS_rt_sigtimedwait;
	/* It has lost its timer, or may be able to have one again. */
	return !cpu->obstacle || cpu->obstacle == TKP_TIMER_IN_STEP ||
	       (!cpu->ring.memory && is_silent(thread));
}

static void post_name(const struct tkp_native_sampler *sampler,
		      const struct tkp_sampled_thread *thread)
{
	char name[TKP_THREAD_NAME_SIZE] = "";
	struct tkp_item *item =
		tkp_target_thread_name(sampler->target, thread->tid, name)
			? tkp_queue_reserve(tkp_on_named, thread->tid, sampler->now_ns, sizeof name)
			: NULL;

	if (!item)
		return;
	memcpy(tkp_item_body(item), name, sizeof name);
	tkp_queue_commit(item);
}

static void notify(struct tkp_native_sampler *sampler, const struct tkp_sampled_thread *thread,
		   enum tkp_ring_outcome outcome)
{
	if (thread->cpu.obstacle &&
	    thread->cpu_ns - thread->cpu.unsampled_since_ns >= NOTICE_AFTER_NS &&
	    thread->cpu_ns > thread->cpu.unsampled_since_ns)
		tkp_sampler_notify(sampler, thread->cpu.obstacle * TKP_RING_OUTCOMES + outcome);
}

static size_t first_ring_size(const struct tkp_native_sampler *sampler)
{
	size_t size = TKP_TASK_RING_USUAL;

	while (size > TKP_TASK_RING_MIN &&
	       size * FIRST_RING_SHARE > sampler->ring_bytes_max - sampler->ring_bytes)
		size /= 2;
	return size;
}

static bool use_task_clock(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	const struct tkp_task_clock *ring = &thread->cpu.ring;
	const struct tkp_shadow_stack *shadow = tkp_shadow_now(thread);

	if (!ring->memory)
		open_ring(sampler, thread, first_ring_size(sampler));
	else if (ring->wanted_size > ring->size)
		open_ring(sampler, thread, ring->wanted_size);
	if (ring->memory && ring->period_ns != sampler->cpu_period_ns)
		open_ring(sampler, thread, ring->size);
	if (!ring->memory)
		return false;
	bar_timer(thread, true);
	delete_timer(thread);
	announce(sampler, thread,
		 sampler->user_only ? TKP_COVERED_BY_USER_TASK_CLOCK : TKP_COVERED_BY_TASK_CLOCK);
	if (shadow && __atomic_load_n(&shadow->abi.depth, __ATOMIC_RELAXED) > 0)
		notify(sampler, thread, TKP_RING_LACKS_FRAMES);
	return true;
}

static void review_busy_thread(struct tkp_native_sampler *sampler,
			       struct tkp_sampled_thread *thread)
{
	struct tkp_cpu_sampling *cpu = &thread->cpu;
	enum tkp_timer_obstacle obstacle;

	/* A thread with a shadow stack reports its name at its end. */
	if (!thread->shadow && sampler->now_ns >= cpu->review_ns)
		post_name(sampler, thread);
	/* Only a handler can read explicit frames at the instant of a sample. */
	if (sampler->perf == TICKPROF_ON && !thread->shadow && !timer_signal(thread) &&
	    use_task_clock(sampler, thread))
		return;
	if (tkp_in_step_update(&cpu->step, sampler->target, thread->tid, thread->cpu_ns))
		tkp_queue_post(tkp_on_drift, thread->tid, sampler->now_ns, thread->cpu_ns);
	obstacle = lasting_obstacle(thread);
	if (thread->run_state == TKP_RUN_STATE_BLOCKED)
		cpu->blocked_ns = sampler->now_ns;
	/* No clock drives a thread that never sleeps. The ticks miss it because it shares a CPU,
	 * and the few that find it are better than none. */
	if (obstacle == TKP_TIMER_IN_STEP && sampler->now_ns - cpu->blocked_ns > IDLE_NS &&
	    !cpu->ring.memory && !open_ring(sampler, thread, first_ring_size(sampler)))
		obstacle = TKP_TIMER_POSSIBLE;
	if (obstacle) {
		cpu->obstacle = obstacle;
		bar_timer(thread, true);
		delete_timer(thread);
	} else if (wants_review(sampler, thread)) {
		review_timer(sampler, thread);
	}
	if (timer_signal(thread)) {
		close_ring(sampler, thread);
		bar_timer(thread, false);
		announce(sampler, thread, TKP_COVERED_BY_TIMER);
	} else if (!cpu->obstacle || !use_task_clock(sampler, thread)) {
		announce(sampler, thread, TKP_COVERED_BY_LOOKS);
		notify(sampler, thread, sampler->no_rings ? sampler->no_rings : TKP_RING_NO_MEMORY);
	}
}

static void review_idle_thread(struct tkp_native_sampler *sampler,
			       struct tkp_sampled_thread *thread)
{
	struct tkp_cpu_sampling *cpu = &thread->cpu;
	uint64_t allowed_ns = sampler->is_short ? 2 * sampler->schedule->period_ns
						: IDLE_NS << 2 * cpu->idle_stops;

	if (thread->run_state != TKP_RUN_STATE_BLOCKED ||
	    sampler->now_ns - thread->moved_ns < allowed_ns ||
	    !(cpu->ring.memory || timer_signal(thread)))
		return;
	tkp_cpu_sampling_stop(sampler, thread);
	tkp_queue_post(tkp_on_idle, thread->tid, sampler->now_ns, thread->cpu_ns);
	cpu->coverage = TKP_COVERED_BY_LOOKS;
	if (cpu->idle_stops < IDLE_STOPS_MAX)
		cpu->idle_stops++;
	cpu->review_ns = 0;
	sampler->is_short =
		!tkp_cpu_timers_are_plenty() || sampler->ring_bytes > sampler->ring_bytes_max / 2;
}

void tkp_cpu_sampling_review(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread)
{
	bool is_new = thread->cpu.coverage == TKP_COVERED_BY_NOTHING;

	/* Giving a signal up does not reach the timers of threads without a shadow stack. */
	if (!tkp_signal_is_ours(tkp_cpu_timer_signal(&thread->cpu.timer_home, thread->tid)))
		tkp_cpu_timer_delete(&thread->cpu.timer_home, thread->tid);
	/* The first round comes before the host's main(), which may be about to block signals. */
	if (is_new && sampler->now_ns < tkp_tick_instant(sampler->schedule, 0) &&
	    thread->tid == tkp_getpid() && !timer_signal(thread) && sampler->perf != TICKPROF_ON)
		return;
	if (is_new && thread->shadow && timer_signal(thread) && tkp_host_hooks_see_new_threads()) {
		thread->cpu.review_ns = sampler->now_ns + FIRST_HOOKED_REVIEW_NS;
		thread->cpu.review_gap_ns = FIRST_HOOKED_REVIEW_NS;
		thread->cpu.heard_at_ns = thread->cpu_ns;
	}
	/* A new thread that is blocked may be a worker that is about to be busy. */
	if (is_new && thread->run_state == TKP_RUN_STATE_BLOCKED && !timer_signal(thread) &&
	    !tkp_cpu_timers_are_plenty())
		thread->cpu.coverage = TKP_COVERED_BY_LOOKS;
	else if (is_new || thread->moved_ns == sampler->now_ns)
		review_busy_thread(sampler, thread);
	else
		review_idle_thread(sampler, thread);
}
