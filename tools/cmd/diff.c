/* tickprof diff: which functions' shares have changed, beyond the noise of sampling. */
#include <math.h>

#include "cmd/commands.h"
#include "common/fail.h"
#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"
#include "model/debug_info.h"
#include "model/filter.h"
#include "model/functions.h"
#include "model/grouping.h"
#include "view/page.h"

/* The chance that noise alone marks any function at all. */
#define FALSE_ALARM 0.01
#define SIDES 2

static const char *clock_word = "cpu";
static const char *limit_word = "20";
static const char *threshold_word;
static const char *flame_path;
static const char *split_time;
static const char *side_labels[SIDES];

static const struct flag flags[] = {
	{ "clock", 0, "cpu|wall", "the time to compare (default: cpu)", .value = &clock_word },
	{ "limit", 'n', "N", "rows to show; 0 for all (default: 20)", .value = &limit_word },
	{ "threshold", 0, "POINTS", "exit with 3 if a share grew by more, beyond noise",
	  .value = &threshold_word },
	{ "flame", 0, "FILE", "also write a differential flame graph", .value = &flame_path },
	{ "split", 0, "TIME", "A is before this time, and B after it", .value = &split_time },
	{ "label-a", 0, "KEY=VALUE", "A is the samples with this label", .value = &side_labels[0] },
	{ "label-b", 0, "KEY=VALUE", "and B those with this one", .value = &side_labels[1] },
	{ 0 },
};

struct side {
	const char *path;
	struct profile profile;
	struct tree named;
};

/* In points. */
struct change {
	double shares[SIDES];
	double points;
	double noise;
};

struct comparison {
	string_id name;
	struct row sides[SIDES];
	struct change self;
	struct change total;
};

struct comparisons {
	struct comparison *items;
	size_t count;
	size_t capacity;
};

static void scan_side(struct side *side, int which, enum clock clock)
{
	const struct filter_options given = filter_options;
	struct words labels = { 0 };

	for (size_t at = 0; at < given.labels.count; at++)
		ARRAY_PUSH(&labels) = given.labels.items[at];
	if (side_labels[which])
		ARRAY_PUSH(&labels) = side_labels[which];
	filter_options.labels = labels;
	if (split_time)
		*(which ? &filter_options.since : &filter_options.until) = split_time;
	scan_by_name(&side->profile, &(struct words){ &side->path, 1, 1 }, parse_grouping(NULL),
		     NULL, &side->named);
	if (side->profile.total.ns[clock] == 0)
		fail("%s has no %s time; try the other --clock", side->path, clock_names[clock]);
	tree_finish(&side->named, clock);
	filter_options = given;
	free(labels.items);
}

/* How many standard deviations noise stays within, over so many tests. */
static double critical_deviations(size_t tests)
{
	double deviations = 2;

	while (erfc(deviations / M_SQRT2) * (double)tests > FALSE_ALARM)
		deviations += 0.01;
	return deviations;
}

static struct change measure(const struct side sides[SIDES], const struct weight *before,
			     const struct weight *after, enum clock clock, double deviations)
{
	const struct weight *weights[SIDES] = { before, after };
	struct change change = { 0 };
	double variance = 0;

	for (int which = 0; which < SIDES; which++)
		change.shares[which] =
			percent(weights[which]->ns[clock], sides[which].profile.total.ns[clock]);
	for (int which = 0; which < SIDES; which++) {
		const struct weight *whole = &sides[which].profile.total;
		double middle = (change.shares[0] + change.shares[1]) / 200;

		/* A function that one side never saw has no spread of its own there. */
		variance += fmax(share_variance(weights[which], whole, clock),
				 middle * (1 - middle) * whole->squares[clock] /
					 pow((double)whole->ns[clock], 2));
	}
	change.points = change.shares[1] - change.shares[0];
	change.noise = 100 * deviations * sqrt(variance);
	return change;
}

static bool is_real(const struct change *change)
{
	return fabs(change->points) > fmax(change->noise, 0.005);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct comparison *a = left;
	const struct comparison *b = right;
	double keys[][2] = {
		{ is_real(&a->self), is_real(&b->self) },
		{ !is_real(&a->self) && is_real(&a->total),
		  !is_real(&b->self) && is_real(&b->total) },
		{ fabs(a->self.points), fabs(b->self.points) },
		{ fabs(a->total.points), fabs(b->total.points) },
	};

	for (size_t at = 0; at < TKP_COUNT(keys); at++) {
		if (keys[at][0] != keys[at][1])
			return keys[at][0] < keys[at][1] ? 1 : -1;
	}
	return strcmp(string_text(a->name), string_text(b->name));
}

static void compare(const struct side sides[SIDES], enum clock clock, struct comparisons *all)
{
	struct map numbers = { 0 };
	double deviations;

	for (int which = 0; which < SIDES; which++) {
		struct rows rows = { 0 };

		rows_from_tree(&sides[which].named, &rows);
		for (const struct row *row = rows.items; row < rows.items + rows.count; row++) {
			uint32_t *number = map_at(&numbers, row->name);

			if (!*number)
				*number = (uint32_t)all->count + 1;
			ARRAY_AT(all, *number - 1).name = row->name;
			all->items[*number - 1].sides[which] = *row;
		}
		free(rows.items);
	}
	deviations = critical_deviations(2 * all->count);
	for (struct comparison *one = all->items; one < all->items + all->count; one++) {
		one->self =
			measure(sides, &one->sides[0].self, &one->sides[1].self, clock, deviations);
		one->total = measure(sides, &one->sides[0].total, &one->sides[1].total, clock,
				     deviations);
	}
	ARRAY_SORT(all, most_telling_first);
	map_free(&numbers);
}

static void print_comparison(const struct comparison *one)
{
	const struct change *telling = is_real(&one->self) ? &one->self : &one->total;
	const char *verdict = !is_real(telling) ? "noise" : telling->points > 0 ? "grew" : "shrank";

	fputs(style(!is_real(telling)	  ? STYLE_FAINT
		    : telling->points > 0 ? STYLE_RED
					  : STYLE_GREEN),
	      stdout);
	print_line_end(string_text(one->name),
		       printf("%5.1f%% %5.1f%% %+6.1f %5.1f  %+6.1f %5.1f  %-7s ",
			      one->self.shares[0], one->self.shares[1],
			      without_minus_zero(one->self.points), one->self.noise,
			      without_minus_zero(one->total.points), one->total.noise, verdict));
}

static void print_table(const struct side sides[SIDES], const struct comparisons *all,
			enum clock clock, uint64_t limit)
{
	size_t real = 0;

	for (int which = 0; which < SIDES; which++) {
		const struct weight *total = &sides[which].profile.total;

		print_line_end(sides[which].path,
			       printf("%c  %s, %s of %s time: ", 'A' + which,
				      say_number_of(total->samples, "sample", "samples").text,
				      say_duration(total->ns[clock]).text,
				      clock == CLOCK_CPU ? "CPU" : "wall"));
	}
	printf("\n%sSELF A SELF B CHANGE NOISE   TOTAL NOISE  VERDICT FUNCTION%s\n",
	       style(STYLE_BOLD), style(STYLE_PLAIN));
	for (size_t at = 0; at < all->count; at++) {
		real += is_real(&all->items[at].self) || is_real(&all->items[at].total);
		if (limit == 0 || at < limit)
			print_comparison(&all->items[at]);
	}
	printf("\n%zu of %zu functions changed beyond noise. Changes are in points of share.\n",
	       real, all->count);
}

static bool report_regressions(const struct comparisons *all, double threshold)
{
	bool found = false;

	fflush(stdout);
	for (const struct comparison *one = all->items; one < all->items + all->count; one++) {
		bool by_itself = is_real(&one->self) && one->self.points > threshold;
		const struct change *change = by_itself ? &one->self : &one->total;

		if (!is_real(change) || change->points <= threshold)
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
	enum clock clock = (enum clock)choose("--clock", clock_word, clock_names);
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
		scan_side(&sides[which], which, clock);
	}
	compare(sides, clock, &all);
	print_table(sides, &all, clock, limit);
	if (flame_path)
		write_page(sides);
	regressed = report_regressions(&all, threshold);
	for (int which = 0; which < SIDES; which++) {
		profile_free(&sides[which].profile);
		tree_free(&sides[which].named);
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
