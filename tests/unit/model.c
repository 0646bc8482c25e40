/* The command's filters, groups and margins, on small profiles. */
#include <math.h>
#include <unistd.h>

#include "model/debug_info.h"
#include "model/filter.h"
#include "model/functions.h"
#include "model/grouping.h"
#include "model/margin.h"
#include "model_input.h"

#define WORDS(...)                                                                                 \
	{                                                                                          \
		.items = (const char *[]){ __VA_ARGS__ },                                          \
		.count = sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(const char *)            \
	}
#define FILTER(...) ((struct filter_options){ __VA_ARGS__ })
#define NO_FILTER FILTER(0)
#define assert_close(value, expected) assert_true(fabs((value) - (expected)) < 1e-9)

static const struct run shop_runs[] = {
	{ 1, "main", "main;parse;copy", 40, 40, "/a" },
	{ 2, "worker-1", "main;render;copy", 20, 10, "/b" },
	{ 3, "worker-2", "main;render", 40, 4, NULL },
	{ 0 },
};
static const struct run cron_runs[] = { { 7, "main", "main;sweep", 8, 8, "/a" }, { 0 } };
static const struct input_process shop[] = { { 100, "shop", "1", shop_runs, false },
					     { 200, "cron", "2", cron_runs, false } };

struct loaded {
	struct symbolizer symbolizer;
	struct query query;
	struct profile profile;
	struct tree named;
};

static void load(struct loaded *loaded, const struct input_process *processes, size_t count,
		 struct filter_options filter, const char *by)
{
	char *path = input_write(processes, count);
	struct grouping grouping;
	struct error error;

	*loaded = (struct loaded){ .query = { WORDS(path), filter,
					      .symbolizer = &loaded->symbolizer },
				   .profile = { .query = &loaded->query, .may_be_empty = true } };
	assert_true(parse_grouping(by, &grouping, &error));
	assert_true(load_by_name(&loaded->profile, grouping, NULL, &loaded->named, &error));
	tree_finish(&loaded->named, TKP_METRIC_CPU);
	input_remove(path);
}

static void unload(struct loaded *loaded)
{
	profile_free(&loaded->profile);
	tree_free(&loaded->named);
}

struct listing {
	const struct tree *tree;
	char *text;
};

static bool list_node(void *context, uint32_t number, size_t depth)
{
	struct listing *listing = context;
	const struct node *node = &listing->tree->nodes.items[number];
	char *item = format_text(
		"%.*s%s %g/%g", (int)depth, ">>>>", string_text(node->key),
		(double)tree_total(listing->tree, number)->values[TKP_METRIC_CPU] / TKP_MS,
		(double)tree_total(listing->tree, number)->values[TKP_METRIC_WALL] / TKP_MS);

	extend_text(&listing->text, " ", item);
	free(item);
	return true;
}

/* `expected` lists the tree depth first, as "name CPU/WALL" in milliseconds, with a ">" for each
 * level below the first. */
static void check_tree(const struct input_process *processes, size_t count,
		       struct filter_options filter, const char *by, const char *expected)
{
	struct loaded loaded;
	struct listing listing = { &loaded.named, NULL };

	load(&loaded, processes, count, filter, by);
	tree_walk(&loaded.named, &(struct tree_visitor){ .enter = list_node, .context = &listing });
	assert_string_equal(listing.text ? listing.text : "", expected);
	free(listing.text);
	unload(&loaded);
}

static void check_filter(struct filter_options filter, const char *expected)
{
	check_tree(shop, TKP_COUNT(shop), filter, NULL, expected);
}

static void check_groups(const char *by, const char *expected)
{
	check_tree(shop, TKP_COUNT(shop), FILTER(.ignore = WORDS("copy")), by, expected);
}

TEST(equal_stacks_of_two_processes_are_merged)
{
	check_filter(NO_FILTER,
		     "main 62/108 >parse 40/40 >>copy 40/40 >render 14/60 >>copy 10/20 >sweep 8/8");
}

TEST(a_time_range_cuts_samples_in_proportion)
{
	check_filter(FILTER(.since = "@1700000000.030", .until = "@1700000000.070"),
		     "main 21/40 >render 11/30 >>copy 10/20 >parse 10/10 >>copy 10/10");
	check_filter(FILTER(.since = "2023-11-14T22:13:20.080Z"), "main 2/20 >render 2/20");
	check_filter(FILTER(.at = "2023-11-14 22:13:20.05 UTC"),
		     "main 5/10 >render 5/10 >>copy 5/10");
	check_filter(FILTER(.since = "@1700000001"), "");
}

TEST(threads_and_processes_are_chosen_by_id_or_by_pattern)
{
	check_filter(FILTER(.threads = WORDS("worker-?")), "main 14/60 >render 14/60 >>copy 10/20");
	check_filter(FILTER(.threads = WORDS("3", "7")), "main 12/48 >sweep 8/8 >render 4/40");
	check_filter(FILTER(.processes = WORDS("200")), "main 8/8 >sweep 8/8");
	check_filter(FILTER(.processes = WORDS("sh*"), .threads = WORDS("main")),
		     "main 40/40 >parse 40/40 >>copy 40/40");
}

TEST(values_of_one_label_are_alternatives_and_different_keys_must_all_match)
{
	check_filter(FILTER(.labels = WORDS("route=/b", "route=/c")),
		     "main 10/20 >render 10/20 >>copy 10/20");
	check_filter(FILTER(.labels = WORDS("route=/a", "version=2")), "main 8/8 >sweep 8/8");
	check_filter(FILTER(.labels = WORDS("route", "version=1")),
		     "main 50/60 >parse 40/40 >>copy 40/40 >render 10/20 >>copy 10/20");
	check_filter(FILTER(.labels = WORDS("rout")), "");
}

TEST(focus_and_ignore_match_any_frame_and_ignore_prevails)
{
	check_filter(FILTER(.focus = WORDS("^ren")), "main 14/60 >render 14/60 >>copy 10/20");
	check_filter(FILTER(.ignore = WORDS("parse", "render")), "main 8/8 >sweep 8/8");
	check_filter(FILTER(.focus = WORDS("copy"), .ignore = WORDS("parse")),
		     "main 10/20 >render 10/20 >>copy 10/20");
}

TEST(idle_pools_are_left_out_but_a_thread_that_waits_alone_is_not)
{
	static const struct run runs[] = {
		{ 1, "busy", "work", 1000, 2, NULL },	{ 2, "pool", "wait", 1000, 1, NULL },
		{ 3, "pool", "wait", 1000, 0, NULL },	{ 4, "stuck", "lock", 900, 0, NULL },
		{ 5, "request", "read", 800, 0, "/a" }, { 0 },
	};
	const struct input_process server = { 100, "shop", "1", runs, false };

	check_tree(&server, 1, FILTER(.no_idle_pools = true), NULL,
		   "work 2/1000 lock 0/900 read 0/800");
	check_tree(&server, 1, FILTER(.no_idle = true), NULL, "work 2/1000 read 0/800");
	check_tree(&server, 1, FILTER(.no_idle_pools = true, .threads = WORDS("pool")), NULL,
		   "wait 1/2000");
}

TEST(groups_of_samples_become_the_first_level)
{
	check_groups(
		"thread",
		"main (7) 8/8 >main 8/8 >>sweep 8/8 worker-2 (3) 4/40 >main 4/40 >>render 4/40");
	check_groups(
		"process",
		"cron (200) 8/8 >main 8/8 >>sweep 8/8 shop (100) 4/40 >main 4/40 >>render 4/40");
	check_groups("label",
		     "route=/a 8/8 >main 8/8 >>sweep 8/8 [no label] 4/40 >main 4/40 >>render 4/40");
	check_groups("label:route",
		     "/a 8/8 >main 8/8 >>sweep 8/8 [no label] 4/40 >main 4/40 >>render 4/40");
	check_groups("label=version",
		     "2 8/8 >main 8/8 >>sweep 8/8 1 4/40 >main 4/40 >>render 4/40");
}

TEST(grouping_by_line_or_module_renames_frames)
{
	check_groups("line", "shop.c:1 (main) 12/48 >shop.c:2 (sweep) 8/8 >shop.c:4 (render) 4/40");
	check_groups("module", "[explicit frames] 12/48 >[explicit frames] 12/48");
}

TEST(a_recursive_function_counts_once_in_its_total)
{
	static const struct run runs[] = { { 1, "main", "walk;visit;walk", 30, 30, NULL },
					   { 1, "main", "walk;visit", 50, 10, NULL },
					   { 0 } };
	struct rows rows = { 0 };
	struct loaded loaded;

	load(&loaded, &(struct input_process){ 100, "shop", "1", runs, false }, 1, NO_FILTER, NULL);
	rows_from_tree((struct named_tree){ &loaded.named, NULL }, &rows);
	assert_int_equal(rows.count, 2);
	rows_sort(&rows, TKP_METRIC_CPU, false);
	assert_string_equal(string_text(rows.items[0].name), "walk");
	assert_int_equal(rows.items[0].self.values[TKP_METRIC_CPU], 30 * TKP_MS);
	assert_int_equal(rows.items[0].total.values[TKP_METRIC_CPU], 40 * TKP_MS);
	rows_sort(&rows, TKP_METRIC_WALL, false);
	assert_string_equal(string_text(rows.items[0].name), "visit");
	free(rows.items);
	unload(&loaded);
}

static const struct run quarter_runs[] = { { 1, "main", "large", 300, 300, NULL },
					   { 1, "main", "small", 100, 100, NULL },
					   { 0 } };

TEST(the_margin_of_equal_samples_is_kolmogorovs)
{
	struct loaded loaded;
	const struct tree *named = &loaded.named;

	load(&loaded, &(struct input_process){ 100, "shop", "1", quarter_runs, true }, 1, NO_FILTER,
	     NULL);
	assert_int_equal(loaded.profile.total.samples, 400);
	assert_close(profile_margin(&loaded.profile, TKP_METRIC_CPU), 136 / sqrt(400));
	assert_close(400 * share_variance(tree_total(named, named->links->first_child),
					  tree_total(named, 0), TKP_METRIC_CPU),
		     0.25);
	unload(&loaded);
}

TEST(a_run_of_samples_is_uncertain_by_one_period)
{
	struct loaded loaded;

	load(&loaded, &(struct input_process){ 100, "shop", "1", quarter_runs, false }, 1,
	     NO_FILTER, NULL);
	assert_close(loaded.profile.total.squares[TKP_METRIC_WALL], 2e12);
	assert_close(profile_margin(&loaded.profile, TKP_METRIC_WALL), 100 * 3.0 / 400);
	unload(&loaded);
}

#define TRIALS 4000
#define LEAVES_MAX 20

/* Leaf N is called by leaf N - 1, so the total shares are the sums from each leaf on. */
struct shape {
	unsigned leaves;
	double first_share; /* the other leaves divide the rest equally */
	double lost_share;  /* of all time; it is taken from the first leaf */
	unsigned samples;
	bool in_runs; /* equal neighbours are one record, as the library writes them */
};

static double true_share(const struct shape *shape, unsigned leaf)
{
	return leaf ? (1 - shape->first_share) / (shape->leaves - 1) : shape->first_share;
}

static unsigned draw_leaf(const struct shape *shape, uint64_t *seed)
{
	double point = (double)(tkp_mix(++*seed) >> 11) / 0x1p53;
	unsigned leaf = 0;

	point = shape->lost_share + point * (1 - shape->lost_share);
	while (leaf + 1 < shape->leaves && point >= true_share(shape, leaf))
		point -= true_share(shape, leaf++);
	return leaf;
}

static void draw_profile(const struct shape *shape, uint64_t *seed, struct profile *profile,
			 struct weight *leaves)
{
	const struct process process = { .period_ns = TKP_MS, .wall_period_ns = TKP_MS };
	uint64_t lost_ns =
		(uint64_t)(1e6 * shape->samples * shape->lost_share / (1 - shape->lost_share));
	unsigned next = draw_leaf(shape, seed);

	for (unsigned drawn = 0; drawn < shape->samples;) {
		struct weight run = { 0 };
		unsigned leaf = next;

		do {
			run.samples++;
			next = draw_leaf(shape, seed);
		} while (++drawn < shape->samples && shape->in_runs && next == leaf);
		run.values[TKP_METRIC_CPU] = run.samples * TKP_MS;
		set_squares(&run, &process);
		weight_add(&leaves[leaf], &run);
		weight_add(&profile->total, &run);
	}
	profile->samples_with[TKP_METRIC_CPU] = shape->samples;
	profile->unknown.values[UNKNOWN_LOST][TKP_METRIC_CPU] = lost_ns;
	profile->total.values[TKP_METRIC_CPU] += lost_ns;
}

static double error_of(const struct profile *profile, const struct weight *part, double truth)
{
	return fabs(percent(part->values[TKP_METRIC_CPU], profile->total.values[TKP_METRIC_CPU]) -
		    100 * truth);
}

/* The percentages of trials in which the margins cover the worst share, and the first leaf's. */
struct coverage {
	double worst;
	double first;
};

static struct coverage simulate(const struct shape *shape)
{
	struct coverage covered = { 0 };
	uint64_t seed = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct weight leaves[LEAVES_MAX] = { 0 };
		struct profile profile = { 0 };
		struct weight total = { 0 };
		double true_total = 0;
		double worst = 0;

		draw_profile(shape, &seed, &profile, leaves);
		for (unsigned leaf = shape->leaves; leaf-- > 0;) {
			weight_add(&total, &leaves[leaf]);
			true_total += true_share(shape, leaf);
			worst = fmax(worst,
				     error_of(&profile, &leaves[leaf], true_share(shape, leaf)));
			worst = fmax(worst, error_of(&profile, &total, true_total));
		}
		covered.worst += worst <= profile_margin(&profile, TKP_METRIC_CPU);
		covered.first += error_of(&profile, leaves, shape->first_share) <=
				 share_margin(&profile, leaves, TKP_METRIC_CPU);
	}
	return (struct coverage){ 100 * covered.worst / TRIALS, 100 * covered.first / TRIALS };
}

TEST(margins_cover_the_true_error_about_19_times_in_20)
{
	static const struct shape shapes[] = {
		{ 2, .first_share = 0.5 },  { 2, .first_share = 0.9 },
		{ 2, .first_share = 0.02 }, { 3, .first_share = 1.0 / 3 },
		{ 4, .first_share = 0.25 }, { 20, .first_share = 0.05 },
		{ 20, .first_share = 0.5 }, { 3, .first_share = 0.6, .lost_share = 0.3 },
	};
	static const unsigned sizes[] = { 2, 3, 10, 30, 400 };
	struct coverage least = { 100, 100 };

	for (size_t at = 0; at < 2 * TKP_COUNT(shapes) * TKP_COUNT(sizes); at++) {
		struct shape shape = shapes[at / 2 % TKP_COUNT(shapes)];
		struct coverage covered;

		shape.in_runs = at % 2;
		shape.samples = sizes[at / 2 / TKP_COUNT(shapes)];
		covered = simulate(&shape);
		/* Few samples have few outcomes, so coverage moves in steps. */
		assert_true(covered.worst > 90 && covered.first > 88);
		if (shape.samples < 400)
			continue;
		least.worst = fmin(least.worst, covered.worst);
		least.first = fmin(least.first, covered.first);
	}
	assert_in_range(least.worst, 94, 95);
	assert_in_range(least.first, 94, 95);
}

static void keep_message(void *context, bool is_warning, const char *message)
{
	extend_text(context, "\n", is_warning ? "warning" : "error");
	extend_text(context, ": ", message);
}

/* Returns the messages that the observer got, or NULL. */
static char *check_failure(const char *path, struct filter_options filter, bool is_usage,
			   const char *expected)
{
	struct symbolizer symbolizer = { 0 };
	char *messages = NULL;
	struct query query = {
		WORDS(path), filter, &symbolizer, { .log = keep_message, .context = &messages }
	};
	struct profile profile = { .query = &query };
	struct error error;

	assert_false(profile_load(&profile, NULL, NULL, &error));
	assert_int_equal(error.is_usage, is_usage);
	assert_non_null(strstr(error.message, expected));
	profile_free(&profile);
	return messages;
}

TEST(wrong_options_are_returned_as_usage_errors)
{
	char *path = input_write(shop, TKP_COUNT(shop));

	assert_null(check_failure(path, FILTER(.since = "noonish"), true, "not \"noonish\""));
	assert_null(
		check_failure(path, FILTER(.since = "+2s", .until = "+1s"), true, "is not after"));
	assert_null(check_failure(path, FILTER(.focus = WORDS("a"), .ignore = WORDS("(")), true,
				  "--ignore takes"));
	assert_null(check_failure(path, FILTER(.threads = WORDS("9")), false, "no samples pass"));
	input_remove(path);
}

TEST(unreadable_input_is_an_error_and_warnings_go_to_the_observer)
{
	char *path = input_write(shop, 1);
	char *messages;

	assert_int_equal(truncate(path, 100), 0);
	messages = check_failure(path, NO_FILTER, false, "Use tickprof record");
	assert_memory_equal(messages, "warning: ", strlen("warning: "));
	free(messages);
	assert_int_equal(truncate(path, 0), 0);
	assert_int_equal(truncate(path, 100), 0);
	assert_null(check_failure(path, NO_FILTER, false, path));
	input_remove(path);
}
