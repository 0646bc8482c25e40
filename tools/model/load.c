/* Scans a profile, and says why if it has nothing to show. */
#include "common/units.h"
#include "model/filter.h"
#include "model/request_filter.h"

/* A cause is stated only if the profile shows it. Otherwise it is named as a possibility. */
static bool explain_no_samples(const struct profile *profile, struct error *error)
{
	uint64_t length_ns = profile->input.last_ns - profile->input.first_ns;
	uint64_t period_ns = UINT64_MAX;

	if (notices_count(&profile->notices) > 0)
		return set_error(error, "the profile has no samples; see the notices above");
	if (profile->processes.count == 0)
		return set_error(error, "the profile has no samples%s",
				 profile->events ? ", only kernel events" : "");
	for (size_t at = 0; at < profile->processes.count; at++)
		period_ns = tkp_min(period_ns, profile->processes.items[at].period_ns);
	if (length_ns < period_ns)
		return set_error(
			error,
			"the profile has no samples: it covers %s, less than the sampling period of %s. Run the program for longer, or raise TICKPROF_HZ.",
			say_duration(length_ns).text, say_duration(period_ns).text);
	return set_error(
		error,
		"the profile has no samples, though it covers %s with a sampling period of %s. Possible causes: "
		"each process ended before its first sample was due; no thread pushed a frame, and TICKPROF_NATIVE was off.",
		say_duration(length_ns).text, say_duration(period_ns).text);
}

bool explain_no_heap(const struct profile *profile, struct error *error)
{
	const struct filter_options *filter = &profile->query->filter;

	return set_error(
		error,
		"the profile has no heap samples%s. To record them, use tickprof record --heap -- COMMAND, or set TICKPROF_HEAP=1.",
		filter->since || filter->until || filter->at ? " in that range" : "");
}

bool explain_no_locks(struct error *error)
{
	return set_error(
		error,
		"no wait for a lock was sampled. Either none was contended for long, or locks were not recorded: use tickprof record --locks -- COMMAND, or set TICKPROF_LOCKS=1.");
}

/* A heap that was sampled and had nothing in it is a result, unless the filters made it so. */
static bool has_result(const struct profile *profile, bool needs_heap)
{
	const struct heap *heap = &profile->heap;

	if (needs_heap && !heap->is_present)
		return false;
	if (is_lock_metric(profile->metric))
		return weights_have_value(&profile->locks.total);
	return weight_has_value(&profile->total) || weights_have_value(&heap->total) ||
	       (needs_heap && (heap->cells.count == 0 || !filter_is_set(&profile->query->filter)));
}

bool profile_load(struct profile *profile, sample_visitor *visit, void *context,
		  struct error *error)
{
	bool needs_heap = profile->needs_heap || is_heap_metric(profile->metric);
	char *line;

	if (!profile_scan(profile, visit, context, error))
		return false;
	if (profile->may_be_empty || has_result(profile, needs_heap))
		return true;
	for (uint32_t at = 0; (line = notices_line(&profile->notices, at, NOTICES_SHOWN)); at++) {
		observer_log(&profile->query->observer, false, line);
		free(line);
	}
	if (profile->requests.counted.end_ns && !needs_heap && is_time_metric(profile->metric) &&
	    !filter_is_set(&profile->query->filter))
		observer_log(&profile->query->observer, false,
			     "the profile has requests; see tickprof report --requests");
	if (needs_heap && profile->heap.runs.count == 0)
		return explain_no_heap(profile, error);
	if (is_lock_metric(profile->metric) && !locks_are_present(&profile->locks))
		return explain_no_locks(error);
	if (single_request(profile))
		return explain_unsampled_request(profile, error);
	if (filter_is_set(&profile->query->filter))
		return set_error(
			error,
			"no samples pass the filters; the profile is from %s, and tickprof info lists its processes",
			say_time_range(profile->input.first_ns, profile->input.last_ns).text);
	if (dropped_samples(profile) || profile->input.warnings)
		return set_error(error, "no samples survived; tickprof info shows what was lost");
	return explain_no_samples(profile, error);
}
