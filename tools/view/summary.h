/* What was recorded, and how far to trust it. */
#ifndef TOOL_VIEW_SUMMARY_H
#define TOOL_VIEW_SUMMARY_H

#include <stdio.h>

#include "model/profile.h"

struct loss_name {
	const char *key; /* in JSON */
	const char *text;
};

/* By enum tickprof_loss; NULL past the causes that this version knows. */
extern const struct loss_name loss_names[TICKPROF_LOSS_SLOTS];

const char *cpu_method_key(uint32_t method);
/* The process with the most samples, whose timing stands for the profile's; NULL if none. */
const struct process *main_process(const struct profile *profile);

/* Several lines, safe for a terminal. The caller frees it. */
char *summary_text(const struct profile *profile);

#endif
