#include "capture/thread.h"

#include <pthread.h>
#include <signal.h>

#include "base/counters.h"
#include "capture/sample.h"

/* glibc allocates memory to hold the value of any later key. */
#define KEYS_WITHOUT_MALLOC 32
#define INTERRUPTION_MAX_NS (20 * TKP_MS)

/* The inline path never writes to these two, since their limit is 0. */
static const struct tickprof_abi_thread unattached;
static const struct tickprof_abi_thread ignored;

__thread struct tickprof_abi_thread *tickprof_abi_self __attribute__((tls_model("initial-exec"))) =
	(struct tickprof_abi_thread *)&unattached;

/* A child of vfork shares our memory, and must not act on it as a thread. Stored at load and in a
 * forked child; 0 until then. */
static _Atomic pid_t own_pid;

static pthread_key_t exit_key;
static atomic_bool have_exit_key; /* publishes exit_key; sequentially consistent */

static void (*deferred_call)(void);
static _Atomic uint64_t deferred_until_ns; /* publishes deferred_call; sequentially consistent */

static void set_self(const struct tickprof_abi_thread *abi)
{
	atomic_signal_fence(memory_order_seq_cst);
	__atomic_store_n(&tickprof_abi_self, (struct tickprof_abi_thread *)abi, __ATOMIC_RELAXED);
	atomic_signal_fence(memory_order_seq_cst);
}

static bool in_own_process(void)
{
	pid_t pid = atomic_load(&own_pid);

	return !pid || pid == tkp_getpid();
}

void tkp_thread_ignore(void)
{
	set_self(&ignored);
}

static void begin_change(struct tkp_lane *lane)
{
	uint32_t sequence = atomic_load_explicit(&lane->sequence, memory_order_relaxed);

	atomic_store_explicit(&lane->sequence, (sequence + 1) | 1, memory_order_relaxed);
	/* Pairs with the acquire fence in tkp_sample_observe(). */
	atomic_thread_fence(memory_order_release);
}

/* The timer stores a tick and then bars the path; this does the reverse. All four accesses are
 * sequentially consistent, so either this sees the tick or the bar comes later. */
static void open_inline_path(struct tkp_lane *lane)
{
	__atomic_store_n(&lane->abi.limit, TICKPROF_ABI_FRAMES, __ATOMIC_SEQ_CST);
	if (atomic_load(&lane->tick) != atomic_load_explicit(&lane->seen, memory_order_relaxed))
		tkp_lane_bar(lane);
}

void tkp_lane_unlock(struct tkp_lane *lane)
{
	uint32_t sequence = atomic_load_explicit(&lane->sequence, memory_order_relaxed);
	bool slow = tkp_lane_is_self_timed(lane) || tkp_lane_observer(lane) ||
		    atomic_load(&deferred_until_ns);

	if (!slow)
		open_inline_path(lane);
	else if (!tkp_lane_is_barred(lane))
		tkp_lane_bar(lane);
	/* Pairs with the acquire in tkp_sample_observe(). */
	atomic_store_explicit(&lane->sequence, (sequence | 1) + 1, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	lane->locked_at = 0;
}

bool tkp_may_interrupt(uintptr_t here, uintptr_t work_at)
{
	stack_t alternate = { 0 };

	return here < work_at || TKP_SYS(SYS_sigaltstack, NULL, &alternate) < 0 ||
	       alternate.ss_flags & SS_ONSTACK;
}

/* A handler does not run for long, unless it has left the earlier change by siglongjmp. */
static bool interrupts_change(struct tkp_lane *lane, uintptr_t here)
{
	if (!lane->locked_at)
		return false;
	if (!lane->interrupted_ns)
		lane->interrupted_ns = tkp_now_ns();
	return tkp_now_ns() - lane->interrupted_ns < INTERRUPTION_MAX_NS &&
	       tkp_may_interrupt(here, lane->locked_at);
}

bool tkp_lane_lock(struct tkp_lane *lane)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	uint64_t until_ns;

	if (interrupts_change(lane, here))
		return false;
	lane->interrupted_ns = 0;
	lane->locked_at = here;
	atomic_signal_fence(memory_order_seq_cst);
	begin_change(lane);
	until_ns = atomic_load(&deferred_until_ns);
	tkp_sample_take(lane, until_ns != 0);
	if (until_ns && tkp_now_ns() >= until_ns && in_own_process() && tkp_threads_undefer())
		deferred_call();
	return true;
}

/* The inline path needs only to be left; the next change of stack sees to the way back. */
void tkp_lane_observe(struct tkp_lane *lane, struct tkp_observer *observer)
{
	lane->observer = observer;
	tkp_lane_bar(lane);
}

static void dismiss_observer(struct tkp_lane *lane, enum tkp_parting why)
{
	if (lane && lane->observer)
		lane->observer->part(lane->observer, why);
}

static struct tkp_lane *attach(void)
{
	struct tickprof_abi_thread *expected = (struct tickprof_abi_thread *)&unattached;
	struct tkp_lane *lane;

	/* Whatever interrupts this, or is called from it, finds a thread without frames. A signal
	 * handler may have got here first. */
	if (!in_own_process() ||
	    !__atomic_compare_exchange_n(&tickprof_abi_self, &expected,
					 (struct tickprof_abi_thread *)&ignored, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		return tkp_self_if_attached();
	lane = tkp_lane_claim();
	if (!lane) {
		tkp_count(TICKPROF_LOSS_THREAD, 1);
		return NULL;
	}
	begin_change(lane);
	lane->labels.size = 0;
	lane->fiber = NULL;
	lane->observer = NULL;
	lane->ending = false;
	__atomic_store_n(&lane->abi.depth, 0, __ATOMIC_RELAXED);
	atomic_store_explicit(&lane->seen, atomic_load(&lane->tick), memory_order_relaxed);
	tkp_sample_begin(lane);
	tkp_lane_announce(lane);
	tkp_lane_unlock(lane);
	if (atomic_load(&have_exit_key) && exit_key < KEYS_WITHOUT_MALLOC)
		pthread_setspecific(exit_key, lane);
	set_self(&lane->abi);
	return lane;
}

static void detach(void *value)
{
	TKP_KEEP_ERRNO();
	struct tkp_lane *lane = value;

	/* Wait a round, so that the host's own destructors still have their frames. */
	if (!lane->ending) {
		lane->ending = true;
		pthread_setspecific(exit_key, lane);
		return;
	}
	dismiss_observer(lane, TKP_THREAD_ENDS);
	set_self(&ignored);
	begin_change(lane);
	tkp_sample_take(lane, true);
	tkp_sample_end(lane);
	atomic_store(&lane->tid, 0);
	tkp_lane_unlock(lane);
	tkp_lane_release(lane);
}

struct tkp_lane *tkp_self_if_attached(void)
{
	struct tickprof_abi_thread *abi = tickprof_thread_();

	return abi == &unattached || abi == &ignored ? NULL : tkp_lane_of(abi);
}

struct tkp_lane *tkp_self(void)
{
	return tickprof_thread_() == &unattached ? attach() : tkp_self_if_attached();
}

bool tkp_thread_watch_end(struct tkp_lane *lane)
{
	return !atomic_load(&have_exit_key) || pthread_setspecific(exit_key, lane) == 0;
}

void tkp_threads_defer(uint64_t when_ns, void (*resume)(void))
{
	deferred_call = resume;
	atomic_store(&deferred_until_ns, when_ns);
	for (uint32_t index = 0; index < tkp_lane_count(); index++) {
		struct tkp_lane *lane = tkp_lane_at(index);

		if (lane)
			tkp_lane_park(lane, 0);
	}
}

void tkp_threads_retry(uint64_t when_ns)
{
	atomic_store(&deferred_until_ns, when_ns);
}

bool tkp_threads_undefer(void)
{
	return atomic_exchange(&deferred_until_ns, 0) != 0;
}

/* Without the key, lanes are taken back when their threads are found dead. */
void tkp_threads_setup(void)
{
	atomic_store(&own_pid, tkp_getpid());
	atomic_store(&have_exit_key, pthread_key_create(&exit_key, detach) == 0);
}

void tkp_threads_teardown(void)
{
	if (atomic_exchange(&have_exit_key, false))
		pthread_key_delete(exit_key);
}

void tkp_threads_after_fork(void)
{
	struct tkp_lane *lane = tkp_self_if_attached();

	atomic_store(&own_pid, tkp_getpid());
	tkp_threads_undefer();
	for (uint32_t index = 0; index < tkp_lane_count(); index++) {
		if (tkp_lane_at(index) != lane)
			dismiss_observer(tkp_lane_at(index), TKP_THREAD_LEFT_BEHIND);
	}
	tkp_lanes_after_fork(lane);
	if (lane) {
		tkp_ring_consume(&lane->ring, tkp_ring_head(&lane->ring));
		tkp_sample_begin(lane);
		tkp_lane_bar(lane);
	}
	dismiss_observer(lane, TKP_THREAD_HAS_FORKED);
}
