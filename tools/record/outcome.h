/* What record says once the command has ended: notices, totals, and what to run next. */
#ifndef TOOL_RECORD_OUTCOME_H
#define TOOL_RECORD_OUTCOME_H

#include "model/notices.h"
#include "record/child.h"
#include "settings/settings.h"

struct outcome {
	const struct tkp_settings *settings;
	uint64_t cache_bytes; /* the cap of the cache of debug files */
	uint64_t start_ns;    /* real time */
	bool expects_samples;
	bool is_from_outside;
	bool with_scheduler;
	struct child_end child;
	struct notices notices; /* from the FIFO; those in the profile are added */
};

void outcome_print(struct outcome *outcome);

#endif
