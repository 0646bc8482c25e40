/* Says how much of a profile's time has no stack, why, and what to do about it. */
#ifndef TOOL_VIEW_UNKNOWN_H
#define TOOL_VIEW_UNKNOWN_H

#include "model/profile.h"

/* Whether so much of the metric is unknown that the user must be told. */
bool is_much_unknown(const struct profile *profile, enum tkp_metric metric);
/* One line, which the caller frees. NULL if the cause, or all causes together, matter too little.
 */
char *explain_unknown(const struct profile *profile, enum unknown_cause cause);
/* Likewise, for wall time spent waiting for a CPU. */
char *explain_runnable(const struct profile *profile);

#endif
