/* Gives a thread's waits the time that waking from them takes, which captures would otherwise get.
 *
 * A woken thread may wait for a CPU, and its CPU clock starts before it runs, where neither a tick
 * of the kernel nor the task clock finds it. Both are estimated from the thread's counts, and go to
 * the waits that looks saw end. */
#ifndef TKP_AGGREGATE_WAKEUPS_H
#define TKP_AGGREGATE_WAKEUPS_H

#include "aggregate/estimator.h"

/* Whether the thread has done enough for its counts to be worth reading again. */
bool tkp_wakeups_matter(const struct tkp_estimator *estimator, const struct tkp_thread *thread);
/* `counts` are since the thread began. */
void tkp_wakeups_read(struct tkp_estimator *estimator, struct tkp_thread *thread,
		      struct tkp_run_counts counts);
/* At the end of a window, before the rest of the time is divided among captures. */
void tkp_wakeups_add_samples(struct tkp_estimator *estimator, uint64_t time_ns);

#endif
