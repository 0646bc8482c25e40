/* The flusher thread's work: drains the sources into the estimator, and writes a window when the
 * estimator is nearly full, at the flush period, on request and at the end. */
#ifndef TKP_SESSION_FLUSHER_H
#define TKP_SESSION_FLUSHER_H

#include "session/clocks.h"
#include "session/throttle.h"
#include "session/timer.h"
#include "source/source.h"
#include "tprof/writer.h"

struct tkp_flusher {
	struct tkp_pipeline pipeline; /* first, so that its address gives the flusher's */
	struct tkp_writer writer;
	struct tkp_throttle throttle;
	struct tkp_timer *timer;
	int error; /* the sink's last, in the current flush */
};

void tkp_flusher_begin(struct tkp_flusher *flusher, enum tkp_history history);
/* Drains the sources, and flushes if that is the reason. Returns 0 or the sink's error. */
int tkp_flusher_drain(struct tkp_flusher *flusher, enum tkp_drain_reason reason);
/* When it must next drain, even if nothing wakes it and no flush is due. */
uint64_t tkp_flusher_due_ns(const struct tkp_flusher *flusher);
/* After the last flush. Returns 0 or the sink's error. */
int tkp_flusher_end(struct tkp_flusher *flusher);

#endif
