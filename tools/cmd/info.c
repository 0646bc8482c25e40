/* tickprof info: what was recorded. */
#include "view/info.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"

static bool as_json;

static const struct flag flags[] = {
	{ "json", 0, NULL, "print one JSON object", .set = &as_json },
	{ 0 },
};

static int run(const struct words *paths)
{
	struct query query = query_from_flags(paths);
	struct profile profile = { .query = &query,
				   .request_use = as_json ? REQUESTS_KNOWN : REQUESTS_COUNTED };
	struct error error;

	if (!profile_scan(&profile, NULL, NULL, &error))
		fail_with(&error);
	if (as_json)
		show_info_json(&profile);
	else
		show_info(&profile);
	profile_free(&profile);
	return STATUS_OK;
}

const struct command info_command = {
	.name = "info",
	.arguments = "[OPTION...] [PATH...]",
	.summary = "what was recorded, and what was lost",
	.details = "Describes the profiles in each PATH (default: tickprof-data).",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
