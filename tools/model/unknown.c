#include "model/unknown.h"

#include <tickprof/reader.h>

#include "model/profile.h"

/* The bias begins where threads wait so many times as long as they run, and tends to the worst that
 * tests/bench/accuracy.py has shown. */
#define BIASED_WAIT_RATIO 4
#define TICK_BIAS_MAX 0.1

const char *const unknown_markers[UNKNOWN_CAUSES] = {
	[UNKNOWN_UNSAMPLED] = "[unsampled]", [UNKNOWN_LOST] = "[lost]",
	[UNKNOWN_KERNEL] = "[kernel]",	     [UNKNOWN_UNREADABLE] = "[blocked, stack not readable]",
	[UNKNOWN_TOO_BRIEF] = "[too brief]",
};

enum unknown_cause marker_cause(const char *name)
{
	enum unknown_cause cause = 0;

	while (cause < UNKNOWN_CAUSES && strcmp(name, unknown_markers[cause]) != 0)
		cause++;
	return cause;
}

enum unknown_cause stack_cause(const struct profile *profile, uint32_t stack)
{
	const struct frame *frame;

	if (profile->stacks.nodes.items[stack].parent)
		return STACK_IS_KNOWN;
	frame = stack_frame(profile, stack);
	return frame->kind == TICKPROF_FUNCTION_MARKER ? marker_cause(string_text(frame->name))
						       : STACK_IS_KNOWN;
}

static double share_of(const struct profile *profile, uint64_t value, enum tkp_metric metric)
{
	double whole = (double)profile->total.values[slot_of(metric)] +
		       (double)profile->unknown.outside_focus[slot_of(metric)];

	return whole > 0 ? (double)value / whole : 0;
}

double cause_share(const struct profile *profile, enum unknown_cause cause, enum tkp_metric metric)
{
	return share_of(profile, profile->unknown.values[cause][slot_of(metric)], metric);
}

double unknown_share(const struct profile *profile, enum tkp_metric metric)
{
	uint64_t sum = 0;

	for (int cause = 0; cause < UNKNOWN_CAUSES; cause++)
		sum += profile->unknown.values[cause][slot_of(metric)];
	return share_of(profile, sum, metric);
}

double outside_focus_share(const struct profile *profile, enum tkp_metric metric)
{
	return share_of(profile, profile->unknown.outside_focus[slot_of(metric)], metric);
}

double runnable_share(const struct profile *profile)
{
	int64_t ns = profile->unknown.runnable_ns;

	return share_of(profile, ns > 0 ? (uint64_t)ns : 0, TKP_METRIC_WALL);
}

double tick_bias(const struct profile *profile)
{
	double waited_ns = (double)profile->unknown.runnable_on_timers_ns;
	double harmless_ns =
		BIASED_WAIT_RATIO * (double)profile->total.values[slot_of(TKP_METRIC_CPU)];

	return waited_ns > harmless_ns ? TICK_BIAS_MAX * (1 - harmless_ns / waited_ns) : 0;
}
