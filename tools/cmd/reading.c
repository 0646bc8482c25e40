#include "cmd/reading.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fail.h"
#include "common/progress.h"
#include "model/debug_cache.h"
#include "model/debug_info.h"
#include "model/request_filter.h"
#include "settings/parse.h"

static struct filter_options filter;
static struct symbolizer symbolizer;
static struct progress progress;

const struct flag filter_flags[] = {
	{ "since", 0, "TIME", "from 14:02, \"2026-03-01 14:02\", 5m (ago), +30s",
	  .value = &filter.since },
	{ "until", 0, "TIME", "up to such a time", .value = &filter.until },
	{ "at", 0, "TIME", "only that day, minute or second", .value = &filter.at },
	{ "thread", 0, "TID|NAME", "only these threads; * and ? match", .values = &filter.threads },
	{ "process", 0, "PID|NAME", "only these processes, services or runs",
	  .values = &filter.processes },
	{ "host", 0, "NAME", "only processes on these hosts", .values = &filter.hosts },
	{ "program", 0, "NAME", "only processes of these executables", .values = &filter.programs },
	{ "label", 0, "KEY=VALUE", "only samples with this label", .values = &filter.labels },
	{ "focus", 0, "REGEX", "only stacks with such a function", .values = &filter.focus },
	{ "ignore", 0, "REGEX", "no stacks with such a function", .values = &filter.ignore },
	{ "slower-than", 0, "TIME|pNN", "only inside such requests: 30ms, p99",
	  .value = &filter.slower_than },
	{ "request", 0, "NAME|ID", "only inside requests with this name, ID or handle",
	  .values = &filter.requests },
	{ "no-idle", 0, NULL, "no threads that hardly ever ran", .set = &filter.no_idle },
	{ 0 },
};

const struct flag debug_info_flags[] = {
	{ "debug-path", 0, "DIR", "also look here for binaries and debug files",
	  .values = &symbolizer.files.search_path },
	{ "no-inline", 0, NULL, "count inlined functions as their callers",
	  .set = &symbolizer.no_inline },
	{ "no-debug-info", 0, NULL, "use only the names in the profile",
	  .set = &symbolizer.no_debug_info },
	{ 0 },
};

struct metric_option metric_option;

void metric_option_init(void)
{
	for (int metric = 0; metric < TKP_METRICS; metric++)
		metric_option.choices[metric] = tkp_metrics[metric].name;
}

enum tkp_metric chosen_metric(void)
{
	enum tkp_metric metric;
	struct error error;
	char flag[16];

	if (!metric_option.word)
		return TKP_METRIC_CPU;
	snprintf(flag, sizeof flag, "--%s", metric_option.flag);
	metric = (enum tkp_metric)choose(flag, metric_option.word, metric_option.choices);
	if (!request_filter_allows(&filter, metric, &error))
		fail_with(&error);
	return metric;
}

static void print_message(void *context, bool is_warning, const char *message)
{
	(void)context;
	progress_clear();
	notice("%s%s", is_warning ? "warning: " : "", message);
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	progress_show(context, done, total);
}

static void end_progress(void *context)
{
	progress_clear();
	*(struct progress *)context = (struct progress){ 0 };
}

void warn_of_unused_debug_paths(void)
{
	static bool has_warned;
	const struct words *paths = &symbolizer.files.search_path;

	if (has_warned || symbolizer.no_debug_info || symbolizer.error)
		return;
	has_warned = true;
	for (size_t at = 0; at < paths->count; at++) {
		if (!debug_path_has_matched(&symbolizer.files, at))
			notice("warning: --debug-path %s matched nothing: %s", paths->items[at],
			       access(paths->items[at], R_OK) == 0
				       ? "no file there has the build ID of a module in the profile"
				       : strerror(errno));
	}
}

static void end_reading(void *context)
{
	end_progress(context);
	warn_of_unused_debug_paths();
}

uint64_t chosen_cache_bytes(void)
{
	const char *value = getenv("TICKPROF_CACHE");
	uint64_t bytes = DEBUG_CACHE_DEFAULT_BYTES;

	if (value && *value && !tkp_parse_size(value, &bytes))
		fail_usage(
			"TICKPROF_CACHE takes a size such as 500M, or 0 for no cache, not \"%s\"",
			value);
	return bytes;
}

struct query partial_query_from_flags(const struct words *paths)
{
	symbolizer.files.cache_bytes = chosen_cache_bytes();
	symbolizer.files.may_download = true;
	return (struct query){
		.paths = *paths,
		.filter = filter,
		.symbolizer = &symbolizer,
		.observer = { print_message, show_progress, end_progress, &progress },
	};
}

struct query query_from_flags(const struct words *paths)
{
	struct query query = partial_query_from_flags(paths);

	query.observer.finished = end_reading;
	return query;
}

struct grouping choose_grouping(const char *word)
{
	struct grouping grouping;
	struct error error;

	if (!parse_grouping(word, &grouping, &error))
		fail_with(&error);
	return grouping;
}

void fail_with(const struct error *error)
{
	if (error->is_usage)
		fail_usage("%s", error->message);
	fail("%s", error->message);
}
