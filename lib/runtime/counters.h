/* The process's statistics. Any thread adds to them; all accesses are relaxed, since no other data
 * depends on a count. */
#ifndef TKP_RUNTIME_COUNTERS_H
#define TKP_RUNTIME_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

#include <tickprof/common.h>

/* An enum tickprof_loss is a counter too: the first TICKPROF_LOSS_SLOTS numbers are theirs. */
enum tkp_counter {
	TKP_TICKS = TICKPROF_LOSS_SLOTS,
	TKP_LATE_TICKS,
	TKP_PROFILER_CPU_NS,
	TKP_COST_IN_HOST_NS, /* CPU time that sampling took in the host's threads */
	TKP_HELD_BACK_NS,    /* time at less than the full rates, for the budget */
	TKP_SAMPLES,
	TKP_CHUNKS,
	TKP_BYTES,
	TKP_MEDIAN_INTERVAL_NS, /* a level, not a running total */
	TKP_COUNTERS
};

_Static_assert(ATOMIC_LONG_LOCK_FREE == 2 && ATOMIC_INT_LOCK_FREE == 2,
	       "atomics are used in signal handlers");

/* The number of samples that were taken and then lost. */
static inline uint64_t tkp_dropped_samples(const uint64_t losses[static TICKPROF_LOSS_SLOTS])
{
	return losses[TICKPROF_LOSS_BUFFER_FULL] + losses[TICKPROF_LOSS_SINK];
}

extern _Atomic uint64_t tkp_counters[TKP_COUNTERS];

static inline void tkp_count(unsigned counter, uint64_t amount)
{
	atomic_fetch_add_explicit(&tkp_counters[counter], amount, memory_order_relaxed);
}

static inline void tkp_counter_set(unsigned counter, uint64_t value)
{
	atomic_store_explicit(&tkp_counters[counter], value, memory_order_relaxed);
}

static inline uint64_t tkp_counter(unsigned counter)
{
	return atomic_load_explicit(&tkp_counters[counter], memory_order_relaxed);
}

#endif
