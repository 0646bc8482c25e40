/* The flusher's part in the budget: reads what sampling has cost, and hands new rates to the
 * sources. */
#ifndef TKP_SESSION_THROTTLE_H
#define TKP_SESSION_THROTTLE_H

#include "aggregate/budget.h"
#include "source/source.h"

struct tkp_throttle {
	struct tkp_budget budget; /* its ppm is 0 if there is none */
	uint64_t flushes_ns;	  /* the CPU time of all flushes, which no lower rate would spare */
	uint64_t reviewed_ns;
	uint64_t counted_ns; /* the time held back has been counted up to here */
	bool has_given_notice;
};

void tkp_throttle_begin(struct tkp_throttle *throttle, const struct tkp_pipeline *pipeline);
/* Returns whether it has changed the rates. The window must then be closed, and the call below
 * made. */
bool tkp_throttle_review(struct tkp_throttle *throttle, const struct tkp_pipeline *pipeline);
void tkp_throttle_apply(const struct tkp_throttle *throttle, struct tkp_pipeline *pipeline);
/* Before each window is written. */
void tkp_throttle_count_time(struct tkp_throttle *throttle, const struct tkp_pipeline *pipeline);
/* When the flusher must wake to raise the rates again, or TKP_NEVER. */
uint64_t tkp_throttle_due_ns(const struct tkp_throttle *throttle,
			     const struct tkp_pipeline *pipeline);

#endif
