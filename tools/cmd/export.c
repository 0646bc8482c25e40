/* tickprof export: the profile in other tools' formats. */
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "common/fail.h"
#include "common/output.h"
#include "export/formats.h"

static const char *format_word;
static const char *by_word;
static const char *output_path;

static const struct flag flags[] = {
	{ "format", 'f', "FORMAT", "folded, pprof, speedscope, trace or jsonl",
	  .value = &format_word },
	METRIC_FLAGS("the value to export"),
	{ "by", 0, "GROUP", "folded: start with a frame for a group, as in report",
	  .value = &by_word },
	{ "output", 'o', "FILE", "write to FILE, not standard output", .value = &output_path },
	{ 0 },
};

static int run(const struct words *paths)
{
	static const char *const names[] = {
		"folded", "pprof", "speedscope", "trace", "jsonl", NULL
	};
	static bool (*const formats[])(struct export_job *, struct error *) = {
		export_folded, export_pprof, export_speedscope, export_trace, export_jsonl
	};
	int format = choose("--format", format_word, names);
	struct query query = query_from_flags(paths);
	struct error error;
	struct export_job job = {
		.profile.query = &query,
		.metric = chosen_metric(),
		.grouping = choose_grouping(by_word),
	};

	if (by_word && formats[format] != export_folded)
		fail_usage(
			"--by is for --format folded; the other formats carry threads themselves");
	/* The other two formats carry every metric. */
	if (formats[format] != export_trace && formats[format] != export_jsonl)
		job.profile.metric = job.metric;
	job.profile.needs_heap = is_heap_metric(job.metric);
	job.out = output_open(output_path);
	if (formats[format] == export_pprof && isatty(fileno(job.out)))
		fail_usage("pprof is binary: give -o FILE, or redirect the output");
	if (!formats[format](&job, &error))
		fail_with(&error);
	output_close(job.out);
	profile_free(&job.profile);
	return STATUS_OK;
}

const struct command export_command = {
	.name = "export",
	.arguments = "--format FORMAT [OPTION...] [PATH...]",
	.summary = "the profile in other tools' formats",
	.details = "Converts the profiles in each PATH (default: tickprof-data).",
	.flags = { flags, filter_flags, debug_info_flags },
	.run = run,
};
