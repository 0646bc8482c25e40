/* tickprof report: where the time or memory went. */
#include "view/report.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "model/grouping.h"
#include "view/leaks.h"
#include "view/locks.h"
#include "view/requests.h"
#include "view/slow_requests.h"
#include "view/summary.h"
#include "view/waits.h"

static const char *sort_word = "self";
static const char *limit_word = "30";
static const char *least_word = "0.5";
static const char *group_word;
static const char *callers_of;
static const char *callees_of;
static bool as_tree;
static bool keep_idle;
static bool as_waits;
static bool as_leaks;
static bool as_requests;
static bool as_locks;

static const struct flag flags[] = {
	METRIC_FLAGS("the value to sort by"),
	{ "sort", 0, "self|total", "and which part of it (default: self)", .value = &sort_word },
	{ "limit", 'n', "N", "rows to show; 0 for all (default: 30)", .value = &limit_word },
	{ "by", 0, "GROUP", "thread, process, label, label:KEY, module or line",
	  .value = &group_word },
	{ "tree", 0, NULL, "show the call tree", .set = &as_tree },
	{ "min-share", 0, "PERCENT", "smallest branch of the tree (default: 0.5)",
	  .value = &least_word },
	{ "callers", 0, "FUNCTION", "show what calls it", .value = &callers_of },
	{ "callees", 0, "FUNCTION", "show what it calls", .value = &callees_of },
	{ "waits", 0, NULL, "show why each stack waited; needs record --sched", .set = &as_waits },
	{ "leaks", 0, NULL, "show the stacks that kept growing; needs record --heap",
	  .set = &as_leaks },
	{ "requests", 0, NULL, "show requests' latencies, and why the slow ones are slow",
	  .set = &as_requests },
	{ "locks", 0, NULL, "show each lock's waiters and holders; needs record --locks",
	  .set = &as_locks },
	{ "keep-idle", 0, NULL, "do not leave out pools of idle threads", .set = &keep_idle },
	{ 0 },
};

static void report_values(const struct words *paths)
{
	static const char *const headings[] = { "FUNCTION", "THREAD", "PROCESS",
						"LABEL",    "MODULE", "LINE" };
	bool by_total = choose("--sort", sort_word, (const char *const[]){ "self", "total", NULL });
	double least_percent = parse_percent("--min-share", least_word);
	struct grouping grouping = choose_grouping(group_word);
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query, .metric = chosen_metric() };
	struct error error;
	struct tree named = { 0 };
	struct view view = { &named, &profile, profile.metric, parse_count("--limit", limit_word) };
	string_id caller_target;
	string_id callee_target;

	query.filter.no_idle_pools = !keep_idle && grouping.kind != BY_THREAD && !callers_of &&
				     !callees_of && !query.filter.threads.count;
	if (!load_by_name(&profile, grouping, NULL, &named, &error))
		fail_with(&error);
	tree_finish(&named, view.metric);
	caller_target = callers_of ? find_function(&view, callers_of) : 0;
	callee_target = callees_of ? find_function(&view, callees_of) : 0;
	show_summary(&profile);
	if (caller_target)
		show_neighbours(&view, caller_target, true);
	if (callee_target)
		show_neighbours(&view, callee_target, false);
	if (as_tree)
		show_tree(&view, least_percent);
	else if (groups_samples(grouping) && !caller_target && !callee_target)
		show_groups(&view, headings[grouping.kind]);
	else if (!caller_target && !callee_target)
		show_table(&view, headings[grouping.kind], by_total);
	tree_free(&named);
	profile_free(&profile);
}

static void report_waits(const struct words *paths)
{
	uint64_t limit = parse_count("--limit", limit_word);
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	struct error error;
	struct blame blame = { 0 };

	if (as_tree || group_word || callers_of || callees_of)
		fail_usage("--waits has one view; narrow it with --thread, --label or --focus");
	if (!is_time_metric(chosen_metric()))
		fail_usage("--waits shows time; leave out --%s", metric_option.flag);
	if (!blame_waits(&blame, &profile, &error))
		fail_with(&error);
	show_summary(&profile);
	show_waits(&blame, limit);
	blame_free(&blame);
	profile_free(&profile);
}

static void report_leaks(const struct words *paths)
{
	uint64_t limit = parse_count("--limit", limit_word);
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	struct error error;
	struct leaks leaks = { 0 };

	if (as_waits || as_tree || group_word || callers_of || callees_of)
		fail_usage("--leaks has one view; narrow it with --thread, --label or --focus");
	if (metric_option.word && chosen_metric() != TKP_METRIC_LIVE)
		fail_usage("--leaks shows live bytes; leave out --%s", metric_option.flag);
	if (!find_leaks(&leaks, &profile, &error))
		fail_with(&error);
	show_summary(&profile);
	show_leaks(&leaks, &profile, limit);
	leaks_free(&leaks);
	profile_free(&profile);
}

static void report_requests(const struct words *paths)
{
	uint64_t limit = parse_count("--limit", limit_word);
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	const char *given = query.filter.slower_than;
	const char *threshold = given ? given : "p99";
	struct slow_requests slow = { 0 };
	struct slowness slowness;
	struct error error;

	if (as_locks || as_leaks || as_waits || as_tree || group_word || callers_of || callees_of ||
	    metric_option.word)
		fail_usage(
			"--requests has one view; for any other, leave it out and use --slower-than or --request");
	/* The typical requests' samples are needed too, whatever their threads. */
	query.filter.slower_than = NULL;
	query.filter.no_idle = false;
	if (!parse_slowness(threshold, &slowness, &error) ||
	    !find_slow_requests(&slow, &profile, slowness, &error))
		fail_with(&error);
	show_summary(&profile);
	show_requests(&profile, limit);
	if (given || slow.names.count > 0)
		show_slow_requests(&slow, &profile, threshold, given ? limit : 1);
	slow_requests_free(&slow);
	profile_free(&profile);
}

static void report_locks(const struct words *paths)
{
	uint64_t limit = parse_count("--limit", limit_word);
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query, .metric = TKP_METRIC_LOCK_WAIT };
	struct error error;

	if (as_leaks || as_waits || as_tree || group_word || callers_of || callees_of)
		fail_usage("--locks has one view; narrow it with --thread, --label or --focus");
	if (metric_option.word && !is_lock_metric(chosen_metric()))
		fail_usage("--locks shows waits for locks; leave out --%s", metric_option.flag);
	if (!profile_load(&profile, NULL, NULL, &error))
		fail_with(&error);
	show_summary(&profile);
	show_locks(&profile, limit);
	profile_free(&profile);
}

static int run(const struct words *paths)
{
	(as_requests ? report_requests
	 : as_locks  ? report_locks
	 : as_leaks  ? report_leaks
	 : as_waits  ? report_waits
		     : report_values)(paths);
	return STATUS_OK;
}

const struct command report_command = {
	.name = "report",
	.arguments = "[OPTION...] [PATH...]",
	.summary = "where the time or memory went, as a table or a tree",
	.details = "Shows where the time or memory went in each PATH (default: tickprof-data).",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
