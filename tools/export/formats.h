/* The export formats, each defined in the file of its name. */
#ifndef TOOL_EXPORT_FORMATS_H
#define TOOL_EXPORT_FORMATS_H

#include <stdio.h>

#include "model/grouping.h"

struct export_job {
	struct profile profile; /* for the format to scan into */
	const struct words *paths;
	enum clock clock;
	struct grouping grouping; /* for folded stacks */
	FILE *out;
};

void export_folded(struct export_job *job);
void export_jsonl(struct export_job *job);
void export_pprof(struct export_job *job);
void export_speedscope(struct export_job *job);
void export_trace(struct export_job *job);

#endif
