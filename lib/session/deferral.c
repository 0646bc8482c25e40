#include "session/deferral.h"

#include "runtime/workers.h"

/* The timer looks this often whether a hold is over, so that the release need not wake it. */
#define HELD_POLL_NS (10 * TKP_MS)

/* Sequentially consistent. Whoever changes it from ASLEEP owns it until an outcome or ASLEEP. */
static _Atomic enum tkp_deferral state;

static bool leave_sleep_for(enum tkp_deferral next)
{
	enum tkp_deferral asleep = TKP_DEFERRAL_ASLEEP;

	return atomic_compare_exchange_strong(&state, &asleep, next);
}

void tkp_deferral_reset(bool is_deferred)
{
	atomic_store(&state, is_deferred ? TKP_DEFERRAL_ASLEEP : TKP_DEFERRAL_OVER);
}

void tkp_deferral_cut_short(void)
{
	if (atomic_load(&state) == TKP_DEFERRAL_ASLEEP)
		tkp_request_round();
}

bool tkp_deferral_sleep(uint64_t until_ns)
{
	TKP_AWAIT(&tkp_timer_wakeup, tkp_take_round_request(), until_ns);
	for (;;) {
		unsigned read = tkp_eventcount_read(&tkp_timer_wakeup);

		if (leave_sleep_for(TKP_DEFERRAL_WAKING))
			return true;
		if (atomic_load(&state) == TKP_DEFERRAL_CANCELLED)
			break;
		tkp_eventcount_wait(&tkp_timer_wakeup, read, tkp_now_ns() + HELD_POLL_NS);
	}
	tkp_eventcount_signal(&tkp_flusher_wakeup);
	return false;
}

void tkp_deferral_set(enum tkp_deferral outcome)
{
	atomic_store(&state, outcome);
	tkp_eventcount_signal(&tkp_flusher_wakeup);
}

static bool is_outcome(enum tkp_deferral found)
{
	return found == TKP_DEFERRAL_OVER || found == TKP_DEFERRAL_CANCELLED ||
	       found == TKP_DEFERRAL_FAILED;
}

enum tkp_deferral tkp_deferral_await_outcome(void)
{
	TKP_AWAIT(&tkp_flusher_wakeup, is_outcome(atomic_load(&state)), TKP_NEVER);
	return atomic_load(&state);
}

bool tkp_deferral_hold(void)
{
	return leave_sleep_for(TKP_DEFERRAL_HELD);
}

void tkp_deferral_release(bool cancels)
{
	atomic_store(&state, cancels ? TKP_DEFERRAL_CANCELLED : TKP_DEFERRAL_ASLEEP);
}
