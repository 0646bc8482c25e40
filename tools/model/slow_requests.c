#include "model/slow_requests.h"

#include <math.h>

#include "model/margin.h"
#include "util/latency.h"

#define TYPICAL_RANK_PPM 900000
/* Taking a sample delays a request. Without this allowance, the brief requests that drew one would
 * leave the typical group, and take its samples along. */
#define SAMPLE_DELAY_NS (250 * TKP_US)
/* A stack is a cause if it has these shares of what slow requests spend more: in its own activity,
 * and in both. */
#define SHARE_OF_ACTIVITY 0.05
#define SHARE_OF_BOTH 0.005

/* Libraries whose insides say nothing of why the program called them. */
static const char *const system_modules[] = { "libc.so",   "libc-",	  "libpthread",
					      "libstdc++", "libc++",	  "libgcc_s",
					      "ld-",	   "libtickprof", "linux-vdso.",
					      "[vdso]" };
static const char *const library_prefixes[] = { "std::", "__gnu_cxx::", "__gthread_" };

/* Sums over all requests of a group. */
struct amount {
	double ns;
	double variance;
};

struct amounts {
	struct amount of[ACTIVITIES][REQUEST_GROUPS];
};

struct name_samples {
	struct name_contrast contrast;
	ARRAY(struct amounts) amounts; /* by the contrast's stack */
	struct map stacks;	       /* from the profile's */
};

struct search {
	const struct profile *profile;
	struct slowness slowness;
	struct name_samples *names; /* NULL until the histograms are whole */
	struct path path;
};

static bool has_prefix(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t at = 0; at < count; at++) {
		if (strncmp(text, prefixes[at], strlen(prefixes[at])) == 0)
			return true;
	}
	return false;
}

static bool is_of_system(const struct profile *profile, const struct frame *frame)
{
	return frame->module &&
	       has_prefix(basename(string_text(profile_module(profile, frame->module - 1)->path)),
			  system_modules, TKP_COUNT(system_modules));
}

static bool is_of_program(const struct profile *profile, const struct frame *frame)
{
	return !is_of_system(profile, frame) &&
	       !has_prefix(string_text(frame->name), library_prefixes, TKP_COUNT(library_prefixes));
}

static bool is_our_hook(const struct frame *frame)
{
	return strncmp(string_text(frame->name), "tkp_", strlen("tkp_")) == 0;
}

/* The program's own functions, and then the function of the system that the last of them called. */
static uint32_t shorten_stack(struct search *search, struct tree *stacks, uint32_t stack)
{
	const struct profile *profile = search->profile;
	string_id called = 0;
	uint32_t node = 0;

	tree_path(&profile->stacks, stack, &search->path);
	for (size_t at = 0; at < search->path.count; at++) {
		const struct frame *frame = stack_frame(profile, search->path.items[at]);

		if (is_of_program(profile, frame)) {
			node = tree_child(stacks, node, frame->name);
			called = 0;
		} else if (!called && is_of_system(profile, frame) && !is_our_hook(frame)) {
			called = frame->name;
		}
	}
	if (!called && !node)
		called = stack_frame(profile, stack)->name;
	return called ? tree_child(stacks, node, called) : node;
}

/* The bucket that holds a time counts as slow, unless no request took longer than that time. */
static uint64_t slow_from(const struct latencies *latencies, struct slowness slowness)
{
	if (slowness.rank_ppm)
		return latency_cutoff(latencies, slowness.rank_ppm);
	return slowness.ns < latencies->max_ns
		       ? tkp_latency_of_bucket(tkp_latency_bucket(slowness.ns + 1))
		       : UINT64_MAX;
}

static uint64_t typical_below(const struct latencies *latencies)
{
	uint64_t ns = latency_percentile(latencies, TYPICAL_RANK_PPM) + SAMPLE_DELAY_NS;

	return tkp_latency_of_bucket(tkp_latency_bucket(ns) + 1);
}

static void set_group(struct name_contrast *contrast, enum request_group group,
		      struct latency_sum sum)
{
	contrast->counts[group] = sum.count;
	contrast->latency.ns[group] = sum.ns / (double)tkp_max(sum.count, 1);
	contrast->queued.ns[group] = sum.queued_ns / (double)tkp_max(sum.count, 1);
}

static void divide_names(struct search *search)
{
	const struct requests *requests = &search->profile->requests;

	search->names = allocate(requests->names.count, sizeof *search->names);
	for (uint32_t at = 0; at < requests->names.count; at++) {
		const struct latencies *latencies = &requests->names.items[at].latencies;
		struct name_contrast *contrast = &search->names[at].contrast;

		contrast->name = at;
		contrast->slow_from_ns = slow_from(latencies, search->slowness);
		contrast->typical_below_ns =
			tkp_min(contrast->slow_from_ns, typical_below(latencies));
		set_group(contrast, GROUP_SLOW,
			  latencies_between(latencies, contrast->slow_from_ns, UINT64_MAX));
		set_group(contrast, GROUP_TYPICAL,
			  latencies_between(latencies, 0, contrast->typical_below_ns));
	}
}

static void add_amount(struct name_samples *name, uint32_t stack, enum activity activity,
		       enum request_group group, struct amount amount)
{
	struct amount *sum = &ARRAY_AT(&name->amounts, stack).of[activity][group];

	sum->ns += amount.ns;
	sum->variance += amount.variance;
}

static void add_to_group(struct search *search, struct name_samples *name, enum request_group group,
			 const struct sample *sample)
{
	const struct weight *weight = &sample->weight;
	uint32_t *known = map_at(&name->stacks, sample->stack);
	double cpu_ns = (double)weight->values[TKP_METRIC_CPU];
	double rest_ns = (double)weight->values[TKP_METRIC_WALL] - cpu_ns;
	uint32_t stack;

	if (!*known)
		*known = shorten_stack(search, &name->contrast.stacks, sample->stack);
	stack = *known;
	name->contrast.samples[group] += weight->samples;
	add_amount(name, stack, RUNNING, group,
		   (struct amount){ cpu_ns, weight->squares[TKP_METRIC_CPU] });
	/* Native stacks cannot tell where a thread waits for a CPU. */
	if (is_counted_in_cpu_periods(sample_process(search->profile, sample), weight))
		stack = tree_child(&name->contrast.stacks, 0, string_from("[waiting for a CPU]"));
	if (rest_ns != 0)
		add_amount(
			name, stack, WAITING, group,
			(struct amount){ rest_ns, weight->squares[TKP_METRIC_WALL] * fabs(rest_ns) /
							  fmax(cpu_ns, cpu_ns + rest_ns) });
}

static void take_sample(void *context, const struct sample *sample)
{
	struct search *search = context;
	const struct known_request *request = sample_request(search->profile, sample);
	struct name_samples *name;

	if (!request || !request->is_counted)
		return;
	if (!search->names)
		divide_names(search);
	name = &search->names[request->name];
	if (request->duration_ns >= name->contrast.slow_from_ns)
		add_to_group(search, name, GROUP_SLOW, sample);
	else if (request->duration_ns < name->contrast.typical_below_ns)
		add_to_group(search, name, GROUP_TYPICAL, sample);
}

static struct contrast per_request(const struct name_contrast *name,
				   const struct amount amounts[REQUEST_GROUPS])
{
	struct contrast contrast = { 0 };

	for (int group = 0; group < REQUEST_GROUPS; group++) {
		double count = (double)tkp_max(name->counts[group], 1);
		double ns = fmax(amounts[group].ns, 0);

		contrast.ns[group] = ns / count;
		contrast.margin_ns = hypot(contrast.margin_ns,
					   estimate_margin(ns, amounts[group].variance) / count);
	}
	return contrast;
}

static void add_groups(struct amount sum[REQUEST_GROUPS], const struct amount more[REQUEST_GROUPS])
{
	for (int group = 0; group < REQUEST_GROUPS; group++) {
		sum[group].ns += more[group].ns;
		sum[group].variance += more[group].variance;
	}
}

static int largest_difference_first(const void *left, const void *right)
{
	double a = difference_ns(&((const struct cause *)left)->time);
	double b = difference_ns(&((const struct cause *)right)->time);

	return (a < b) - (a > b);
}

/* From the leaves up, a stack that is too small to be a cause gives its time to its caller. So a
 * function is found even if its time is spread thinly over its callees. */
static void find_causes(struct name_samples *name, enum activity activity, double least_ns)
{
	struct name_contrast *contrast = &name->contrast;

	for (size_t at = name->amounts.count; at-- > 1;) {
		const struct amount *own = name->amounts.items[at].of[activity];
		struct cause cause = { (uint32_t)at, per_request(contrast, own) };
		uint32_t parent = contrast->stacks.nodes.items[at].parent;

		if (difference_ns(&cause.time) > least_ns)
			ARRAY_PUSH(&contrast->causes[activity]) = cause;
		else
			add_groups(name->amounts.items[parent].of[activity], own);
	}
	ARRAY_SORT(&contrast->causes[activity], largest_difference_first);
}

static void finish_name(struct name_samples *name)
{
	struct name_contrast *contrast = &name->contrast;
	double more_ns = 0;

	for (int activity = 0; activity < ACTIVITIES; activity++) {
		struct amount sum[REQUEST_GROUPS] = { 0 };

		for (size_t at = 0; at < name->amounts.count; at++)
			add_groups(sum, name->amounts.items[at].of[activity]);
		contrast->activities[activity] = per_request(contrast, sum);
		more_ns += fmax(difference_ns(&contrast->activities[activity]), 0);
	}
	for (enum activity activity = 0; more_ns > 0 && activity < ACTIVITIES; activity++)
		find_causes(name, activity,
			    fmax(SHARE_OF_ACTIVITY * difference_ns(&contrast->activities[activity]),
				 SHARE_OF_BOTH * more_ns));
}

static int most_time_lost_first(const void *left, const void *right)
{
	const struct name_contrast *a = left;
	const struct name_contrast *b = right;
	double a_ns = (double)a->counts[GROUP_SLOW] * difference_ns(&a->latency);
	double b_ns = (double)b->counts[GROUP_SLOW] * difference_ns(&b->latency);

	return (a_ns < b_ns) - (a_ns > b_ns);
}

static void free_contrast(struct name_contrast *contrast)
{
	for (int activity = 0; activity < ACTIVITIES; activity++)
		free(contrast->causes[activity].items);
	tree_free(&contrast->stacks);
}

static bool check_histograms(const struct profile *profile, struct error *error)
{
	const char *option = filter_beyond_histograms(profile);

	if (option)
		return set_usage_error(
			error,
			"--requests does not go with %s: latencies are counted only by name, process and flush period. Leave out --requests to see the samples.",
			option);
	return profile->requests.counted.end_ns || explain_no_requests(profile, error);
}

bool find_slow_requests(struct slow_requests *slow, struct profile *profile,
			struct slowness slowness, struct error *error)
{
	struct search search = { .profile = profile, .slowness = slowness };
	bool ok;

	profile->request_use = REQUESTS_WHOLE;
	profile->order = SAMPLES_BY_PROCESS;
	ok = profile_scan(profile, take_sample, &search, error) && check_histograms(profile, error);
	if (!search.names)
		divide_names(&search);
	for (size_t at = 0; at < profile->requests.names.count; at++) {
		struct name_samples *name = &search.names[at];

		finish_name(name);
		if (profile->requests.names.items[at].is_taken && name->contrast.counts[GROUP_SLOW])
			ARRAY_PUSH(&slow->names) = name->contrast;
		else
			free_contrast(&name->contrast);
		free(name->amounts.items);
		map_free(&name->stacks);
	}
	ARRAY_SORT(&slow->names, most_time_lost_first);
	free(search.names);
	free(search.path.items);
	return ok;
}

void slow_requests_free(struct slow_requests *slow)
{
	for (size_t at = 0; at < slow->names.count; at++)
		free_contrast(&slow->names.items[at]);
	free(slow->names.items);
	*slow = (struct slow_requests){ 0 };
}
