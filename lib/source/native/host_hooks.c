#include "source/native/host_hooks.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "capture/capture.h"
#include "os/procfs.h"
#include "runtime/workers.h"
#include "source/native/cpu_timer.h"
#include "source/native/items.h"
#include "source/preload_hooks.h"
#include "thread/self.h"

/* New threads ask the timer for a round no more often than this. */
#define ROUND_GAP_NS (2 * TKP_MS)
#define STAT_FIELD_TERMINAL 7
#define STAT_FIELD_POLICY 41

/* Sequentially consistent. */
static struct {
	atomic_int signal; /* 0 while threads are to start no timer */
	atomic_bool may_use_task_clock;
	atomic_bool timer_is_asleep;
	_Atomic pid_t exiting_tid;
	_Atomic uint64_t next_round_ns;
} hooks;

/* The calling thread's stack size, once it is known; SIZE_MAX for the main thread. */
static __thread size_t stack_size __attribute__((tls_model("initial-exec")));

#pragma weak tickprof_preload_target

/* A program with a copy of its own hears nothing from the wrappers. */
bool tkp_is_preloaded(void)
{
	return &tickprof_preload_target &&
	       tickprof_preload_target == tickprof_preload_before_filter;
}

static bool has_room_for_signals(void)
{
	if (!stack_size && tkp_gettid() == tkp_getpid())
		stack_size = SIZE_MAX;
	if (!stack_size)
		stack_size = tkp_own_stack_reaches(TKP_SIGNAL_STACK_MIN) ? TKP_SIGNAL_STACK_MIN : 1;
	return stack_size >= TKP_SIGNAL_STACK_MIN;
}

static bool blocks(int signal)
{
	uint64_t mask = UINT64_MAX;

	TKP_SYS(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
	return mask >> (signal - 1) & 1;
}

/* Returns whether the calling thread has a timer now. */
static bool start_own_timer(struct tkp_shadow_stack *shadow, tkp_item_fn *announcement)
{
	struct tkp_cpu_timer *timer = &shadow->cpu_timer;
	pid_t tid = atomic_load(&shadow->tid);
	int signal = atomic_load(&hooks.signal);
	uint64_t cpu_ns = 0;

	if (tkp_cpu_timer_signal(&timer->home, tid))
		return true;
	if (!tkp_signal_is_ours(signal) || atomic_load(&timer->barred_tid) == tid ||
	    atomic_load(&timer->cramped_tid) == tid || blocks(signal) || !tkp_in_own_process() ||
	    !has_room_for_signals())
		return false;
	/* A thread that never reached its end hook may have left one here. */
	tkp_cpu_timer_delete(&timer->home, 0);
	if (announcement == tkp_on_born)
		tkp_cpu_timers_make_room();
	tkp_thread_cpu_ns(0, &cpu_ns);
	return tkp_cpu_timer_create(&timer->home, tid, signal) &&
	       tkp_queue_post(announcement, tid, tkp_now_ns(), cpu_ns);
}

/* The main thread is left to the timer: it tends to block signals soon after its start, and would
 * then find ours pending. The preloaded form sees that coming. */
static void on_attach(struct tkp_shadow_stack *shadow)
{
	if (!stack_size && atomic_load(&hooks.signal) && atomic_load(&shadow->tid) != tkp_getpid())
		start_own_timer(shadow, tkp_on_timer_started);
}

static void on_end(struct tkp_shadow_stack *shadow)
{
	pid_t tid = atomic_load(&shadow->tid);
	struct tkp_item *item;

	/* A child of _Fork() has neither the timer nor the queue. */
	if (!tkp_in_own_process())
		return;
	tkp_cpu_timer_delete(&shadow->cpu_timer.home, 0);
	item = tkp_queue_reserve(tkp_on_exiting, tid, tkp_now_ns(), TKP_THREAD_NAME_SIZE);
	if (!item)
		return;
	memset(tkp_item_body(item), 0, TKP_THREAD_NAME_SIZE);
	tkp_own_thread_name(tkp_item_body(item));
	tkp_thread_cpu_ns(0, &item->value);
	tkp_queue_commit(item);
}

static long own_stat_field(int number, long fallback)
{
	char stat[1024];
	const char *field = tkp_read_file("/proc/thread-self/stat", stat, sizeof stat) > 0
				    ? tkp_stat_field(stat, number)
				    : NULL;

	return field ? strtol(field, NULL, 10) : fallback;
}

bool tkp_is_real_time(void)
{
	long policy = own_stat_field(STAT_FIELD_POLICY, SCHED_OTHER);

	return policy == SCHED_FIFO || policy == SCHED_RR;
}

bool tkp_may_take_sigwinch(void)
{
	return tkp_is_preloaded() && own_stat_field(STAT_FIELD_TERMINAL, 1) == 0;
}

static void begin_thread(size_t size)
{
	struct tkp_shadow_stack *shadow;
	uint64_t cpu_ns;
	uint64_t now_ns;
	bool has_timer;

	stack_size = size ? size : stack_size;
	shadow = atomic_load(&hooks.signal) && tkp_in_own_process() ? tkp_self() : NULL;
	if (!shadow)
		return;
	has_timer = start_own_timer(shadow, tkp_on_born);
	if (!has_timer && tkp_thread_cpu_ns(0, &cpu_ns))
		tkp_queue_post(tkp_on_born_without_timer, atomic_load(&shadow->tid), tkp_now_ns(),
			       cpu_ns);
	if (!atomic_load(&hooks.timer_is_asleep) &&
	    (has_timer || !atomic_load(&hooks.may_use_task_clock)))
		return;
	now_ns = tkp_now_ns();
	if (now_ns >= atomic_load(&hooks.next_round_ns)) {
		atomic_store(&hooks.next_round_ns, now_ns + ROUND_GAP_NS);
		tkp_request_round();
	}
}

void tkp_host_hooks_enable(int signal, bool may_use_task_clock)
{
	static const struct tkp_thread_hooks thread_hooks = { on_attach, on_end };

	if (tkp_signals_are_forbidden())
		return;
	atomic_store(&hooks.may_use_task_clock, may_use_task_clock);
	atomic_store(&hooks.timer_is_asleep, false);
	atomic_store(&hooks.exiting_tid, 0);
	atomic_store(&hooks.signal, signal);
	tkp_threads_hook(&thread_hooks);
	if (signal && tkp_signal_claim(signal) && (tkp_is_preloaded() || tkp_is_real_time()))
		begin_thread(0);
}

void tkp_host_hooks_disable(void)
{
	atomic_store(&hooks.signal, 0);
	tkp_threads_hook(NULL);
}

bool tkp_host_hooks_see_new_threads(void)
{
	return tkp_is_preloaded() && atomic_load(&hooks.signal);
}

/* The report comes first, so that the timer's own is taken for a late one. */
void tkp_host_hooks_caller_exits(void)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	if (!shadow || !atomic_load(&hooks.signal))
		return;
	on_end(shadow);
	atomic_store(&hooks.exiting_tid, atomic_load(&shadow->tid));
}

bool tkp_host_hooks_is_exiting(pid_t tid)
{
	return tid == atomic_load(&hooks.exiting_tid);
}

void tkp_host_hooks_timer_is_asleep(bool asleep)
{
	atomic_store(&hooks.timer_is_asleep, asleep);
}

int tickprof_preload_wants_threads(void)
{
	return atomic_load(&hooks.signal) && !tkp_worker_is_being_started();
}

void tickprof_preload_thread_begins(size_t size)
{
	TKP_KEEP_ERRNO();

	begin_thread(size);
}

void tickprof_preload_before_sigmask(int how, const sigset_t *set)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	int signal =
		shadow ? tkp_cpu_timer_signal(&shadow->cpu_timer.home, atomic_load(&shadow->tid))
		       : 0;

	if (signal && how != SIG_UNBLOCK && sigismember(set, signal) == 1)
		tkp_cpu_timer_pause(shadow, true);
}

void tickprof_preload_after_sigmask(int how)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();
	int signal;

	if (!shadow || how == SIG_BLOCK || !tkp_cpu_timers_are_enabled())
		return;
	signal = tkp_cpu_timer_signal(&shadow->cpu_timer.home, atomic_load(&shadow->tid));
	if (!signal)
		start_own_timer(shadow, tkp_on_timer_started);
	else if (shadow->cpu_timer.paused && !blocks(signal))
		tkp_cpu_timer_pause(shadow, false);
}

void tickprof_preload_before_sigaction(int signal)
{
	TKP_KEEP_ERRNO();

	if (tkp_signal_is_ours(signal) && tkp_in_own_process())
		tkp_signal_give_up(signal);
}

void tickprof_preload_before_filter(void)
{
	TKP_KEEP_ERRNO();

	if (tkp_signals_are_forbidden() || !tkp_in_own_process())
		return;
	tkp_signals_forbid();
	tkp_host_hooks_disable();
}

int tickprof_preload_hides_handler(void (*handler)(int))
{
	return tkp_signal_hides_handler(handler);
}
