/* Reads the target's clocks and threads for the estimator, which reads nothing itself. For the
 * flusher. */
#ifndef TKP_SESSION_CLOCKS_H
#define TKP_SESSION_CLOCKS_H

#include "source/source.h"

/* The process's CPU time before the run. */
enum tkp_history {
	TKP_HISTORY_NONE, /* it is a forked child, all of whose time counts */
	TKP_HISTORY_UNKNOWN,
	TKP_HISTORY_REPORTED, /* perhaps, by an earlier run */
};

/* At the start: notes the CPU clocks of the threads that are there already. */
void tkp_clocks_begin(struct tkp_pipeline *pipeline, enum tkp_history history);
/* Reads every thread's clock and name, and closes the estimator's window. */
void tkp_clocks_close_window(struct tkp_pipeline *pipeline, bool is_last);

#endif
