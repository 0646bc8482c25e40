/* Was a thread on a CPU when the tick fell? Such a tick is a hit, and the flusher divides each
 * thread's CPU time among its hits. Only the timer thread probes, and no probe disturbs a thread.
 */
#ifndef TKP_SOURCE_FRAMES_PROBE_H
#define TKP_SOURCE_FRAMES_PROBE_H

#include "thread/shadow_stack.h"
#include "tprof/format.h"

struct tkp_tick {
	uint64_t woken_ns; /* when the timer asked to be woken */
	uint64_t due_ns;
	uint64_t last_due_ns;
	uint64_t now_ns;
	uint64_t period_ns;
	uint64_t count; /* more than one if the timer is late */
	bool needed;	/* by a thread that does not keep time itself */
};

struct tkp_finding {
	uint32_t hits;
	bool dormant;	 /* it has not run since a tick that is still pending */
	uint64_t cpu_ns; /* its CPU clock, if dormant */
};

/* Before the threads start. */
void tkp_probes_reset(void);
/* Unless `at_any_cost`, not for threads that switch very often. */
void tkp_probes_allow_perf(bool at_any_cost);
struct tkp_finding tkp_probe(struct tkp_shadow_stack *shadow, struct tkp_tick *tick);
void tkp_probes_end(void);

/* For the flusher. A machine's first perf event can take tens of milliseconds to open, which the
 * timer cannot spare: it rings the flusher, which opens one here and holds it until the end.
 * Returns the error, once, if that fails. */
int tkp_probes_assist(void);
void tkp_probes_assist_end(void);
enum tickprof_cpu_method tkp_probe_method(void);

#endif
