/* tickprof flame: the interactive page. */
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "view/page.h"

static const char *output_path = "tickprof.html";
static const char *title;
static struct words source_path;
static bool no_source;

static const struct flag flags[] = {
	METRIC_FLAGS("the value to show at first"),
	{ "output", 'o', "FILE", "the page to write (default: tickprof.html)",
	  .value = &output_path },
	{ "title", 0, "TEXT", "its heading (default: the service)", .value = &title },
	{ "source-path", 0, "DIR", "look here first for source files", .values = &source_path },
	{ "no-source", 0, NULL, "do not copy the sampled lines of source into the page",
	  .set = &no_source },
	{ 0 },
};

static int run(const struct words *paths)
{
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query };
	struct error error;
	struct page page = { .metric = chosen_metric(),
			     .query = &query,
			     .source_path = no_source ? NULL : &source_path };
	size_t lines;

	if (!page_load(&page, &profile, &error))
		fail_with(&error);
	page.title = title ? title : string_text(main_process(&profile)->service);
	lines = page_write(&page, output_path);
	if (strcmp(output_path, "-") != 0)
		notice("wrote %s; open it in a browser", output_path);
	if (lines)
		notice("the page holds %s of source code; --no-source leaves that out",
		       say_number_of(lines, "line", "lines").text);
	page_free(&page);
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
