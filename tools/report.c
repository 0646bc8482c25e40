/* tickprof report: the table of self and total time. */
#include <limits.h>

#include "commands.h"
#include "common/fail.h"
#include "common/text.h"
#include "common/units.h"
#include "profile/functions.h"
#include "profile/summary.h"
#include "symbols/debug_info.h"

static const char *clock_word = "cpu";
static const char *limit_word = "30";

static const struct flag flags[] = {
	{ "clock", 0, "cpu|wall", "the time to sort by (default: cpu)", .value = &clock_word },
	{ "limit", 'n', "N", "rows to show; 0 for all (default: 30)", .value = &limit_word },
	{ 0 },
};

static int run(const struct words *paths)
{
	enum clock clock = (enum clock)choose("--clock", clock_word, clock_names);
	uint64_t limit = parse_count("--limit", limit_word);
	struct profile profile = { 0 };
	struct tree named = { 0 };
	struct rows rows = { 0 };

	profile_scan(&profile, paths, NULL, NULL);
	profile_require_samples(&profile);
	tree_by_name(&profile, &named, NULL);
	tree_finish(&named, clock);
	rows_from_tree(&named, &rows);
	rows_sort(&rows, clock, false);
	print_summary(stdout, &profile);
	printf("\n%16s %7s  %16s %7s  %s\n", "CPU SELF", "TOTAL", "WALL SELF", "TOTAL", "FUNCTION");
	for (size_t at = 0; at < rows.count && (limit == 0 || at < limit); at++) {
		const struct row *row = &rows.items[at];

		for (int column = 0; column < CLOCKS; column++)
			printf("%9s %5.1f%% %6.1f%%  ", say_duration(row->self.ns[column]).text,
			       percent(row->self.ns[column], profile.total.ns[column]),
			       percent(row->total.ns[column], profile.total.ns[column]));
		print_text(stdout, string_text(row->name));
		putchar('\n');
	}
	if (limit && rows.count > limit)
		printf("(%zu more; --limit 0 shows all)\n", (size_t)(rows.count - limit));
	free(rows.items);
	tree_free(&named);
	profile_free(&profile);
	return STATUS_OK;
}

const struct command report_command = {
	.name = "report",
	.arguments = "[OPTION...] [PATH...]",
	.summary = "the table of self and total time",
	.details = "Shows where the time went in each PATH (default: tickprof-data).",
	.flags = { flags, debug_info_flags },
	.run = run,
};
