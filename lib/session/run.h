/* One run of the profiler: its memory and its threads. The last of them to end frees the run, so a
 * stuck sink holds on to nothing but the run itself. There is at most one at a time.
 * Calls other than tkp_run_flush() and the predicates need the session lock. */
#ifndef TKP_SESSION_RUN_H
#define TKP_SESSION_RUN_H

#include "settings/settings.h"
#include "thread/schedule.h"

/* How long a stuck sink may hold up a flush or a stop. */
#define TKP_SINK_TIMEOUT_NS TKP_SECOND
/* How long our threads may hold up a flush or a stop when they only lack CPU time. */
#define TKP_STARVED_WAIT_MAX_NS (10 * TKP_SECOND)

/* `settings` must stay as they are while the run exists. `since_fork` is NULL, or the schedule with
 * which a forked child has armed its sources already. `may_outlive_main` is for a process whose
 * main thread has left, or could leave without tkp_run_outlive_main_thread() being called. */
int tkp_run_begin(const struct tkp_settings *settings, const struct tkp_schedule *since_fork,
		  bool may_outlive_main);
/* For the main thread as it leaves: gives the run a thread that can end the process properly. */
int tkp_run_outlive_main_thread(void);
int tkp_run_flush(void);
int tkp_run_end(void);
/* For a process that is about to end: waits only until the samples are written, and leaves our
 * threads and memory to the kernel. False, with nothing done, for a run that is not native or has a
 * callback thread. */
bool tkp_run_exit(void);
/* Ends a deferred start, and waits until our threads have opened what they need. Needs no lock. */
void tkp_run_finish_start(void);

/* A run exists from its beginning until its threads are done, and is live until asked to end. */
bool tkp_run_exists(void);
bool tkp_run_is_live(void);

void tkp_run_after_fork(void);

#endif
