/* tickprof report: where the time or memory went. */
#include <ctype.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "model/grouping.h"
#include "view/leaks.h"
#include "view/locks.h"
#include "view/next_steps.h"
#include "view/report.h"
#include "view/requests.h"
#include "view/slow_requests.h"
#include "view/summary.h"
#include "view/waits.h"

#define DEFAULT_LIMIT 30

static const char *sort_word;
static const char *limit_word;
static const char *least_word = "0.5";
static const char *by_word;
static const char *callers_of;
static const char *callees_of;
static bool as_tree;
static bool is_inverted;
static bool keep_idle;
static bool as_waits;
static bool as_leaks;
static bool as_requests;
static bool as_locks;

static const struct flag flags[] = {
	METRIC_FLAGS("the value to sort by"),
	{ "sort", 0, "self|total", "and which part of it (default: self)", .value = &sort_word },
	{ "limit", 'n', "N", "rows to show; 0 for all (default: 30)", .value = &limit_word },
	{ "by", 0, "GROUP",
	  "thread, process, program, service, host, label, label:KEY, module or line",
	  .value = &by_word },
	{ "tree", 0, NULL, "show the call tree", .set = &as_tree },
	{ "invert", 0, NULL, "show the tree from each function up through its callers",
	  .set = &is_inverted },
	{ "min-share", 0, "PERCENT", "smallest branch of the tree (default: 0.5)",
	  .value = &least_word },
	{ "callers", 0, "FUNCTION", "show what calls it; with --tree, to any depth",
	  .value = &callers_of },
	{ "callees", 0, "FUNCTION", "show what it calls; with --tree, to any depth",
	  .value = &callees_of },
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

static uint64_t chosen_limit(void)
{
	return limit_word ? parse_count("--limit", limit_word) : DEFAULT_LIMIT;
}

/* `own` is for a tree that is not the profile's. */
static struct named_tree load(struct profile *profile, struct grouping grouping, struct tree *own)
{
	struct named_tree named = { own, NULL };
	struct error error;
	bool ok;

	if (!groups_samples(grouping))
		ok = load_named_stacks(profile, grouping, &named, &error);
	else if (as_tree || callers_of || callees_of)
		ok = load_by_name(profile, grouping, NULL, own, &error);
	else
		ok = load_groups(profile, grouping, own, &error);
	if (!ok)
		fail_with(&error);
	tree_link(own);
	return named;
}

static void show_rows(const struct view *view, struct grouping grouping, bool by_total)
{
	char *heading = format_text("%s", group_word(grouping.kind));

	for (char *at = heading; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	if (groups_samples(grouping))
		show_groups(view, heading);
	else
		show_table(view, heading, by_total);
	free(heading);
}

/* Someone who gives no option may not know of any. */
static bool is_first_report(void)
{
	return chosen_metric() == TKP_METRIC_CPU && !by_word && !sort_word && !limit_word;
}

static void report_values(const struct words *paths)
{
	bool by_total = sort_word &&
			choose("--sort", sort_word, (const char *const[]){ "self", "total", NULL });
	double least_percent = parse_percent("--min-share", least_word);
	struct grouping grouping = choose_grouping(by_word);
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query, .metric = chosen_metric() };
	struct view view = { .profile = &profile,
			     .metric = profile.metric,
			     .limit = chosen_limit() };
	struct tree own = { 0 };
	string_id targets[2]; /* of --callers and --callees */

	if (is_inverted && callees_of)
		fail_usage("--invert shows callers; use --callers, or --callees with --tree");
	query.filter.no_idle_pools = !keep_idle && grouping.kind != BY_THREAD && !callers_of &&
				     !callees_of && !query.filter.threads.count;
	view.named = load(&profile, grouping, &own);
	targets[0] = callers_of ? find_function(&view, callers_of) : 0;
	targets[1] = callees_of ? find_function(&view, callees_of) : 0;
	show_summary(&profile);
	for (size_t at = 0; at < TKP_COUNT(targets); at++) {
		if (targets[at] && as_tree)
			show_tree(&view, least_percent, at == 0, targets[at]);
		else if (targets[at])
			show_neighbours(&view, targets[at], at == 0);
	}
	if (!callers_of && !callees_of && as_tree) {
		show_tree(&view, least_percent, is_inverted, 0);
	} else if (!callers_of && !callees_of) {
		show_rows(&view, grouping, by_total);
		if (is_first_report())
			show_next_steps(&view);
	}
	free(view.named.names);
	tree_free(&own);
	profile_free(&profile);
}

static void report_waits(const struct words *paths)
{
	uint64_t limit = chosen_limit();
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	struct error error;
	struct blame blame = { 0 };

	if (as_tree || by_word || callers_of || callees_of)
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
	uint64_t limit = chosen_limit();
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	struct error error;
	struct leaks leaks = { 0 };

	if (as_waits || as_tree || by_word || callers_of || callees_of)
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
	uint64_t limit = chosen_limit();
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	const char *given = query.filter.slower_than;
	const char *threshold = given ? given : "p99";
	struct slow_requests slow = { 0 };
	struct slowness slowness;
	struct error error;

	if (as_locks || as_leaks || as_waits || as_tree || by_word || callers_of || callees_of ||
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
	uint64_t limit = chosen_limit();
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query, .metric = TKP_METRIC_LOCK_WAIT };
	struct error error;

	if (as_leaks || as_waits || as_tree || by_word || callers_of || callees_of)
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
	as_tree |= is_inverted;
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
