/* tickprof diff: which functions' shares have changed, beyond the noise of sampling. */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "model/common_level.h"
#include "model/debug_info.h"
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
static void make_query(struct side *side, int which)
{
	struct filter_options *filter = &side->query.filter;
	struct words labels = { 0 };

	side->query = partial_query_from_flags(&(struct words){ &side->path, 1, 1 });
	side->profile.query = &side->query;
	for (size_t at = 0; at < filter->labels.count; at++)
		ARRAY_PUSH(&labels) = filter->labels.items[at];
	if (side_labels[which])
		ARRAY_PUSH(&labels) = side_labels[which];
	filter->labels = labels;
	if (split_time)
		*(which ? &filter->since : &filter->until) = split_time;
}

static void load_side(struct side *side, enum tkp_metric metric)
{
	struct error error;

	side->profile.metric = metric;
	if (!profile_load(&side->profile, NULL, NULL, &error))
		fail_with(&error);
	if (side->profile.total.values[slot_of(metric)] == 0)
		fail("%s has no %s; try another --metric", side->path, tkp_metrics[metric].noun);
}

static bool can_be_read_twice(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
	       (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

/* --focus and --ignore must not match an inlined function that only one side can see. A first
 * reading without them finds the modules where that could happen. */
static void hide_inlines_from_filters(const struct side sides[SIDES], enum tkp_metric metric,
				      struct common_level *level)
{
	const struct filter_options *filter = &sides[0].query.filter;
	struct common_level found = { 0 };
	struct side whole[SIDES] = { 0 };
	bool is_loaded = filter->focus.count || filter->ignore.count;
	struct error error;

	for (int which = 0; which < SIDES; which++) {
		struct query *query = &whole[which].query;

		*query = sides[which].query;
		query->filter.focus = query->filter.ignore = (struct words){ 0 };
		query->observer.log = NULL;
		whole[which].profile.query = query;
		whole[which].profile.metric = metric;
		is_loaded = is_loaded && can_be_read_twice(sides[which].path) &&
			    profile_load(&whole[which].profile, NULL, NULL, &error) &&
			    whole[which].profile.total.values[slot_of(metric)] > 0;
	}
	if (is_loaded)
		name_at_common_level(whole, metric, &found);
	if (found.without_inlines.values.count > 0) {
		sides[0].query.symbolizer->no_inline = true;
		level->without_inlines = found.without_inlines;
		found.without_inlines = (struct interner){ 0 };
	}
	common_level_free(&found);
	for (int which = 0; which < SIDES; which++) {
		profile_free(&whole[which].profile);
		tree_free(&whole[which].named);
	}
}

static bool report_regressions(const struct comparisons *all, double threshold)
{
	bool found = false;

	fflush(stdout);
	for (size_t at = 0; at < all->count; at++) {
		const struct comparison *one = &all->items[at];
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

/* The caller frees it. */
static char *name_side(const struct side *side, int which)
{
	char *name = format_text("%s", side->path);

	if (side_labels[which])
		extend_text(&name, " with ", side_labels[which]);
	if (split_time)
		extend_text(&name, which ? " after " : " before ", split_time);
	return name;
}

static void write_page(const struct words *paths, const struct side sides[SIDES],
		       const struct comparisons *all, enum tkp_metric metric)
{
	const char *const options[][2] = { { "--split", split_time },
					   { "--label-a", side_labels[0] },
					   { "--label-b", side_labels[1] } };
	char *names[SIDES] = { name_side(&sides[0], 0), name_side(&sides[1], 1) };
	char *title = format_text("%s → %s", names[0], names[1]);
	struct page_diff diff = { sides, all, .names = { names[0], names[1] } };
	struct query query = partial_query_from_flags(paths);
	struct page page = { .metric = metric, .title = title, .query = &query, .diff = &diff };

	for (size_t at = 0; at < TKP_COUNT(options); at++) {
		for (int word = 0; options[at][1] && word < 2; word++)
			ARRAY_PUSH(&diff.options) = options[at][word];
	}
	page_load_diff(&page);
	page_write(&page, flame_path);
	page_free(&page);
	free(diff.options.items);
	free(title);
	free(names[0]);
	free(names[1]);
}

static int run(const struct words *paths)
{
	enum tkp_metric metric = chosen_metric();
	double threshold = threshold_word ? parse_percent("--threshold", threshold_word) : INFINITY;
	uint64_t limit = parse_count("--limit", limit_word);
	bool divided = split_time || (side_labels[0] && side_labels[1]);
	struct comparisons all = { 0 };
	struct side sides[SIDES] = { 0 };
	struct common_level level = { 0 };
	bool regressed;

	if (paths->count > SIDES || (paths->count < SIDES && !divided))
		fail_usage(
			"diff takes two paths, or one with --split or with --label-a and --label-b");
	for (int which = 0; which < SIDES; which++) {
		sides[which].path = paths->count ? paths->items[(size_t)which % paths->count]
						 : DEFAULT_DIRECTORY;
		make_query(&sides[which], which);
	}
	hide_inlines_from_filters(sides, metric, &level);
	for (int which = 0; which < SIDES; which++)
		load_side(&sides[which], metric);
	warn_of_unused_debug_paths();
	name_at_common_level(sides, metric, &level);
	compare_sides(sides, metric, level.methods_differ, &all);
	if (!flame_path || strcmp(flame_path, "-") != 0)
		show_diff(sides, &level, &all, metric, limit);
	if (flame_path)
		write_page(paths, sides, &all, metric);
	regressed = report_regressions(&all, threshold);
	for (int which = 0; which < SIDES; which++) {
		profile_free(&sides[which].profile);
		tree_free(&sides[which].named);
		free(sides[which].query.filter.labels.items);
	}
	common_level_free(&level);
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
