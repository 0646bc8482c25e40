/* Ten seconds of samples, and the push requests that carry them: one for each series and kind of
 * profile, or more where the server's limits ask for it. */
#ifndef TOOL_UPLOAD_WINDOW_H
#define TOOL_UPLOAD_WINDOW_H

#include "upload/outbox.h"
#include "upload/series.h"

#define WINDOW_NS (10 * TKP_SECOND)

struct window_group {
	struct tree cells;	 /* shared labels, below them own labels, and below those stacks */
	ARRAY(uint64_t) periods; /* by shared labels; in nanoseconds, or for the heap in bytes */
	ARRAY(uint32_t) processes; /* likewise; any one that has those labels */
};

/* Zeroed memory is an empty one. */
struct window {
	uint64_t start_ns;
	struct window_group groups[TKP_GROUPS];
};

void window_add(struct window *window, enum tkp_metric_group group, struct series series,
		const struct sample *sample, uint64_t period);
/* Leaves it empty. */
void window_pack(struct window *window, const struct profile *profile, struct outbox *outbox);

#endif
