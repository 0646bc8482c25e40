/* What sampling costs, by the rate that drives it. Our threads' clocks give their total; this adds
 * the part inside the host's threads, and says whose the rest is. Async-signal-safe. */
#ifndef TKP_RUNTIME_COST_H
#define TKP_RUNTIME_COST_H

#include <stdbool.h>
#include <stdint.h>

/* The rates that the budget can lower. A source with a rate of its own adds one. */
enum tkp_rate {
	TKP_RATE_TICKS, /* the timer's; it also bears what no other is charged for */
	TKP_RATE_CPU,	/* of native samples on a CPU */
	TKP_RATE_HEAP,	/* of sampled allocations */
	TKP_RATE_LOCKS,
	TKP_RATES
};

/* Times taken from the monotonic clock may include a wait for a CPU, and are cut to this. */
#define TKP_COST_MAX_NS 100000

void tkp_cost_in_host_thread(enum tkp_rate rate, uint64_t ns);
void tkp_cost_in_own_thread(enum tkp_rate rate, uint64_t ns);

/* The flusher's. The running total of both kinds. */
uint64_t tkp_cost_of(enum tkp_rate rate);
/* Has the flusher woken for a review once this much more has been charged. */
void tkp_cost_review_after(uint64_t ns);
#define TKP_NO_REVIEW INT64_MAX

/* Whether that has happened. tkp_timer_wakeup is signalled when the review is done. */
bool tkp_cost_awaits_review(void);

#endif
