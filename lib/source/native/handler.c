#include "source/native/handler.h"

#include <signal.h>

#include "capture/capture.h"
#include "runtime/counters.h"
#include "source/native/items.h"

/* Two of the kernel's signal frames with every vector register, and the host's handler between. */
#define ALTERNATE_STACK_MIN (32 * TKP_KIB)

static atomic_int claimed_signal;   /* stored by the timer */
static atomic_bool met_small_stack; /* stored by handlers; both are only reported */

static void capture(const siginfo_t *info, const ucontext_t *context)
{
	struct tkp_item *item = tkp_capture_self(tkp_on_cpu_capture, context);

	if (!item) {
		tkp_count(TICKPROF_LOSS_BUFFER_FULL, 1);
		return;
	}
	item->value = 1 + (uint64_t)(info->si_overrun > 0 ? info->si_overrun : 0);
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
