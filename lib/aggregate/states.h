/* The estimator's input for a thread that is only seen from outside: captures of its stack while it
 * is on a CPU, and changes between running and blocked.
 *
 * A tick that finds it blocked is a period of wall time in that stack. The ticks that find it
 * running are divided as its CPU time is. */
#ifndef TKP_AGGREGATE_STATES_H
#define TKP_AGGREGATE_STATES_H

#include "aggregate/estimator.h"

/* The thread's row, which is made if need be; NULL if there is no room. What `may_be_late` may
 * belong to a thread whose end has been reported already. */
struct tkp_thread *tkp_states_thread(struct tkp_estimator *estimator, pid_t tid, uint64_t time_ns,
				     bool may_be_late);
/* From now on it has captures. Until its clock read `cpu_ns` it had none. */
void tkp_states_begin_captures(struct tkp_estimator *estimator, struct tkp_thread *thread,
			       enum tkp_coverage coverage, uint64_t time_ns, uint64_t cpu_ns);
/* A capture that stands for so many periods of CPU time. */
void tkp_states_add_capture(struct tkp_estimator *estimator, struct tkp_thread *thread,
			    uint64_t time_ns, struct tkp_location location, uint64_t periods);
/* From the last tick before the time on, it is blocked there; or with stack 0, running. */
void tkp_states_change(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t time_ns,
		       struct tkp_location location);
/* It has stayed in its state up to the time. */
void tkp_states_extend(struct tkp_estimator *estimator, struct tkp_thread *thread,
		       uint64_t time_ns);

#endif
