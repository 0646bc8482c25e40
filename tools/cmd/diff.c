/* tickprof diff: which functions' shares have changed, beyond the noise of sampling. */
#include <math.h>
#include <stdio.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "model/grouping.h"
#include "view/diff.h"
#include "view/page.h"

static const char *limit_word = "20";
static const char *threshold_word;
static const char *flame_path;
static const char *split_time;
static const char *side_labels[SIDES];

static const struct flag flags[] = {
	METRIC_FLAGS("the value to compare"),
	{ "limit", 'n', "N", "rows to show; 0 for all (default: 20)", .value = &limit_word },
	{ "threshold", 0, "POINTS", "exit with 3 if a share grew by more, beyond noise",
	  .value = &threshold_word },
	{ "flame", 0, "FILE", "also write a differential flame graph", .value = &flame_path },
	{ "split", 0, "TIME", "A is before this time, and B after it", .value = &split_time },
	{ "label-a", 0, "KEY=VALUE", "A is the samples with this label", .value = &side_labels[0] },
	{ "label-b", 0, "KEY=VALUE", "and B those with this one", .value = &side_labels[1] },
	{ 0 },
};

/* The side's query gets its own array of labels, which the caller frees. */
static void load_side(struct side *side, int which, enum tkp_metric metric)
{
	struct filter_options *filter = &side->query.filter;
	struct words labels = { 0 };
	struct error error;

	side->query = query_from_flags(&(struct words){ &side->path, 1, 1 });
	side->profile.query = &side->query;
	for (size_t at = 0; at < filter->labels.count; at++)
		ARRAY_PUSH(&labels) = filter->labels.items[at];
	if (side_labels[which])
		ARRAY_PUSH(&labels) = side_labels[which];
	filter->labels = labels;
	if (split_time)
		*(which ? &filter->since : &filter->until) = split_time;
	if (!load_by_name(&side->profile, GROUP_BY_FUNCTION, NULL, &side->named, &error))
		fail_with(&error);
	if (side->profile.total.values[metric] == 0)
		fail("%s has no %s; try another --metric", side->path, tkp_metrics[metric].noun);
	tree_finish(&side->named, metric);
}

static bool report_regressions(const struct comparisons *all, double threshold)
{
	bool found = false;

	fflush(stdout);
	for (const struct comparison *one = all->items; one < all->items + all->count; one++) {
		bool by_itself = is_significant(&one->self) && one->self.points > threshold;
		const struct change *change = by_itself ? &one->self : &one->total;

		if (!is_significant(change) || change->points <= threshold)
			continue;
		notice("regression: %s grew from %.1f%% to %.1f%% (%s)", string_text(one->name),
		       change->shares[0], change->shares[1], by_itself ? "self" : "total");
		found = true;
	}
	return found;
}

static void write_page(const struct side sides[SIDES])
{
	char *title = format_text("%s → %s", sides[0].path, sides[1].path);
	struct page page = { 0 };

	for (uint32_t which = 0; which < SIDES; which++)
		page_add_side(&page, which, &sides[which].named);
	page_write(&page, &sides[1].profile, title, flame_path);
	free(title);
}

static int run(const struct words *paths)
{
	enum tkp_metric metric = chosen_metric();
	double threshold = threshold_word ? parse_percent("--threshold", threshold_word) : INFINITY;
	uint64_t limit = parse_count("--limit", limit_word);
	bool divided = split_time || (side_labels[0] && side_labels[1]);
	struct comparisons all = { 0 };
	struct side sides[SIDES] = { 0 };
	bool regressed;

	if (paths->count > SIDES || (paths->count < SIDES && !divided))
		fail_usage(
			"diff takes two paths, or one with --split or with --label-a and --label-b");
	for (int which = 0; which < SIDES; which++) {
		sides[which].path = paths->count ? paths->items[(size_t)which % paths->count]
						 : DEFAULT_DIRECTORY;
		load_side(&sides[which], which, metric);
	}
	compare_sides(sides, metric, &all);
	show_diff(sides, &all, metric, limit);
	if (flame_path)
		write_page(sides);
	regressed = report_regressions(&all, threshold);
	for (int which = 0; which < SIDES; which++) {
		profile_free(&sides[which].profile);
		tree_free(&sides[which].named);
		free(sides[which].query.filter.labels.items);
	}
	free(all.items);
	return regressed ? STATUS_REGRESSION : STATUS_OK;
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "[OPTION...] A B",
	.summary = "which functions grew or shrank between two profiles",
	.details = "Compares each function's share of A's time with its share of B's, by name.",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
