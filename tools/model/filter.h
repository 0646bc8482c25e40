/* Applies a query's filter options to samples, and caches each decision. */
#ifndef TOOL_MODEL_FILTER_H
#define TOOL_MODEL_FILTER_H

#include <regex.h>

#include "model/profile.h"
#include "model/when.h"

struct tickprof_process;

struct filter {
	const struct filter_options *options;
	struct span range;
	regex_t focus;
	regex_t ignore;
	ARRAY(uint8_t) thread_verdicts;
	struct map label_verdicts;
	ARRAY(uint8_t) name_matches;
	ARRAY(uint8_t) stack_matches;
};

/* `data` is the time that the profile covers. Only after a success is filter_end() needed. */
bool filter_begin(struct filter *filter, const struct filter_options *options, struct span data,
		  struct error *error);
void filter_end(struct filter *filter);

bool filter_is_set(const struct filter_options *options);
static inline bool filters_processes(const struct filter_options *options)
{
	return options->processes.count || options->hosts.count || options->programs.count;
}

/* For a process that has not been imported. Any thread may call it. */
bool filter_refuses_source(const struct filter_options *options,
			   const struct tickprof_process *source);
bool filter_takes_process(const struct filter_options *options, const struct process *process);
/* Cuts the sample down to the time range. False if none of it is left. */
bool filter_clip(const struct filter *filter, struct sample *sample);
/* For a sample that has been clipped. */
bool filter_takes_sample(struct filter *filter, const struct profile *profile,
			 const struct sample *sample);
/* Whether --focus is the only filter that refuses a clipped sample. */
bool filter_only_focus_refuses(struct filter *filter, const struct profile *profile,
			       const struct sample *sample);

#endif
