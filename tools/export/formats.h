/* The export formats, each defined in the file of its name. */
#ifndef TOOL_EXPORT_FORMATS_H
#define TOOL_EXPORT_FORMATS_H

#include <stdio.h>

#include "model/grouping.h"

struct export_job {
	struct profile profile; /* has the query; the format loads it */
	enum tkp_metric metric;
	struct grouping grouping; /* for folded stacks */
	FILE *out;
};

bool export_folded(struct export_job *job, struct error *error);
bool export_jsonl(struct export_job *job, struct error *error);
bool export_pprof(struct export_job *job, struct error *error);
bool export_speedscope(struct export_job *job, struct error *error);
bool export_trace(struct export_job *job, struct error *error);

#endif
