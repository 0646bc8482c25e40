/* A process that draws one or two samples must not divide its time among them alone: a sample would
 * then weigh less whenever it has company, as the first and last moments of a process do. */
#ifndef TKP_AGGREGATE_BRIEF_PROCESS_H
#define TKP_AGGREGATE_BRIEF_PROCESS_H

#include "aggregate/estimator.h"

/* A process is brief if its CPU time is less than this many periods, each of at least the usual
 * tick of the kernel. tools/model/brief.c goes by the same rule. */
#define TKP_BRIEF_PERIODS 4
#define TKP_BRIEF_PERIOD_MIN_NS (4 * TKP_MS)

/* For the closed last window. If the process is brief, no capture keeps more time than it stands
 * for. The rest becomes [too brief], which a reader divides among the samples of like processes. */
void tkp_brief_process_cap_samples(struct tkp_estimator *estimator,
				   const struct tkp_window_end *end);

#endif
