/* The estimator's input for a thread that is only seen from outside: captures of its stack while it
 * is on a CPU, and changes between running and blocked.
 *
 * A tick that finds it blocked is a period of wall time in that stack. The ticks that find it
 * running are divided as its CPU time is. */
#ifndef TKP_AGGREGATE_STATES_H
#define TKP_AGGREGATE_STATES_H

#include "aggregate/estimator.h"

/* The row of a thread that was there at the time; if it must be made, its wall time counts from
 * `first_tick`. NULL if there is no room, or if the thread has reported its end and this is late
 * news. */
struct tkp_thread *tkp_states_thread(struct tkp_estimator *estimator, pid_t tid, uint64_t time_ns,
				     uint64_t first_tick);

/* A thread that was there from the start has been found only at this tick. Unless it has made
 * itself known, its wall time until then is unknown. */
void tkp_states_find_late(struct tkp_estimator *estimator, pid_t tid, uint64_t time_ns,
			  uint64_t tick);

/* All of its captures up to this reading of its CPU clock have been added. */
void tkp_states_read_clock(struct tkp_estimator *estimator, struct tkp_thread *thread,
			   uint64_t cpu_ns);

/* What to make of the CPU time that a thread's captures so far do not stand for. */
enum tkp_past {
	TKP_PAST_MISSED,   /* it could not have been sampled */
	TKP_PAST_FAIR,	   /* it had its chance */
	TKP_PAST_STARTING, /* it was before the thread's own code */
};

/* From this reading of its CPU clock on, it is covered in another way. */
void tkp_states_cover(struct tkp_estimator *estimator, struct tkp_thread *thread,
		      enum tkp_coverage coverage, enum tkp_past past, uint64_t time_ns,
		      uint64_t cpu_ns);
/* A capture that on average stands for so much CPU time. */
struct tkp_sample *tkp_states_add_capture(struct tkp_estimator *estimator,
					  struct tkp_thread *thread, uint64_t time_ns,
					  struct tkp_location location, uint64_t worth_ns);

/* From that tick on it is blocked there; or with stack 0, running. */
void tkp_states_change(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t tick,
		       struct tkp_location location);
/* From that tick on it is blocked where its next change will say. If that has no stack, the time is
 * lost. */
void tkp_states_await_stack(struct tkp_estimator *estimator, struct tkp_thread *thread,
			    uint64_t tick);
/* It has stayed in its state for the ticks before this one. */
void tkp_states_extend(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t tick);
/* The same, and that was its end. */
void tkp_states_end(struct tkp_estimator *estimator, struct tkp_thread *thread, uint64_t tick,
		    uint64_t cpu_ns);
/* After an end that the thread reported itself, while it could still be seen from outside. */
void tkp_states_expect_late_items(struct tkp_estimator *estimator, struct tkp_thread *thread,
				  uint64_t time_ns);
/* For a thread whose time is accounted for up to its exit, which takes a little more. */
void tkp_states_allow_for_exit(struct tkp_estimator *estimator);

#endif
