#include "source/native/handler.h"

#include <pthread.h>
#include <signal.h>

#include "capture/queue.h"
#include "os/safe_read.h"
#include "runtime/counters.h"
#include "thread/self.h"
#include "util/racy_copy.h"

#define STACK_SIZE_MAX (64 * TKP_MIB)
/* Two of the kernel's signal frames with every vector register, and the host's handler between. */
#define ALTERNATE_STACK_MIN (32 * TKP_KIB)

extern void *main_stack_end __asm__("__libc_stack_end");

static atomic_int claimed_signal;   /* stored by the timer */
static atomic_bool met_small_stack; /* stored by handlers; both are only reported */

/* The thread's own stack is known to reach down to here. */
static __thread uint64_t lowest_page __attribute__((tls_model("initial-exec")));

uint64_t tkp_stack_top(uint64_t sp, uint64_t tcb_addr)
{
	uint64_t top = (uint64_t)main_stack_end;

	if (sp < tcb_addr && (tcb_addr < top || sp >= top))
		top = tcb_addr;
	return sp < top && top - sp < STACK_SIZE_MAX ? top : 0;
}

size_t tkp_stack_copy_size(uint64_t sp, uint64_t top)
{
	return top ? tkp_min(top - sp, TKP_STACK_COPY_MAX) : TKP_STACK_COPY_MAX;
}

/* The kernel reads the new mask before it looks at the bad `how`. */
static bool is_readable(uint64_t address)
{
	return TKP_SYS(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/* A guard page or a hole lies between a thread's stack and any fiber's below it. */
static bool is_own_stack(uint64_t sp, uint64_t top)
{
	/* Where none does, what was mapped last time may have been freed since. */
	for (uint64_t at = (sp | (TKP_PAGE_MIN - 1)) + 1;
	     at < tkp_min(top, sp + TKP_STACK_COPY_MAX); at += TKP_PAGE_MIN) {
		if (!is_readable(at))
			return false;
	}
	if (!lowest_page || lowest_page > top || top - lowest_page > STACK_SIZE_MAX)
		lowest_page = top & ~(TKP_PAGE_MIN - 1);
	while (lowest_page > sp && is_readable(lowest_page - TKP_PAGE_MIN))
		lowest_page -= TKP_PAGE_MIN;
	return lowest_page <= sp;
}

static void capture(const siginfo_t *info, const ucontext_t *context)
{
	uint64_t sp = tkp_context_register(context, TKP_REG_SP);
	uint64_t top = sp % sizeof sp ? 0 : tkp_stack_top(sp, (uint64_t)pthread_self());
	bool own = top && is_own_stack(sp, top);
	size_t size = own ? tkp_stack_copy_size(sp, top) : TKP_STACK_COPY_MAX / 2;
	uint64_t periods = 1 + (uint64_t)(info->si_overrun > 0 ? info->si_overrun : 0);
	pid_t tid = tkp_gettid();
	struct tkp_item *item = tkp_queue_reserve_capture(TKP_ITEM_CPU, tid, tkp_now_ns(),
							  tkp_self_if_attached(), size);
	struct tkp_capture *body;

	if (!item) {
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
		return;
	}
	item->value = periods;
	body = tkp_item_body(item);
	for (unsigned number = 0; number < TKP_REGISTERS; number++)
		tkp_register_set(&body->registers, number, tkp_context_register(context, number));
	if (own)
		tkp_racy_copy_words((uint64_t *)tkp_capture_stack(body), (const uint64_t *)sp,
				    size / sizeof sp);
	else
		size = tkp_safe_read(tkp_capture_stack(body), sp, size);
	body->stack_bytes = (uint32_t)size;
	tkp_queue_commit(item);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	TKP_KEEP_ERRNO();
	const stack_t *alternate = &((const ucontext_t *)context)->uc_stack;
	static const struct itimerspec never;

	(void)signal;
	if (info->si_code != SI_TIMER || info->si_value.sival_int != TKP_SIGNAL_VALUE)
		return;
	if (alternate->ss_size > 0 && alternate->ss_size < ALTERNATE_STACK_MIN) {
		TKP_SYS(SYS_timer_settime, info->si_timerid, 0, &never, NULL);
		atomic_store(&met_small_stack, true);
	}
	capture(info, context);
}

bool tkp_handler_met_small_stack(void)
{
	return atomic_load(&met_small_stack);
}

bool tkp_handler_claim(int signal)
{
	/* Not SA_ONSTACK: the host sized its alternate stack for its own handlers. */
	struct sigaction ours = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction current;

	if (sigaction(signal, NULL, &current) != 0)
		return false;
	if (current.sa_handler != SIG_DFL)
		return current.sa_sigaction == on_signal;
	/* Cancellation's signal too, or a reserved item might never be committed. */
	memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
	if (sigaction(signal, &ours, &current) != 0)
		return false;
	if (current.sa_handler != SIG_DFL) {
		sigaction(signal, &current, NULL);
		return false;
	}
	atomic_store(&claimed_signal, signal);
	return true;
}

void tkp_handler_withdraw(void)
{
	int signal = atomic_load(&claimed_signal);
	struct sigaction current;

	if (signal && sigaction(signal, NULL, &current) == 0 && current.sa_sigaction == on_signal)
		sigaction(signal, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
}
