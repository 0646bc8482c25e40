#include "source/native/cpu_timer.h"

#include <signal.h>

#include "capture/capture.h"
#include "os/procfs.h"
#include "runtime/counters.h"
#include "runtime/workers.h"
#include "source/native/items.h"
#include "thread/self.h"

/* What our timers carry, to tell their signals from any other. Above it is the period, in
 * microseconds, with which the first gap was drawn. */
#define SIGNAL_VALUE 0x7469636b
#define FIRST_PERIOD_SHIFT 32
#define SIGPENDING_SHARE 8 /* one in so many */
#define TIMERS_MAX 4096
/* A new thread looks at so many shadow stacks, and reads so many clocks, for a timer to take. */
#define SHADOWS_SEARCHED 256
#define CLOCKS_READ 4
/* What the host's handler and ours may need of an alternate stack, beside the kernel's two frames.
 */
#define HANDLERS_ROOM (4 * TKP_KIB)
/* An alternate stack that is really in use is trusted to have room for ours from this size on. */
#define USED_ALTERNATE_STACK_MIN (32 * TKP_KIB)

/* What the kernel takes to deliver a signal and to return from it, which no clock of ours sees. */
#define DELIVERY_COST_NS (20 * TKP_US)

/* The timer may be asleep when a burst of work begins. It is woken once for so much of the queue.
 */
#define UNPUBLISHED_MAX (TKP_QUEUE_SIZE / 8)

/* A home holds the thread's ID, the signal and the timer's ID, from the top down. */
#define TID_SHIFT 40
#define SIGNAL_SHIFT 32

/* Sequentially consistent. A creator fills a home and then reads `enabled` and `ours`; disabling
 * and giving up do the reverse. */
static struct {
	atomic_bool enabled;
	_Atomic uint64_t
		period_ns; /* these two are stored before `enabled`, and this by the flusher too */
	_Atomic uint64_t tick_ns;
	_Atomic uint64_t ours;	    /* a bit for each signal */
	_Atomic uint64_t installed; /* likewise, for those that have ever been */
	atomic_bool are_forbidden;  /* stored before `ours` is cleared, read after it is set */
	atomic_uint count;
	atomic_uint limit;
	atomic_uint searched; /* shadow stacks, by new threads; it says only where to go on */
} timers;

/* Volatile, since libc declares that sigaction() does not call back into this file. */
static __thread volatile bool is_claiming __attribute__((tls_model("initial-exec")));

static pid_t tid_in(uint64_t word)
{
	return (pid_t)(word >> TID_SHIFT);
}

static int signal_in(uint64_t word)
{
	return (uint8_t)(word >> SIGNAL_SHIFT);
}

static uint64_t bit_of(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

uint64_t tkp_kernel_tick_ns(void)
{
	struct timespec resolution = { 0 };

	/* Emulators of Linux claim a finer one than they have. */
	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return (uint64_t)resolution.tv_nsec < TKP_MS / 2 ? 10 * TKP_MS
							 : (uint64_t)resolution.tv_nsec;
}

uint64_t tkp_cpu_timer_period_ns(void)
{
	return atomic_load(&timers.period_ns);
}

/* The number of ticks to the next capture. It averages a period, and is random so that periodic
 * work cannot keep step with it. After a start, each of the first ticks has the same chance as any
 * other, which makes it fair to threads that end soon. */
static uint64_t draw_ticks(bool is_start, uint64_t period_ns, uint64_t tick_ns)
{
	uint64_t random = tkp_mix(tkp_now_ns());

	if (is_start)
		return 1 + random % period_ns / tick_ns;
	return 1 + (random % (2 * (period_ns - tick_ns) + 1) + tkp_mix(random) % tick_ns) / tick_ns;
}

/* It expires between two ticks, and its overruns count the ticks that come before the handler. */
static bool set_timer(int timer, bool is_start, uint64_t period_ns)
{
	uint64_t tick_ns = atomic_load(&timers.tick_ns);
	struct itimerspec times = {
		tkp_timespec(tick_ns),
		tkp_timespec(draw_ticks(is_start, period_ns, tick_ns) * tick_ns - tick_ns / 2)
	};

	return TKP_SYS(SYS_timer_settime, timer, 0, &times, NULL) == 0;
}

static void stop_timer(int timer)
{
	static const struct itimerspec never;

	TKP_SYS(SYS_timer_settime, timer, 0, &never, NULL);
}

/* The kernel puts our frame on the alternate stack if the signal comes while the host's handler
 * runs there, whether it fits or not. */
static bool may_overflow_alternate_stack(const ucontext_t *context)
{
	const stack_t *alternate = &context->uc_stack;
	uint64_t sp = tkp_context_register(context, TKP_REG_SP);
	uint64_t frame_size = tkp_min(sp - (uint64_t)context, USED_ALTERNATE_STACK_MIN / 3);
	bool is_on_it = sp - (uint64_t)alternate->ss_sp < alternate->ss_size;

	return alternate->ss_size > 0 &&
	       alternate->ss_size <
		       (is_on_it ? USED_ALTERNATE_STACK_MIN : 2 * frame_size + HANDLERS_ROOM);
}

static void capture(const siginfo_t *info, const ucontext_t *context, uint64_t period_ns)
{
	uint64_t overruns = info->si_overrun > 0 ? (uint64_t)info->si_overrun : 0;
	uint64_t worth_ns = period_ns + overruns * atomic_load(&timers.tick_ns);
	struct tkp_item *item = tkp_capture_self(tkp_on_cpu_capture, context);

	if (item) {
		bool is_overdue =
			item->position % UNPUBLISHED_MAX + item->size >= UNPUBLISHED_MAX &&
			item->position - tkp_queue_tail() >= UNPUBLISHED_MAX;

		item->value = worth_ns;
		tkp_own_thread_name(((struct tkp_capture *)tkp_item_body(item))->thread_name);
		tkp_queue_commit(item);
		if (is_overdue)
			tkp_request_round();
		return;
	}
	tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
	tkp_queue_post(tkp_on_cpu_lost, tkp_gettid(), tkp_now_ns(), worth_ns);
}

/* Returns the period with which the gap that has just ended was drawn. The budget may have changed
 * it since. */
static uint64_t draw_next_gap(struct tkp_cpu_timer *timer, uint64_t word, const siginfo_t *info)
{
	uint64_t period_ns = tkp_cpu_timer_period_ns();
	uint64_t drawn_ns =
		word && timer->drawn_for == word
			? timer->drawn_period_ns
			: ((uint64_t)info->si_value.sival_ptr >> FIRST_PERIOD_SHIFT) * TKP_US;

	if (period_ns > atomic_load(&timers.tick_ns) && !(word && timer->paused == word))
		set_timer(info->si_timerid, false, period_ns);
	timer->drawn_period_ns = period_ns;
	timer->drawn_for = word;
	return drawn_ns;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	TKP_KEEP_ERRNO();
	struct tkp_shadow_stack *shadow;
	uint64_t began_ns;
	uint64_t drawn_ns;
	uint64_t cost_ns;
	uint64_t word;

	/* A host that has taken the signal may call us as the former handler, without `info`. */
	if (!tkp_signal_is_ours(signal) || info->si_code != SI_TIMER ||
	    info->si_value.sival_int != SIGNAL_VALUE || !tkp_cpu_timers_are_enabled())
		return;
	began_ns = tkp_now_ns();
	/* With a shadow stack, the thread will report its own end. */
	shadow = tkp_self();
	if (!shadow)
		return;
	/* The thread and the timer thread may each have made one. */
	word = atomic_load(&shadow->cpu_timer.home);
	if (word && (int)word != info->si_timerid)
		return;
	atomic_fetch_add_explicit(&shadow->cpu_timer.signals, 1, memory_order_relaxed);
	if (may_overflow_alternate_stack(context)) {
		stop_timer(info->si_timerid);
		atomic_store(&shadow->cpu_timer.cramped_tid, tkp_gettid());
		return;
	}
	drawn_ns = draw_next_gap(&shadow->cpu_timer, word, info);
	capture(info, context, drawn_ns);
	cost_ns = DELIVERY_COST_NS + tkp_min(tkp_now_ns() - began_ns, TKP_COST_MAX_NS);
	tkp_cost_in_host_thread(tkp_rate_of_capture(drawn_ns, tkp_cpu_timer_period_ns()), cost_ns);
}

void tkp_cpu_timers_read_limit(void)
{
	uint64_t share = tkp_soft_limit("Max pending signals", 1024) / SIGPENDING_SHARE;

	atomic_store(&timers.limit, (unsigned)tkp_min(share, TIMERS_MAX));
}

void tkp_cpu_timers_set_period(uint64_t period_ns)
{
	atomic_store(&timers.period_ns, tkp_max(period_ns, atomic_load(&timers.tick_ns)));
}

void tkp_cpu_timers_enable(uint64_t period_ns)
{
	/* A forked child keeps the figure. */
	if (!atomic_load(&timers.limit))
		tkp_cpu_timers_read_limit();
	atomic_store(&timers.tick_ns, tkp_kernel_tick_ns());
	tkp_cpu_timers_set_period(period_ns);
	atomic_store(&timers.enabled, true);
}

bool tkp_cpu_timers_are_enabled(void)
{
	return atomic_load(&timers.enabled);
}

void tkp_cpu_timers_disable(void)
{
	if (!atomic_exchange(&timers.enabled, false))
		return;
	TKP_EACH_SHADOW (shadow)
		tkp_cpu_timer_delete(&shadow->cpu_timer.home, 0);
}

/* A child inherits no timer. */
void tkp_cpu_timers_after_fork(void)
{
	struct tkp_shadow_stack *shadow = tkp_self_if_attached();

	atomic_store(&timers.enabled, false);
	atomic_store(&timers.count, 0);
	if (shadow)
		atomic_store(&shadow->cpu_timer.home, 0);
}

bool tkp_cpu_timers_are_plenty(void)
{
	return atomic_load(&timers.count) < atomic_load(&timers.limit) / 2;
}

static bool install_handler(int signal)
{
	/* Not SA_ONSTACK: the host sized its alternate stack for its own handlers. */
	struct sigaction ours = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction current;

	if (sigaction(signal, NULL, &current) != 0)
		return false;
	if (current.sa_handler != SIG_DFL && current.sa_sigaction != on_signal)
		return false;
	/* A host that saves and restores the handler with signal() loses its flags. */
	if (current.sa_handler != SIG_DFL && current.sa_flags & SA_SIGINFO)
		return true;
	/* Cancellation's signal too, or a reserved item might never be committed. */
	memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
	if (sigaction(signal, &ours, &current) != 0)
		return false;
	if (current.sa_handler != SIG_DFL && current.sa_sigaction != on_signal) {
		sigaction(signal, &current, NULL);
		return false;
	}
	atomic_fetch_or(&timers.installed, bit_of(signal));
	return true;
}

bool tkp_signal_claim(int signal)
{
	bool claimed;

	/* The preloaded form's sigaction would take our own call for the host's. */
	is_claiming = true;
	claimed = install_handler(signal);
	is_claiming = false;
	if (claimed)
		atomic_fetch_or(&timers.ours, bit_of(signal));
	if (claimed && !tkp_signals_are_forbidden())
		return true;
	tkp_signal_give_up(signal);
	return false;
}

void tkp_signals_forbid(void)
{
	atomic_store(&timers.are_forbidden, true);
	for (uint64_t bits = atomic_load(&timers.ours); bits; bits &= bits - 1)
		tkp_signal_give_up(__builtin_ctzll(bits) + 1);
}

bool tkp_signals_are_forbidden(void)
{
	return atomic_load(&timers.are_forbidden);
}

bool tkp_signal_is_ours(int signal)
{
	return signal > 0 && signal <= 64 && atomic_load(&timers.ours) & bit_of(signal);
}

bool tkp_signal_hides_handler(void (*handler)(int))
{
	return !is_claiming && (uintptr_t)handler == (uintptr_t)on_signal;
}

static void delete_if(_Atomic uint64_t *home, uint64_t word)
{
	if (!word || !atomic_compare_exchange_strong(home, &word, 0))
		return;
	TKP_SYS(SYS_timer_delete, (int)word);
	atomic_fetch_sub(&timers.count, 1);
}

void tkp_cpu_timers_make_room(void)
{
	int clocks = 0;

	for (int step = 0; step < SHADOWS_SEARCHED && clocks < CLOCKS_READ &&
			   atomic_load(&timers.count) >= atomic_load(&timers.limit);
	     step++) {
		struct tkp_shadow_stack *shadow =
			tkp_shadow_from(atomic_fetch_add(&timers.searched, 1) % tkp_shadow_count());
		uint64_t word = shadow ? atomic_load(&shadow->cpu_timer.home) : 0;
		uint64_t cpu_ns;

		if (!word)
			continue;
		clocks++;
		if (tkp_thread_cpu_ns(tid_in(word), &cpu_ns) &&
		    cpu_ns < atomic_load(&timers.tick_ns))
			delete_if(&shadow->cpu_timer.home, word);
	}
}

void tkp_signal_give_up(int signal)
{
	if (is_claiming || !(atomic_fetch_and(&timers.ours, ~bit_of(signal)) & bit_of(signal)))
		return;
	TKP_EACH_SHADOW (shadow) {
		uint64_t word = atomic_load(&shadow->cpu_timer.home);

		if (signal_in(word) == signal)
			delete_if(&shadow->cpu_timer.home, word);
	}
}

void tkp_signals_withdraw(void)
{
	is_claiming = true;
	for (uint64_t bits = atomic_load(&timers.installed); bits; bits &= bits - 1) {
		int signal = __builtin_ctzll(bits) + 1;
		struct sigaction current;

		if (sigaction(signal, NULL, &current) == 0 && current.sa_sigaction == on_signal)
			sigaction(signal, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
	}
	is_claiming = false;
}

static void put_in(_Atomic uint64_t *home, uint64_t word)
{
	_Atomic uint64_t surplus = word;
	uint64_t none = 0;

	if (!atomic_compare_exchange_strong(home, &none, word))
		delete_if(&surplus, word);
	else if (!tkp_cpu_timers_are_enabled() || !tkp_signal_is_ours(signal_in(word)))
		delete_if(home, word);
}

bool tkp_cpu_timer_create(_Atomic uint64_t *home, pid_t tid, int signal)
{
	uint64_t period_ns = tkp_cpu_timer_period_ns();
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = signal,
				  .sigev_value.sival_ptr =
					  (void *)(period_ns / TKP_US << FIRST_PERIOD_SHIFT |
						   SIGNAL_VALUE),
				  ._sigev_un._tid = tid };
	int timer = 0;
	uint64_t word;

	if (atomic_fetch_add(&timers.count, 1) >= atomic_load(&timers.limit) ||
	    TKP_SYS(SYS_timer_create, tkp_thread_tick_clock(tid), &event, &timer) < 0) {
		atomic_fetch_sub(&timers.count, 1);
		return false;
	}
	word = (uint64_t)tid << TID_SHIFT | (uint64_t)signal << SIGNAL_SHIFT | (uint32_t)timer;
	put_in(home, word);
	if (!set_timer(timer, true, period_ns))
		delete_if(home, word);
	return tkp_cpu_timer_signal(home, tid) != 0;
}

int tkp_cpu_timer_signal(_Atomic uint64_t *home, pid_t tid)
{
	uint64_t word = atomic_load(home);

	return tid_in(word) == tid ? signal_in(word) : 0;
}

void tkp_cpu_timer_delete(_Atomic uint64_t *home, pid_t tid)
{
	uint64_t word = atomic_load(home);

	if (!tid || tid_in(word) == tid)
		delete_if(home, word);
}

void tkp_cpu_timer_move(_Atomic uint64_t *from, _Atomic uint64_t *to)
{
	uint64_t word = atomic_exchange(from, 0);

	if (word)
		put_in(to, word);
}

void tkp_cpu_timer_pause(struct tkp_shadow_stack *shadow, bool paused)
{
	uint64_t word = atomic_load(&shadow->cpu_timer.home);

	if (!word || paused == (shadow->cpu_timer.paused == word) || !tkp_in_own_process())
		return;
	shadow->cpu_timer.paused = paused ? word : 0;
	shadow->cpu_timer.drawn_period_ns = tkp_cpu_timer_period_ns();
	shadow->cpu_timer.drawn_for = word;
	atomic_signal_fence(memory_order_seq_cst);
	if (paused)
		stop_timer((int)word);
	else if (atomic_load(&shadow->cpu_timer.cramped_tid) != tid_in(word))
		set_timer((int)word, true, shadow->cpu_timer.drawn_period_ns);
}
