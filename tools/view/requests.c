#include "view/requests.h"

#include <inttypes.h>

#include "common/terminal.h"
#include "model/json.h"
#include "model/latency_bands.h"
#include "model/request_filter.h"
#include "model/runs.h"
#include "view/shell_word.h"

#define OPEN_SHOWN 5
#define NAME_COLUMNS 32
/* p50, p90 and p99. */
#define PERCENTILES_SHOWN 3

struct listing {
	const struct known_request *items[SLOWEST_REQUESTS];
	size_t count;
};

static struct listing list_slowest(const struct requests *requests, uint64_t limit)
{
	struct listing listing;

	listing.count = requests_slowest(requests, listing.items);
	listing.count = limit ? tkp_min(listing.count, limit) : listing.count;
	return listing;
}

static struct listing list_open(const struct requests *requests, size_t limit)
{
	struct listing listing = { 0 };

	for (size_t at = 0; at < requests->still_open.count && listing.count < limit; at++) {
		if (requests->still_open.items[at].is_taken)
			listing.items[listing.count++] = &requests->still_open.items[at];
	}
	return listing;
}

static void print_counts(FILE *out, const struct profile *profile,
			 const struct request_names *names)
{
	uint64_t ended = 0;
	uint64_t open = 0;

	for (size_t at = 0; at < names->count; at++) {
		ended += names->items[at]->latencies.count;
		open += names->items[at]->open;
	}
	fprintf(out, "Requests  %s ended", say_count(ended).text);
	if (open)
		fprintf(out, " and %s still open", say_count(open).text);
	if (filter_beyond_histograms(profile))
		fputs(", before the filters", out);
	if (profile->request_use == REQUESTS_WHOLE)
		fprintf(out, ", in the flush periods of %s\n",
			say_time_range(profile->requests.counted.start_ns,
				       profile->requests.counted.end_ns)
				.text);
	else
		fputs("; see report --requests, or --slower-than p99\n", out);
}

static void print_selection(FILE *out, const struct profile *profile)
{
	const struct filter_options *options = &profile->query->filter;
	const struct known_request *single = single_request(profile);
	size_t taken = 0;

	if (single) {
		char *text = describe_request(profile, single);

		fputs("Request   ", out);
		print_text(out, text);
		fputc('\n', out);
		free(text);
		return;
	}
	for (size_t at = 0; at < profile->requests.table.count; at++)
		taken += profile->requests.table.items[at].is_taken;
	fputs("Requests  only the samples inside those", out);
	for (size_t at = 0; at < options->requests.count; at++) {
		fputs(at ? " or " : " that match ", out);
		print_text(out, options->requests.items[at]);
	}
	if (options->slower_than) {
		fputs(options->requests.count ? " and are slower than " : " slower than ", out);
		print_text(out, options->slower_than);
	}
	fputs(taken ? "; time in queues is in no sample\n" : ", and none is known\n", out);
}

void print_requests_summary(FILE *out, const struct profile *profile)
{
	struct request_names names = requests_by_count(&profile->requests);

	if (filters_requests(&profile->query->filter) && profile->request_use != REQUESTS_WHOLE)
		print_selection(out, profile);
	else if (names.count > 0)
		print_counts(out, profile, &names);
	free(names.items);
}

static void print_name(const struct request_name *name)
{
	const struct latencies *latencies = &name->latencies;
	int used = printf("%13s", say_count(latencies->count).text);

	for (int at = 0; at <= PERCENTILES_SHOWN; at++) {
		uint64_t ns = at < PERCENTILES_SHOWN
				      ? latency_percentile(latencies, percentiles[at].rank_ppm)
				      : latencies->max_ns;

		used += printf(" %9s", latencies->count ? say_duration(ns).text : "-");
	}
	used += printf(" %6s  ", say_count(name->open).text);
	print_line_end(string_text(name->text), used);
}

static void print_names(const struct requests *requests, uint64_t limit)
{
	struct request_names names = requests_by_count(requests);
	size_t shown = limit ? tkp_min(names.count, limit) : names.count;

	printf("\n%s%13s", style(STYLE_BOLD), "COUNT");
	for (int at = 0; at < PERCENTILES_SHOWN; at++)
		printf(" %9s", percentiles[at].name);
	printf(" %9s %6s  REQUEST%s\n", "MAX", "OPEN", style(STYLE_PLAIN));
	for (size_t at = 0; at < shown; at++)
		print_name(names.items[at]);
	if (shown < names.count)
		printf("(%zu more; report --limit 0 shows all)\n", names.count - shown);
	free(names.items);
}

/* The date is left out while the head's says it all. */
static struct phrase say_beginning(const struct requests *requests, uint64_t begin_ns)
{
	const size_t date = strlen("2000-01-01 ");
	struct phrase time = say_local_time(begin_ns);
	bool is_one_day =
		strncmp(say_local_time(requests->counted.start_ns).text,
			say_local_time(requests->counted.end_ns).text, date) == 0 &&
		strncmp(time.text, say_local_time(requests->counted.end_ns).text, date) == 0;
	struct phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%.*s%.8s.%03u", is_one_day ? 0 : (int)date,
		 time.text, time.text + date, (unsigned)(begin_ns % TKP_SECOND / TKP_MS));
	return phrase;
}

/* An ID is of use only whole, so the line is never cut. */
static void print_request(const struct profile *profile, const struct known_request *request)
{
	const struct label *labels;
	size_t count = profile_labels(profile, request->labels, &labels);

	printf("%12s %9s %9s  %s  ", say_beginning(&profile->requests, request->begin_ns).text,
	       say_duration(request->duration_ns).text, say_duration(request->queued_ns).text,
	       request_handle(profile, request).text);
	print_text_within(stdout, request_name_of(&profile->requests, request),
			  name_columns(NAME_COLUMNS));
	if (request->id)
		fputs("  ID ", stdout);
	print_text(stdout, string_text(request->id));
	for (size_t at = 0; at < count; at++) {
		fputs(at ? ", " : "  ", stdout);
		print_text(stdout, string_text(labels[at].key));
		putchar('=');
		print_text(stdout, string_text(labels[at].value));
	}
	if (profile->processes.count > 1) {
		fputs("  in ", stdout);
		print_text(stdout, string_text(process_title(profile, request->process)));
	}
	putchar('\n');
}

static void print_listing(const struct profile *profile, const struct listing *listing,
			  const char *title, const char *duration)
{
	if (listing->count == 0)
		return;
	printf("\n%s\n%s%*s %9s %9s  %-10s  REQUEST%s\n", title, style(STYLE_BOLD),
	       (int)strlen(say_beginning(&profile->requests, listing->items[0]->begin_ns).text),
	       "BEGAN", duration, "QUEUED", "HANDLE", style(STYLE_PLAIN));
	for (size_t at = 0; at < listing->count; at++)
		print_request(profile, listing->items[at]);
}

static void print_command(const struct profile *profile, const struct known_request *request)
{
	printf("\nTo open one, give its handle or ID:\n  tickprof report --metric wall --tree --request %s",
	       request_handle(profile, request).text);
	print_paths(stdout, &profile->query->paths);
	putchar('\n');
}

void show_requests(const struct profile *profile, uint64_t limit)
{
	struct listing slowest = list_slowest(&profile->requests, limit);
	struct listing open = list_open(&profile->requests, OPEN_SHOWN);

	print_names(&profile->requests, limit);
	print_listing(profile, &slowest, "The slowest:", "LATENCY");
	print_listing(profile, &open, "The oldest that are still open:", "AGE");
	if (slowest.count > 0 || open.count > 0)
		print_command(profile, slowest.count > 0 ? slowest.items[0] : open.items[0]);
}

static void json_name(const struct request_name *name)
{
	const struct latencies *latencies = &name->latencies;

	fputs("{\"name\": ", stdout);
	print_json_string(stdout, string_text(name->text));
	printf(", \"count\": %" PRIu64 ", \"open\": %" PRIu64, latencies->count, name->open);
	for (int at = 0; at <= PERCENTILES_SHOWN; at++) {
		bool is_max = at == PERCENTILES_SHOWN;

		printf(", \"%s_ns\": ", is_max ? "max" : percentiles[at].name);
		if (latencies->count == 0)
			fputs("null", stdout);
		else
			printf("%" PRIu64,
			       is_max ? latencies->max_ns
				      : latency_percentile(latencies, percentiles[at].rank_ppm));
	}
	putchar('}');
}

static void json_listing(const struct profile *profile, const char *key, struct listing listing)
{
	printf(",\n  \"%s\": [", key);
	for (size_t at = 0; at < listing.count; at++) {
		const struct known_request *request = listing.items[at];

		printf("%s\n   {\"handle\": \"%s\", \"name\": ", at ? "," : "",
		       request_handle(profile, request).text);
		print_json_string(stdout, request_name_of(&profile->requests, request));
		fputs(", \"id\": ", stdout);
		print_json_string(stdout, string_text(request->id));
		fputs(", \"labels\": ", stdout);
		print_json_labels(stdout, profile, request->labels);
		printf(", \"pid\": %u, \"begin_ns\": %" PRIu64 ", \"duration_ns\": %" PRIu64
		       ", \"queued_ns\": %" PRIu64 "}",
		       profile->processes.items[request->process].pid, request->begin_ns,
		       request->duration_ns, request->queued_ns);
	}
	putchar(']');
}

void show_requests_json(const struct profile *profile)
{
	const struct requests *requests = &profile->requests;
	struct request_names names;

	if (!requests->counted.end_ns)
		return;
	if (filter_beyond_histograms(profile)) {
		fputs("\n \"requests\": null,", stdout);
		return;
	}
	names = requests_by_count(requests);
	printf("\n \"requests\": {\"first_ns\": %" PRIu64 ", \"last_ns\": %" PRIu64
	       ",\n  \"names\": [",
	       requests->counted.start_ns, requests->counted.end_ns);
	for (size_t at = 0; at < names.count; at++) {
		fputs(at ? ",\n   " : "\n   ", stdout);
		json_name(names.items[at]);
	}
	putchar(']');
	json_listing(profile, "slowest", list_slowest(requests, 0));
	json_listing(profile, "oldest_open", list_open(requests, SLOWEST_REQUESTS));
	fputs("},", stdout);
	free(names.items);
}
