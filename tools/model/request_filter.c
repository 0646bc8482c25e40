#include "model/request_filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "model/filter.h"
#include "model/latency_bands.h"
#include "settings/parse.h"

#define HANDLE_DIGITS 10
#define UNKNOWN_PERCENT_MAX 2

static bool parse_percentile(const char *text, uint32_t *rank_ppm)
{
	char *end;
	double ppm;

	if (tolower((unsigned char)*text) != 'p' || text[1 + strspn(text + 1, "0123456789.")])
		return false;
	ppm = round(strtod(text + 1, &end) * TKP_PPM / 100);
	if (*end || ppm <= 0 || ppm >= TKP_PPM)
		return false;
	*rank_ppm = (uint32_t)ppm;
	return true;
}

bool parse_slowness(const char *text, struct slowness *slowness, struct error *error)
{
	*slowness = (struct slowness){ 0 };
	if (parse_percentile(text, &slowness->rank_ppm) || tkp_parse_duration(text, &slowness->ns))
		return true;
	return set_usage_error(
		error,
		"--slower-than takes a time such as 30ms, or a percentile such as p99 or p99.9, not \"%s\"",
		text);
}

bool is_metric_allowed(const struct filter_options *options, enum tkp_metric metric)
{
	return !filters_requests(options) || tkp_metrics[metric].kind != TKP_METRIC_LEVEL;
}

bool request_filter_allows(const struct filter_options *options, enum tkp_metric metric,
			   struct error *error)
{
	return is_metric_allowed(options, metric) ||
	       set_usage_error(
		       error,
		       "%s does not go with %s, which is not recorded by request; --metric alloc shows what requests allocated",
		       options->slower_than ? "--slower-than" : "--request",
		       tkp_metrics[metric].noun);
}

struct metric_list allowed_metrics(const struct filter_options *options, struct metric_list metrics)
{
	struct metric_list allowed = { 0 };

	for (size_t at = 0; at < metrics.count; at++) {
		if (is_metric_allowed(options, metrics.items[at]))
			allowed.items[allowed.count++] = metrics.items[at];
	}
	return allowed;
}

static uint64_t handle_of(const struct profile *profile, const struct known_request *request)
{
	const struct process *process = &profile->processes.items[request->process];
	uint64_t key[] = { process->pid, process->start_monotonic_ns, request->number };
	const char *host = string_text(process->host);

	return tkp_mix(tkp_hash(tkp_hash(0, host, strlen(host)), key, sizeof key)) >>
	       (64 - 4 * HANDLE_DIGITS);
}

struct phrase request_handle(const struct profile *profile, const struct known_request *request)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%0*" PRIx64, HANDLE_DIGITS,
		 handle_of(profile, request));
	return phrase;
}

static bool matches_name(const char *word, const struct request_name *name)
{
	return strcmp(word, string_text(name->text)) == 0 ||
	       fnmatch(word, string_text(name->text), 0) == 0;
}

static bool matches_any_name(const char *word, const struct requests *requests)
{
	for (size_t at = 0; at < requests->names.count; at++) {
		if (matches_name(word, &requests->names.items[at]))
			return true;
	}
	return false;
}

static bool is_wanted(const struct profile *profile, const struct known_request *request)
{
	const struct words *words = &profile->query->filter.requests;

	if (profile->requests.names.items[request->name].is_taken)
		return true;
	for (size_t at = 0; at < words->count; at++) {
		const char *word = words->items[at];

		if ((request->id && strcmp(word, string_text(request->id)) == 0) ||
		    (strlen(word) == HANDLE_DIGITS &&
		     strcasecmp(word, request_handle(profile, request).text) == 0))
			return true;
	}
	return false;
}

/* While none of a name's requests has ended, those that are open are its slowest. */
static bool reaches(const struct known_request *request, uint64_t cutoff_ns)
{
	return cutoff_ns == UINT64_MAX ? request->is_open : request->duration_ns >= cutoff_ns;
}

static void judge(const struct profile *profile, struct request_list *list, const uint64_t *cutoffs)
{
	for (size_t at = 0; at < list->count; at++) {
		struct known_request *request = &list->items[at];

		request->is_taken =
			reaches(request, cutoffs[request->name]) && is_wanted(profile, request);
		request->band = latency_band(&profile->requests, request->duration_ns);
	}
}

/* Returns the least latency of each name that passes. The caller frees them. */
static uint64_t *judge_names(struct profile *profile, struct slowness slowness)
{
	const struct filter_options *options = &profile->query->filter;
	uint64_t *cutoffs = allocate(profile->requests.names.count, sizeof *cutoffs);

	for (size_t at = 0; at < profile->requests.names.count; at++) {
		struct request_name *name = &profile->requests.names.items[at];

		name->is_taken = options->requests.count == 0;
		for (size_t word = 0; word < options->requests.count; word++)
			name->is_taken |= matches_name(options->requests.items[word], name);
		if (slowness.rank_ppm)
			cutoffs[at] = latency_cutoff(&name->latencies, slowness.rank_ppm);
		else if (options->slower_than)
			cutoffs[at] = tkp_min(slowness.ns, UINT64_MAX - 2) + 1;
	}
	return cutoffs;
}

bool explain_no_requests(const struct profile *profile, struct error *error)
{
	const struct filter_options *filter = &profile->query->filter;

	return set_error(
		error,
		"the profile has no requests%s%s. A program marks them with TICKPROF_REQUEST(name), or with tickprof_request_begin() and tickprof_request_end().",
		filters_processes(filter) ? " of those processes" : "",
		filter->since || filter->until || filter->at ? " in that range" : "");
}

static bool check_any_taken(const struct profile *profile, struct error *error)
{
	const struct requests *requests = &profile->requests;
	const struct filter_options *options = &profile->query->filter;
	const struct known_request *slowest = NULL;

	for (size_t at = 0; at < requests->table.count; at++) {
		const struct known_request *request = &requests->table.items[at];

		if (request->is_taken)
			return true;
		if ((!slowest || request->duration_ns > slowest->duration_ns) &&
		    is_wanted(profile, request))
			slowest = request;
	}
	if (slowest)
		return set_error(error, "no request was slower than %s; the slowest took %s",
				 options->slower_than, say_duration(slowest->duration_ns).text);
	if (requests->names.count == 0 || options->requests.count == 0)
		return explain_no_requests(profile, error);
	if (matches_any_name(options->requests.items[0], requests))
		return true;
	return set_error(
		error,
		"no request has the name, ID or handle \"%s\". Only those with a sample, and the slowest, are known one by one; see tickprof report --requests.",
		options->requests.items[0]);
}

bool apply_request_filter(struct profile *profile, struct error *error)
{
	const struct filter_options *options = &profile->query->filter;
	struct slowness slowness = { 0 };
	uint64_t *cutoffs;

	if (options->slower_than && !parse_slowness(options->slower_than, &slowness, error))
		return false;
	cutoffs = judge_names(profile, slowness);
	if (profile->request_use == REQUESTS_RANKED)
		choose_latency_bands(&profile->requests);
	judge(profile, &profile->requests.table, cutoffs);
	judge(profile, &profile->requests.still_open, cutoffs);
	free(cutoffs);
	return !filters_requests(options) || profile->may_be_empty ||
	       check_any_taken(profile, error);
}

const char *filter_beyond_histograms(const struct profile *profile)
{
	const struct filter_options *options = &profile->query->filter;

	for (size_t at = 0; at < options->requests.count; at++) {
		if (!matches_any_name(options->requests.items[at], &profile->requests))
			return "--request with an ID or a handle";
	}
	if (options->threads.count)
		return "--thread";
	if (options->labels.count)
		return "--label";
	if (options->focus.count)
		return "--focus";
	return options->ignore.count ? "--ignore" : NULL;
}

const struct known_request *single_request(const struct profile *profile)
{
	const struct request_list *table = &profile->requests.table;
	const struct known_request *found = NULL;

	for (size_t at = 0; profile->query->filter.requests.count && at < table->count; at++) {
		if (!table->items[at].is_taken)
			continue;
		if (found || profile->requests.names.items[table->items[at].name].is_taken)
			return NULL;
		found = &table->items[at];
	}
	return found;
}

char *describe_request(const struct profile *profile, const struct known_request *request)
{
	return format_text("%s%s%s began at %s and %s %s, %s of it queued",
			   request_name_of(&profile->requests, request), request->id ? " " : "",
			   string_text(request->id), say_local_time(request->begin_ns).text,
			   request->is_open ? "was still open after" : "took",
			   say_duration(request->duration_ns).text,
			   request->queued_ns ? say_duration(request->queued_ns).text : "none");
}

bool explain_unsampled_request(const struct profile *profile, struct error *error)
{
	char *text = describe_request(profile, single_request(profile));

	set_error(error, "%s, but no sample inside it passes the filters, or none was drawn", text);
	free(text);
	return false;
}

char *explain_unknown_latencies(const struct requests *requests)
{
	double share = percent(requests->samples_without_record, requests->samples_inside);

	if (share <= UNKNOWN_PERCENT_MAX)
		return NULL;
	return format_text(
		"%.1f%% of the samples inside requests have an unknown latency, and count as neither slow nor typical: their requests had not ended, or their records were lost",
		share);
}
