#include "view/page_json.h"

#include <inttypes.h>

#include "common/text.h"
#include "model/latency_bands.h"
#include "model/request_filter.h"
#include "view/heap.h"
#include "view/locks.h"
#include "view/shell_word.h"
#include "view/summary.h"
#include "view/unknown.h"

#define PATHS_MAX 20
#define HISTOGRAMS_MAX 50

struct list {
	FILE *out;
	size_t count;
};

static struct list begin_list(FILE *out, const char *name)
{
	print_field_name(out, name);
	fputc('[', out);
	return (struct list){ .out = out };
}

static FILE *next_item(struct list *list)
{
	fputs(list->count++ ? "," : "", list->out);
	return list->out;
}

/* Frees the line, which may be NULL. */
static void add_notice(struct list *list, char *line)
{
	if (line)
		print_json_string(next_item(list), line);
	free(line);
}

static void print_notices(FILE *out, const struct profile *profile)
{
	struct list list = begin_list(out, "notices");
	char *line;

	for (enum unknown_cause cause = 0; cause < UNKNOWN_CAUSES; cause++)
		add_notice(&list, explain_unknown(profile, cause));
	add_notice(&list, explain_open_waits(profile));
	add_notice(&list, explain_resident(profile));
	add_notice(&list, explain_unknown_latencies(&profile->requests));
	add_notice(&list, explain_runnable(profile));
	for (uint32_t at = 0; (line = notices_line(&profile->notices, at, NOTICES_SHOWN)); at++)
		add_notice(&list, line);
	fputc(']', out);
}

static void print_metrics(FILE *out, const struct page *page)
{
	struct metric_list metrics = page->diff ? (struct metric_list){ { page->metric }, 1 }
						: metrics_in(page->profile);
	struct list list = begin_list(out, "metrics");

	for (size_t at = 0; at < metrics.count; at++) {
		const struct tkp_metric_info *metric = &tkp_metrics[metrics.items[at]];

		fprintf(next_item(&list),
			"{\"name\":\"%s\",\"title\":\"%s\",\"noun\":\"%s\",\"unit\":\"%s\"}",
			metric->name, metric->title, metric->noun,
			tkp_units[metric->unit].pprof_name);
	}
	fprintf(out, "],\"firstMetric\":\"%s\"", tkp_metrics[page->metric].name);
}

static void print_edges(FILE *out, const struct page *page)
{
	struct list list = begin_list(out, "edges");

	fprintf(next_item(&list), "%" PRIu64, page->span.start_ns / TKP_MS);
	for (uint32_t column = 1; column < page->columns.count; column++)
		fprintf(next_item(&list), "%" PRIu64,
			column_start(&page->columns, column) / TKP_MS);
	fprintf(next_item(&list), "%" PRIu64 "]", (page->span.end_ns + TKP_MS - 1) / TKP_MS);
}

static void add_option(void *context, const char *flag, const char *value)
{
	FILE *out = next_item(context);

	fprintf(out, "[\"%s\"%s", flag, value ? "," : "");
	if (value)
		print_json_string(out, value);
	fputc(']', out);
}

/* A time may be relative to the present, so the page is given the range that they came to. */
static void add_unless_time(void *context, const char *flag, const char *value)
{
	if (strcmp(flag, "--since") != 0 && strcmp(flag, "--until") != 0 &&
	    strcmp(flag, "--at") != 0)
		add_option(context, flag, value);
}

static void print_command(FILE *out, const struct page *page)
{
	const struct words *paths = &page->query->paths;
	struct span range = page->profile->requests.range;
	struct list list = begin_list(out, "options");

	each_query_option(page->query, page->diff ? add_option : add_unless_time, &list);
	for (size_t at = 0; page->diff && at < page->diff->options.count; at += 2)
		add_option(&list, page->diff->options.items[at], page->diff->options.items[at + 1]);
	if (!page->diff && range.start_ns > 0)
		fprintf(next_item(&list), "[\"--since\",\"@%" PRIu64 "\"]", range.start_ns);
	if (!page->diff && range.end_ns < UINT64_MAX)
		fprintf(next_item(&list), "[\"--until\",\"@%" PRIu64 "\"]", range.end_ns);
	fputc(']', out);
	print_field_name(out, "hasDividedTime");
	fputs(page->profile->has_divided_time ? "true" : "false", out);
	list = begin_list(out, "paths");
	for (size_t at = 0; paths->count <= PATHS_MAX && at < paths->count; at++)
		print_json_string(next_item(&list), paths->items[at]);
	fputs(paths->count > PATHS_MAX ? "\"PATH...\"]" : "]", out);
}

static void print_histogram(FILE *out, const char *name, const struct latencies *latencies,
			    bool has_percentiles)
{
	struct list list;

	fputs("{\"name\":", out);
	if (name)
		print_json_string(out, name);
	else
		fputs("null", out);
	list = begin_list(out, "buckets");
	for (size_t at = 0; at < latencies->buckets.count; at++) {
		const struct latency_bucket *bucket = &latencies->buckets.items[at];

		fprintf(next_item(&list), "[%" PRIu64 ",%" PRIu64 "]",
			tkp_min((bucket->low_ns + bucket->high_ns) / 2, latencies->max_ns),
			bucket->count);
	}
	fputc(']', out);
	list = begin_list(out, "percentiles");
	for (int at = 0; has_percentiles && latencies->count && at < PERCENTILES; at++)
		fprintf(next_item(&list), "[\"%s\",%" PRIu64 "]", percentiles[at].name,
			percentile_edge(latencies, percentiles[at].rank_ppm));
	fputs("]}", out);
}

/* A second --slower-than could not be given beside the command's own. */
static void print_requests(FILE *out, const struct page *page)
{
	const struct requests *requests = &page->profile->requests;
	bool is_offered =
		!page->diff && !page->query->filter.slower_than && requests->table.count > 0;
	struct request_names names = requests_by_count(requests);
	struct latencies all = all_latencies(requests);
	struct list list = begin_list(out, "latencyEdges");

	for (size_t at = 0; is_offered && at < requests->band_edges.count; at++)
		fprintf(next_item(&list), "%" PRIu64, requests->band_edges.items[at]);
	fputc(']', out);
	list = begin_list(out, "histograms");
	if (is_offered && all.count)
		print_histogram(next_item(&list), NULL, &all, true);
	for (size_t at = 0; is_offered && all.count && at < tkp_min(names.count, HISTOGRAMS_MAX);
	     at++)
		print_histogram(next_item(&list), string_text(names.items[at]->text),
				&names.items[at]->latencies, at < NAMES_WITH_PERCENTILES);
	fputc(']', out);
	free(all.buckets.items);
	free(names.items);
}

static void print_diff(FILE *out, const struct page *page)
{
	const struct side *sides = page->diff->sides;
	struct list list = begin_list(out, "sides");

	for (int which = 0; which < SIDES; which++) {
		fprintf(next_item(&list), "{\"samples\":%" PRIu64 ",\"allowance\":%.5g,\"name\":",
			sides[which].profile.total.samples,
			allowance_where_lower(sides, which, page->metric));
		print_json_string(out, page->diff->names[which]);
		fputc('}', out);
	}
	fprintf(out, "],\"deviations\":%.2f",
		critical_deviations(tkp_max(2 * page->diff->comparisons->count,
					    page->diff_stacks.nodes.count)));
}

static void print_summary(FILE *out, const struct page *page)
{
	char *text = summary_text(page->profile);

	if (page->diff) {
		char *first = summary_text(&page->diff->sides[0].profile);
		char *both = format_text("A\n%s\nB\n%s", first, text);

		free(first);
		free(text);
		text = both;
	}
	print_field_name(out, "summary");
	print_json_string(out, text);
	free(text);
}

void print_page_facts(FILE *out, const struct page *page)
{
	print_summary(out, page);
	print_notices(out, page->profile);
	print_metrics(out, page);
	print_edges(out, page);
	print_command(out, page);
	print_requests(out, page);
	if (page->diff)
		print_diff(out, page);
}
