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

/* These hold 19 times in 20 too, and are in the unit of the estimate. */
double estimate_margin(double value, double variance);
uint64_t amount_margin(const struct weight *weight, enum tkp_metric metric);
/* For a part of the profile's total, which may also own all that has no stack. */
uint64_t part_amount_margin(const struct profile *profile, const struct weight *part,
			    enum tkp_metric metric);

/* Rounded, and kept within range whatever a damaged file says. */
static inline uint64_t whole_amount(double amount)
{
	return amount < 0x1p62 ? (uint64_t)(amount + 0.5) : UINT64_C(1) << 62;
}

#endif
