#include "view/unknown.h"

#define MUCH_UNKNOWN 0.05
#define MUCH_RUNNABLE 0.05
/* Whenever much is unknown, at least one cause has this share. */
#define LEAST_SHOWN (MUCH_UNKNOWN / UNKNOWN_CAUSES)

static const char *advice_for_unsampled(const struct profile *profile)
{
	if (notices_count(&profile->notices) > 0)
		return "no sample saw it. See the notices for the likely cause.";
	if (profile->unknown.in_native_process[UNKNOWN_UNSAMPLED])
		return "threads ran or ended before they were found, or part of their work keeps step with the kernel's tick. Preload libtickprof-preload.so, as tickprof record does, or try TICKPROF_PERF=1.";
	return "threads ran between ticks, or never pushed a frame. Raise TICKPROF_HZ, or set TICKPROF_NATIVE=1.";
}

static const char *advice_for(const struct profile *profile, enum unknown_cause cause)
{
	if (is_lock_metric(profile->metric) && cause == UNKNOWN_UNSAMPLED)
		return "the release was not seen. It was in another process, came just as the wait began, or was not reported with tickprof_lock_release().";
	switch (cause) {
	case UNKNOWN_LOST:
		if (is_lock_metric(profile->metric))
			return "stacks were dropped because the buffers were full. Lower TICKPROF_HZ.";
		if (is_heap_metric(profile->metric))
			return "stacks were dropped because the buffers were full. Raise the interval in TICKPROF_HEAP.";
		return "samples were dropped because the buffers were full. Lower TICKPROF_HZ.";
	case UNKNOWN_KERNEL:
		return "threads were sampled on the task clock, which cannot see the kernel without privilege. Run with CAP_PERFMON, or let them take the profiler's signal.";
	case UNKNOWN_UNREADABLE:
		return "Linux hides where threads wait if their process is not dumpable, as after a change of user. Start it as its final user, or call prctl(PR_SET_DUMPABLE, 1).";
	case UNKNOWN_TOO_BRIEF:
		return "processes used too little CPU time to draw a sample. Record more runs, or longer ones.";
	default:
		return advice_for_unsampled(profile);
	}
}

bool is_much_unknown(const struct profile *profile, enum tkp_metric metric)
{
	return unknown_share(profile, metric) > MUCH_UNKNOWN;
}

char *explain_unknown(const struct profile *profile, enum unknown_cause cause)
{
	struct metric_list metrics = metrics_beside(profile->metric);
	bool is_outside_focus = false;
	bool matters = false;
	char *shares = NULL;
	char *line = NULL;

	for (size_t at = 0; at < metrics.count; at++) {
		enum tkp_metric metric = metrics.items[at];
		double share = cause_share(profile, cause, metric);
		char *text;

		if (share == 0)
			continue;
		matters |= share >= LEAST_SHOWN && is_much_unknown(profile, metric);
		is_outside_focus |= profile->unknown.outside_focus[slot_of(metric)] > 0;
		text = format_text("%.1f%% of %s", 100 * share, tkp_metrics[metric].noun);
		extend_text(&shares, " and ", text);
		free(text);
	}
	if (matters)
		line = format_text("%s is %s%s: %s", shares, unknown_markers[cause],
				   is_outside_focus ? ", if all that --focus hides belongs here"
						    : "",
				   advice_for(profile, cause));
	free(shares);
	return line;
}

char *explain_runnable(const struct profile *profile)
{
	double share = runnable_share(profile);
	bool biases_cpu_time = tick_bias(profile) > 0;

	if (share <= MUCH_RUNNABLE && !biases_cpu_time)
		return NULL;
	return format_text(
		"%.1f%% of wall time is waiting for a CPU. Linux does not show where, so its stacks are a guess.%s Give the program more CPUs, or fewer busy threads.",
		100 * share,
		biases_cpu_time
			? " So many threads take turns in step with the kernel's tick, which skews the shares of CPU time too."
			: "");
}
