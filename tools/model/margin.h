/* How far a share may be from the truth: the noise of sampling, plus all of the unknown time, since
 * any one function may own it. docs/estimator.md derives the formulas. */
#ifndef TOOL_MODEL_MARGIN_H
#define TOOL_MODEL_MARGIN_H

#include "model/profile.h"

/* Sets the squares of one run of the process's samples. */
void set_squares(struct weight *weight, const struct process *process);

/* The variance, from sampling alone, of `part`'s share of `whole` as a fraction. */
double share_variance(const struct weight *part, const struct weight *whole,
		      enum tkp_metric metric);

/* These two are in points, hold 19 times in 20, and are 100 if nothing was sampled. The first is
 * for one share alone, and the second for all of the profile's shares at once. */
double share_margin(const struct profile *profile, const struct weight *part,
		    enum tkp_metric metric);
double profile_margin(const struct profile *profile, enum tkp_metric metric);

#endif
