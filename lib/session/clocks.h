/* Reads the target's clocks and threads for the estimator, which reads nothing itself. For the
 * flusher. */
#ifndef TKP_SESSION_CLOCKS_H
#define TKP_SESSION_CLOCKS_H

#include "source/source.h"

/* At the start: notes the CPU clocks of the threads that are there already. */
void tkp_clocks_begin(struct tkp_pipeline *pipeline, bool since_fork);
/* Reads every thread's clock and name, and closes the estimator's window. */
void tkp_clocks_close_window(struct tkp_pipeline *pipeline, bool is_last);

#endif
