/* Inside the estimator: what becomes of the CPU time that a thread's samples do not take. */
#ifndef TKP_AGGREGATE_REMAINDER_H
#define TKP_AGGREGATE_REMAINDER_H

#include "aggregate/estimator.h"

struct tkp_remainder {
	uint64_t cpu_ns;
	uint64_t wall_ns;
};

/* The CPU time that this window's samples of the thread stand for on average. */
static inline uint64_t tkp_worth_ns(const struct tkp_estimator *estimator,
				    const struct tkp_thread_times *times)
{
	return times->cpu_weight * (estimator->cpu_period_ns / TKP_WEIGHT_OF_PERIOD);
}

/* The pending CPU time, less the part whose captures may still be on their way. */
uint64_t tkp_ready_cpu_ns(const struct tkp_estimator *estimator,
			  const struct tkp_thread_times *times);

/* Whether chance alone can explain that the thread's timer has drawn no more captures than it has,
 * with `cpu_ns` more to divide. */
bool tkp_had_fair_chance(const struct tkp_estimator *estimator,
			 const struct tkp_thread_times *times, uint64_t cpu_ns);

/* Takes `cpu_ns` of the pending time, with the running wall time that goes with that much of
 * `of_ns`. */
struct tkp_remainder tkp_take_pending(struct tkp_thread_times *times, uint64_t cpu_ns,
				      uint64_t of_ns);

/* Time that had a fair chance goes to the thread's last capture, or else to the pool. The rest gets
 * a marker. It adds at most two samples. */
void tkp_report_remainder(struct tkp_estimator *estimator, struct tkp_thread *thread,
			  uint64_t time_ns, struct tkp_remainder remainder, bool is_fair);

#endif
