/* One run of the profiler: its memory and its three threads. The courier ends last and frees the
 * run, so a stuck sink holds on to nothing but the run itself. There is at most one at a time.
 * Calls other than tkp_run_flush() and the predicates need the session lock. */
#ifndef TKP_SESSION_RUN_H
#define TKP_SESSION_RUN_H

#include "settings/settings.h"

/* How long a stuck sink may hold up a flush or a stop. */
#define TKP_PATIENCE_NS TKP_SECOND

/* Has the host's threads take samples, from now on. A forked child calls it ahead of its run. */
void tkp_run_start_sampling(const struct tkp_settings *settings);
/* `settings` must stay as they are while the run exists. */
int tkp_run_begin(const struct tkp_settings *settings, bool since_fork);
int tkp_run_flush(uint64_t deadline_ns);
int tkp_run_end(uint64_t deadline_ns);

/* A run exists from its beginning until its threads are done, and is live until asked to end. */
bool tkp_run_exists(void);
bool tkp_run_is_live(void);

void tkp_run_after_fork(void);

#endif
