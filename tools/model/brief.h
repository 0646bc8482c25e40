/* Estimates the stacks of processes that ended before their first sample. Their "[too brief]" time
 * is divided among the stacks of the brief processes of the same program that did draw a sample,
 * so that each of those samples comes to weigh the same.
 *
 * Only the end of the input shows which processes were brief, so that time is held until then. A
 * bounded number of samples is kept for each process. */
#ifndef TOOL_MODEL_BRIEF_H
#define TOOL_MODEL_BRIEF_H

#include "model/profile.h"

/* Zeroed memory is an empty one. */
struct brief_processes {
	ARRAY(struct candidate) candidates; /* by process */
	ARRAY(struct sample) held;
};

/* Takes note of every sample that is read, whole and before any filter. */
void brief_observe(struct brief_processes *brief, const struct profile *profile,
		   const struct sample *sample);
void brief_hold(struct brief_processes *brief, const struct sample *sample);
/* Visits the held time in parts, which add up to it exactly and have a count of 0. Time that has no
 * like keeps its marker. Leaves `brief` empty, and returns whether it divided any. */
bool brief_finish(struct brief_processes *brief, const struct profile *profile,
		  sample_visitor *visit, void *context);
/* Of a process that has used so much CPU time. */
bool may_be_brief(const struct process *process, uint64_t cpu_ns);

#endif
