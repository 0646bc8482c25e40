/* What a run is made of, and how that is laid out and started. run.c has its threads and phases. */
#ifndef TKP_SESSION_PARTS_H
#define TKP_SESSION_PARTS_H

#include "session/flusher.h"
#include "session/pipeline.h"

struct tkp_run {
	const struct tkp_settings *settings;
	bool since_fork;
	bool follows_another; /* run in this process */
	bool is_deferred;     /* see deferral.h */
	struct tkp_starter starter;
	/* For a deferred start: the host's CPU time before it that counts, and its clock after it.
	 */
	uint64_t starting_cpu_ns;
	uint64_t started_cpu_ns;
	struct tkp_timer timer;
	struct tkp_flusher flusher;
};

/* False without memory. A callback sink makes no call once `*abandoned` is set. */
bool tkp_parts_lay_out(struct tkp_run *run, struct tkp_arena *arena, atomic_bool *abandoned);
/* Once the run's threads exist. `since_fork` is as for tkp_run_begin(). */
void tkp_parts_start(struct tkp_run *run, const struct tkp_schedule *since_fork);

/* For a deferred start. The timer sleeps in this, and then lays out the rest. Returns false if the
 * run is over. */
bool tkp_parts_end_deferral(struct tkp_run *run);
/* While that sleep is held: tells the recorder of a process without a sample, if it can. */
bool tkp_parts_send_note(struct tkp_run *run);

#endif
