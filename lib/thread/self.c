#include "thread/self.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "runtime/counters.h"
#include "thread/frame_sample.h"

/* glibc allocates memory to hold the value of any key beyond this many. */
#define KEYS_WITHOUT_MALLOC 32
#define INTERRUPTION_MAX_NS (20 * TKP_MS)

/* The inline path never writes to these two, since their limit is 0. */
static const struct tickprof_abi_thread unattached;
static const struct tickprof_abi_thread ignored;

__thread struct tickprof_abi_thread *tickprof_abi_self __attribute__((tls_model("initial-exec"))) =
	(struct tickprof_abi_thread *)&unattached;

/* A child of vfork shares our memory, and must not act on it as a thread. Stored at load and in a
 * forked child. Linux clears the page in a child of clone(), which in a new PID namespace may have
 * its parent's ID. NULL until load. */
static _Atomic pid_t *_Atomic own_pid;

static pthread_key_t exit_key;
static atomic_bool have_exit_key; /* publishes exit_key; sequentially consistent */

static const struct tkp_thread_hooks *_Atomic thread_hooks;

static void (*deferred_call)(void);
static _Atomic uint64_t deferred_until_ns; /* publishes deferred_call; sequentially consistent */

static void set_self(const struct tickprof_abi_thread *abi)
{
	atomic_signal_fence(memory_order_seq_cst);
	__atomic_store_n(&tickprof_abi_self, (struct tickprof_abi_thread *)abi, __ATOMIC_RELAXED);
	atomic_signal_fence(memory_order_seq_cst);
}

bool tkp_in_own_process(void)
{
	_Atomic pid_t *pid = atomic_load(&own_pid);

	return !pid || atomic_load(pid) == tkp_getpid();
}

/* The page is never unmapped, since other threads may read it until the process ends. */
static void store_own_pid(void)
{
	static _Atomic pid_t without_memory;
	_Atomic pid_t *pid = atomic_load(&own_pid);

	if (!pid && (pid = tkp_map(sizeof *pid)))
		TKP_SYS(SYS_madvise, pid, sizeof *pid, MADV_WIPEONFORK);
	pid = pid ? pid : &without_memory;
	atomic_store(pid, tkp_getpid());
	atomic_store(&own_pid, pid);
}

void tkp_thread_ignore(void)
{
	set_self(&ignored);
}

static void begin_change(struct tkp_shadow_stack *shadow)
{
	uint32_t sequence = atomic_load_explicit(&shadow->sequence, memory_order_relaxed);

	atomic_store_explicit(&shadow->sequence, (sequence + 1) | 1, memory_order_relaxed);
	/* Pairs with the acquire fence in tkp_sample_observe(). */
	atomic_thread_fence(memory_order_release);
}

/* The timer stores `tick` and then zeroes `limit`; this stores `limit` and then reads `tick`. All
 * four accesses are sequentially consistent, so either this sees the tick or the timer's zero comes
 * later. */
static void open_inline_path(struct tkp_shadow_stack *shadow)
{
	__atomic_store_n(&shadow->abi.limit, TICKPROF_ABI_FRAMES, __ATOMIC_SEQ_CST);
	if (atomic_load(&shadow->tick) != atomic_load_explicit(&shadow->seen, memory_order_relaxed))
		tkp_shadow_force_slow_path(shadow);
}

void tkp_shadow_unlock(struct tkp_shadow_stack *shadow)
{
	uint32_t sequence = atomic_load_explicit(&shadow->sequence, memory_order_relaxed);
	bool slow = tkp_shadow_is_self_timed(shadow) || tkp_shadow_observer(shadow) ||
		    atomic_load(&deferred_until_ns);

	if (!slow)
		open_inline_path(shadow);
	else if (!tkp_shadow_is_on_slow_path(shadow))
		tkp_shadow_force_slow_path(shadow);
	/* Pairs with the acquire in tkp_sample_observe(). */
	atomic_store_explicit(&shadow->sequence, (sequence | 1) + 1, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	shadow->locked_at = 0;
}

bool tkp_may_interrupt(uintptr_t here, uintptr_t work_at)
{
	stack_t alternate = { 0 };

	return here < work_at || TKP_SYS(SYS_sigaltstack, NULL, &alternate) < 0 ||
	       alternate.ss_flags & SS_ONSTACK;
}

/* Whether the caller is a signal handler that interrupted a change of stack. Handlers are brief, so
 * after INTERRUPTION_MAX_NS the change is taken to have been abandoned by siglongjmp. */
static bool interrupts_change(struct tkp_shadow_stack *shadow, uintptr_t here)
{
	if (!shadow->locked_at)
		return false;
	if (!shadow->interrupted_ns)
		shadow->interrupted_ns = tkp_now_ns();
	return tkp_now_ns() - shadow->interrupted_ns < INTERRUPTION_MAX_NS &&
	       tkp_may_interrupt(here, shadow->locked_at);
}

bool tkp_shadow_lock(struct tkp_shadow_stack *shadow)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	uint64_t until_ns;

	if (interrupts_change(shadow, here))
		return false;
	shadow->interrupted_ns = 0;
	shadow->locked_at = here;
	atomic_signal_fence(memory_order_seq_cst);
	begin_change(shadow);
	until_ns = atomic_load(&deferred_until_ns);
	tkp_sample_take(shadow, until_ns != 0);
	if (until_ns && tkp_now_ns() >= until_ns && tkp_in_own_process() && tkp_threads_undefer())
		deferred_call();
	return true;
}

/* Forcing the slow path is enough: the next change of stack reopens the inline path if no observer
 * is active. */
void tkp_shadow_observe(struct tkp_shadow_stack *shadow, struct tkp_observer *observer)
{
	shadow->observer = observer;
	tkp_shadow_force_slow_path(shadow);
}

static void detach_observer(struct tkp_shadow_stack *shadow, enum tkp_detach_reason why)
{
	if (shadow && shadow->observer)
		shadow->observer->detach(shadow->observer, why);
}

static struct tkp_shadow_stack *attach(void)
{
	struct tickprof_abi_thread *expected = (struct tickprof_abi_thread *)&unattached;
	const struct tkp_thread_hooks *hooks;
	struct tkp_shadow_stack *shadow;

	/* Whatever interrupts this, or is called from it, finds a thread without frames. A signal
	 * handler may have got here first. */
	if (!tkp_in_own_process() ||
	    !__atomic_compare_exchange_n(&tickprof_abi_self, &expected,
					 (struct tickprof_abi_thread *)&ignored, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		return tkp_self_if_attached();
	shadow = tkp_shadow_claim();
	if (!shadow) {
		tkp_count(TICKPROF_LOSS_THREAD, 1);
		return NULL;
	}
	begin_change(shadow);
	shadow->labels.size = 0;
	tkp_request_nest_copy(&shadow->requests, NULL);
	shadow->lock_wait.begun_at = 0;
	shadow->fiber = NULL;
	shadow->observer = NULL;
	shadow->ending = false;
	__atomic_store_n(&shadow->abi.depth, 0, __ATOMIC_RELAXED);
	atomic_store_explicit(&shadow->seen, atomic_load(&shadow->tick), memory_order_relaxed);
	tkp_sample_begin(shadow);
	tkp_shadow_announce(shadow);
	tkp_shadow_unlock(shadow);
	if (atomic_load(&have_exit_key) && exit_key < KEYS_WITHOUT_MALLOC)
		pthread_setspecific(exit_key, shadow);
	set_self(&shadow->abi);
	hooks = atomic_load(&thread_hooks);
	if (hooks)
		hooks->on_attach(shadow);
	return shadow;
}

static void detach(void *value)
{
	TKP_KEEP_ERRNO();
	const struct tkp_thread_hooks *hooks = atomic_load(&thread_hooks);
	struct tkp_shadow_stack *shadow = value;

	/* Wait for the next round of TLS destructors, so that the host's own destructors still have
	 * their frames. */
	if (!shadow->ending) {
		shadow->ending = true;
		pthread_setspecific(exit_key, shadow);
		return;
	}
	tkp_lock_wait_abandon(&shadow->lock_wait, false);
	detach_observer(shadow, TKP_THREAD_ENDS);
	set_self(&ignored);
	if (hooks)
		hooks->on_end(shadow);
	begin_change(shadow);
	tkp_sample_take(shadow, true);
	tkp_sample_end(shadow);
	atomic_store(&shadow->tid, 0);
	tkp_shadow_unlock(shadow);
	tkp_shadow_release(shadow);
}

struct tkp_shadow_stack *tkp_self_if_attached(void)
{
	struct tickprof_abi_thread *abi = tickprof_thread_();

	return abi == &unattached || abi == &ignored ? NULL : tkp_shadow_of(abi);
}

struct tkp_shadow_stack *tkp_self(void)
{
	return tickprof_thread_() == &unattached ? attach() : tkp_self_if_attached();
}

bool tkp_thread_watch_end(struct tkp_shadow_stack *shadow)
{
	return !atomic_load(&have_exit_key) || pthread_setspecific(exit_key, shadow) == 0;
}

void tkp_threads_hook(const struct tkp_thread_hooks *hooks)
{
	atomic_store(&thread_hooks, hooks);
}

void tkp_threads_defer(uint64_t when_ns, void (*resume)(void))
{
	deferred_call = resume;
	atomic_store(&deferred_until_ns, when_ns);
	TKP_EACH_SHADOW (shadow)
		tkp_shadow_park(shadow, 0);
}

void tkp_threads_retry(uint64_t when_ns)
{
	atomic_store(&deferred_until_ns, when_ns);
}

bool tkp_threads_undefer(void)
{
	return atomic_exchange(&deferred_until_ns, 0) != 0;
}

/* Without the key, shadow stacks are taken back when their threads are found dead. */
void tkp_threads_setup(void)
{
	store_own_pid();
	atomic_store(&have_exit_key, pthread_key_create(&exit_key, detach) == 0);
}

void tkp_threads_teardown(void)
{
	if (atomic_exchange(&have_exit_key, false))
		pthread_key_delete(exit_key);
}

void tkp_threads_after_fork(void)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	store_own_pid();
	tkp_threads_undefer();
	TKP_EACH_SHADOW (other) {
		if (other != shadow)
			detach_observer(other, TKP_THREAD_LEFT_BEHIND);
	}
	tkp_shadows_after_fork(shadow);
	if (shadow) {
		tkp_ring_consume(&shadow->ring, tkp_ring_head(&shadow->ring));
		tkp_sample_begin(shadow);
		tkp_shadow_force_slow_path(shadow);
	}
	detach_observer(shadow, TKP_THREAD_HAS_FORKED);
}
