/* The filters that every subcommand shares. */
#ifndef TOOL_MODEL_FILTER_H
#define TOOL_MODEL_FILTER_H

#include <regex.h>

#include "model/profile.h"
#include "model/when.h"

extern const struct flag filter_flags[];

struct filter_options {
	const char *since;
	const char *until;
	const char *at;
	struct words threads;
	struct words processes;
	struct words labels;
	struct words focus;
	struct words ignore;
	bool no_idle;
	bool no_idle_pools; /* no flag: a report's own wish */
};

/* As the command line gave them. */
extern struct filter_options filter_options;

struct filter {
	struct span range;
	regex_t focus;
	regex_t ignore;
	ARRAY(uint8_t) thread_verdicts;
	struct map label_verdicts;
	ARRAY(uint8_t) name_matches;
	ARRAY(uint8_t) stack_matches;
};

void filter_begin(struct filter *filter, struct span data);
void filter_end(struct filter *filter);

bool filter_is_set(void);
bool filter_takes_process(const struct process *process);
/* Cuts the sample down to the time range. */
bool filter_takes_sample(struct filter *filter, const struct profile *profile,
			 struct sample *sample);

/* Marks threads as idle, from the weights that they have. */
void find_idle_threads(struct profile *profile);

#endif
