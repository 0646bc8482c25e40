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

/* The metric's title in capitals, followed by `suffix`. */
struct phrase metric_heading(enum tkp_metric metric, const char *suffix);

/* Several lines, safe for a terminal. The caller frees it. */
char *summary_text(const struct profile *profile);
/* Prints those lines on standard output, wrapped to the terminal. */
void show_summary(const struct profile *profile);

#endif
