/* tickprof flame: the interactive page. */
#include "cmd/commands.h"
#include "common/fail.h"
#include "model/debug_info.h"
#include "model/filter.h"
#include "view/page.h"

static const char *output_path = "tickprof.html";
static const char *title;

static const struct flag flags[] = {
	{ "output", 'o', "FILE", "the page to write (default: tickprof.html)",
	  .value = &output_path },
	{ "title", 0, "TEXT", "its heading (default: the service)", .value = &title },
	{ 0 },
};

static int run(const struct words *paths)
{
	struct profile profile = { 0 };
	struct page page = { 0 };

	page_scan(&page, &profile, paths);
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
