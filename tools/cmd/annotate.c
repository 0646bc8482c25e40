/* tickprof annotate: where in one function the time went. */
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "view/annotation.h"

static const char *context_word = "3";
static const char *limit_word = "20";
static struct annotation_view view;

static const struct flag flags[] = {
	METRIC_FLAGS("the value to show"),
	{ "source-path", 0, "DIR", "look here first for source files",
	  .values = &view.source_path },
	{ "context", 'C', "N", "lines to show around each sampled one (default: 3)",
	  .value = &context_word },
	{ "addresses", 0, NULL, "show addresses even if there is source",
	  .set = &view.wants_addresses },
	{ "limit", 'n', "N", "addresses to show; 0 for all (default: 20)", .value = &limit_word },
	{ 0 },
};

static int run(const struct words *operands)
{
	struct annotation annotation = { 0 };
	struct profile profile = { .wants_addresses = true };
	struct query query;
	struct error error;

	if (operands->count == 0 || !*operands->items[0])
		fail_usage("annotate needs a function's name, as tickprof report shows it");
	view.metric = profile.metric = chosen_metric();
	view.context = parse_count("--context", context_word);
	view.limit = parse_count("--limit", limit_word);
	query = query_from_flags(&(struct words){ operands->items + 1, operands->count - 1, 0 });
	profile.query = &query;
	if (!profile_load(&profile, NULL, NULL, &error))
		fail_with(&error);
	tree_finish(&profile.stacks, view.metric);
	if (!annotate(&annotation, &profile, operands->items[0], &error))
		fail_with(&error);
	view.profile = &profile;
	view.annotation = &annotation;
	show_annotation(&view);
	annotation_free(&annotation);
	profile_free(&profile);
	return STATUS_OK;
}

const struct command annotate_command = {
	.name = "annotate",
	.arguments = "[OPTION...] FUNCTION [PATH...]",
	.summary = "a function's source, with each line's share",
	.details = "Shows where in FUNCTION the time went, in each PATH (default: tickprof-data).\n"
		   "Without its source, it shows the hot addresses.",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
