#include "runtime/cost.h"

#include "runtime/counters.h"
#include "runtime/workers.h"

/* Any thread adds to these. Relaxed: no other data depends on them. */
static struct {
	_Atomic uint64_t charged_ns[TKP_RATES];
	_Atomic int64_t until_review_ns;
} cost = { .until_review_ns = TKP_NO_REVIEW };

void tkp_cost_in_own_thread(enum tkp_rate rate, uint64_t ns)
{
	int64_t left_ns =
		atomic_fetch_sub_explicit(&cost.until_review_ns, (int64_t)ns, memory_order_relaxed);

	atomic_fetch_add_explicit(&cost.charged_ns[rate], ns, memory_order_relaxed);
	if (left_ns > 0 && left_ns <= (int64_t)ns)
		tkp_eventcount_signal(&tkp_flusher_wakeup);
}

void tkp_cost_in_host_thread(enum tkp_rate rate, uint64_t ns)
{
	tkp_count(TKP_COST_IN_HOST_NS, ns);
	tkp_cost_in_own_thread(rate, ns);
}

uint64_t tkp_cost_of(enum tkp_rate rate)
{
	return atomic_load_explicit(&cost.charged_ns[rate], memory_order_relaxed);
}

void tkp_cost_review_after(uint64_t ns)
{
	if (atomic_exchange_explicit(&cost.until_review_ns, (int64_t)ns, memory_order_relaxed) <= 0)
		tkp_eventcount_signal(&tkp_timer_wakeup);
}

bool tkp_cost_awaits_review(void)
{
	return atomic_load_explicit(&cost.until_review_ns, memory_order_relaxed) <= 0;
}
