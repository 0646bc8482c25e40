/* tickprof flame: the interactive page. */
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "view/page.h"

static const char *output_path = "tickprof.html";
static const char *title;

static const struct flag flags[] = {
	METRIC_FLAGS("the value to show at first"),
	{ "output", 'o', "FILE", "the page to write (default: tickprof.html)",
	  .value = &output_path },
	{ "title", 0, "TEXT", "its heading (default: the service)", .value = &title },
	{ 0 },
};

static int run(const struct words *paths)
{
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	struct error error;
	struct page page = { .metric = chosen_metric() };

	if (!page_load(&page, &profile, &error))
		fail_with(&error);
	page_write(&page, &profile, title ? title : string_text(main_process(&profile)->service),
		   output_path);
	if (strcmp(output_path, "-") != 0)
		notice("wrote %s; open it in a browser", output_path);
	profile_free(&profile);
	return STATUS_OK;
}

const struct command flame_command = {
	.name = "flame",
	.arguments = "[OPTION...] [PATH...]",
	.summary = "an interactive flame graph, as one HTML file",
	.details = "Writes a page that needs no network, from each PATH (default: tickprof-data).",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
