/* The flusher thread's work: drains the shadow stacks into the ledger, and closes a window when it
 * is crowded, at the flush period, on request and at the end. */
#ifndef TKP_SESSION_FLUSHER_H
#define TKP_SESSION_FLUSHER_H

#include "source/native/drain.h"
#include "tprof/writer.h"

struct tkp_flusher {
	struct tkp_ledger ledger;
	struct tkp_writer writer;
	struct tkp_native *native; /* NULL unless in native mode */
	struct tkp_raw_sample sample;
	int error; /* the sink's last, in the current flush */
};

void tkp_flusher_drain(struct tkp_flusher *flusher);
enum tkp_flush_reason {
	TKP_FLUSH_DUE,
	TKP_FLUSH_ASKED,
	TKP_FLUSH_LAST,
};

/* Returns 0 or the sink's error. */
int tkp_flusher_flush(struct tkp_flusher *flusher, enum tkp_flush_reason reason);

#endif
