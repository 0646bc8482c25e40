/* tickprof export: the profile in other tools' formats. */
#include "commands.h"
#include "common/fail.h"
#include "common/output.h"
#include "export/formats.h"
#include "symbols/debug_info.h"

static const char *format_word;
static const char *clock_word = "cpu";
static const char *output_path;

static const struct flag flags[] = {
	{ "format", 'f', "FORMAT", "folded", .value = &format_word },
	{ "clock", 0, "cpu|wall", "the time to export (default: cpu)", .value = &clock_word },
	{ "output", 'o', "FILE", "write to FILE, not standard output", .value = &output_path },
	{ 0 },
};

static int run(const struct words *paths)
{
	static const char *const names[] = { "folded", NULL };
	static void (*const formats[])(struct export_job *) = { export_folded };
	int format = choose("--format", format_word, names);
	struct export_job job = {
		.paths = paths,
		.clock = (enum clock)choose("--clock", clock_word, clock_names),
	};

	job.out = output_open(output_path);
	formats[format](&job);
	output_close(job.out);
	profile_free(&job.profile);
	return STATUS_OK;
}

const struct command export_command = {
	.name = "export",
	.arguments = "--format FORMAT [OPTION...] [PATH...]",
	.summary = "the profile in other tools' formats",
	.details = "Converts the profiles in each PATH (default: tickprof-data).",
	.flags = { flags, debug_info_flags },
	.run = run,
};
