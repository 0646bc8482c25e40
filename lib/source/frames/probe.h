/* Was a thread on a CPU when the tick fell? Such a tick is called a hit, and the estimator divides
 * the thread's CPU time among its hits. Only the timer probes, and no probe disturbs a thread. */
#ifndef TKP_SOURCE_FRAMES_PROBE_H
#define TKP_SOURCE_FRAMES_PROBE_H

#include "source/source.h"
#include "target/held_files.h"
#include "thread/shadow_stack.h"

struct tkp_probes {
	/* Fixed. */
	const struct tkp_schedule *schedule;
	struct tkp_thread_table *threads;
	struct tkp_slot slot;

	/* Sequentially consistent. */
	_Atomic enum tkp_perf_state {
		TKP_PERF_OFF,
		TKP_PERF_ALLOWED, /* the timer changes this to WANTED */
		TKP_PERF_WANTED,  /* the flusher changes this to READY or OFF */
		TKP_PERF_READY,
	} perf;
	atomic_bool some_lack_rings; /* set by the timer */

	void *first_ring; /* the flusher's */

	/* The timer's. */
	bool rings_at_any_cost;
	unsigned rings;
	struct tkp_held_files files;
};

struct tkp_finding {
	uint32_t hits;
	/* Not 0 if the thread was preempted on the timer's CPU, but maybe not by the timer: it ran
	 * at least until this time. The hits hold for only one such thread in a round. */
	uint64_t ran_until_ns;
	bool needs_ticks; /* it is not self-timed */
	bool dormant;	  /* it has not run since a tick that is still pending */
	uint64_t cpu_ns;  /* its CPU clock, if dormant */
};

/* Before the threads start. */
void tkp_probes_init(struct tkp_probes *probes, struct tkp_thread_table *threads,
		     const struct tkp_schedule *schedule);

/* Lets threads have context-switch events; unless `at_any_cost`, not those that switch very often.
 */
void tkp_probes_allow_perf(struct tkp_probes *probes, bool at_any_cost);
struct tkp_finding tkp_probe(struct tkp_probes *probes, struct tkp_shadow_stack *shadow,
			     const struct tkp_tick *tick);
void tkp_probes_end(struct tkp_probes *probes);

/* For the flusher. A machine's first perf event can take tens of milliseconds to open, which the
 * timer cannot spare. So when it wants one, the flusher opens it and holds it until the end.
 * Returns the error, once, if that fails. */
int tkp_probes_open_first_event(struct tkp_probes *probes);
void tkp_probes_close_first_event(struct tkp_probes *probes);
enum tickprof_cpu_method tkp_probes_method(const struct tkp_probes *probes);

#endif
