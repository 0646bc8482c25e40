/* A benchmark program's command line, and how long each case is measured. */
#include <regex.h>
#include <sched.h>

#include "bench/compare.h"
#include "bench/files.h"
#include "bench/report.h"
#include "bench/trial.h"
#include "common/fail.h"
#include "common/options.h"
#include "common/output.h"
#include "os/sys.h"

#define ROUNDS_MIN 12
/* A regression must still be there after this many more periods of measuring. */
#define CONFIRMATIONS 2

static const char *filter_word = "";
static const char *metrics_word;
static const char *time_word = "1s";
static const char *warm_up_word = "100ms";
static const char *iterations_word = "0";
static const char *save_path;
static const char *google_path;
static const char *baseline_path;
static const char *threshold_word = "10";
static const char *wait_limit_word = "30s";
static bool only_list;

static const struct flag flags[] = {
	{ "filter", 0, "REGEX", "only the cases whose names match", .value = &filter_word },
	{ "list", 0, NULL, "print the cases' names", .set = &only_list },
	{ "metrics", 0, "LIST", "such as wall,cpu,faults; the first is the primary one",
	  .value = &metrics_word },
	{ "time", 0, "TIME", "to measure each case (default: 1s)", .value = &time_word },
	{ "warm-up", 0, "TIME", "before that (default: 100ms)", .value = &warm_up_word },
	{ "iterations", 0, "N", "in each round (default: a millisecond's worth)",
	  .value = &iterations_word },
	{ "save", 0, "FILE", "write the results as JSON", .value = &save_path },
	{ "google-json", 0, "FILE", "write them in Google Benchmark's layout",
	  .value = &google_path },
	{ "baseline", 0, "FILE", "compare with saved results; a regression exits with 3",
	  .value = &baseline_path },
	{ "threshold", 0, "PERCENT", "the least change that counts (default: 10)",
	  .value = &threshold_word },
	{ "patience", 0, "TIME", "to wait for the machine's baseline speed (default: 30s)",
	  .value = &wait_limit_word },
	{ 0 },
};

static struct {
	regex_t filter;
	uint64_t time_ns;
	uint64_t warm_up_ns;
	uint64_t iterations;
	uint64_t wait_limit_ns;
	struct criterion criterion;
	bool prints_report;
	struct harness harness;
	struct results baseline;
	struct results results;
} run;

static void read_flags(void)
{
	parse_pattern("--filter", filter_word, &run.filter);
	run.time_ns = parse_duration("--time", time_word);
	run.warm_up_ns = parse_duration("--warm-up", warm_up_word);
	run.iterations = parse_count("--iterations", iterations_word);
	run.wait_limit_ns = parse_duration("--patience", wait_limit_word);
	run.criterion.threshold = parse_percent("--threshold", threshold_word) / 100;
	run.prints_report = !(save_path && strcmp(save_path, "-") == 0) &&
			    !(google_path && strcmp(google_path, "-") == 0);
}

static void open_harness(const struct registry *registry)
{
	char *list = format_text("%s", metrics_word ? metrics_word : "wall");

	for (size_t at = 0; !metrics_word && registry->metrics.items[at]; at++)
		extend_text(&list, ",", registry->metrics.items[at]->name);
	if (google_path)
		extend_text(&list, ",", "wall,cpu");
	harness_open(&run.harness, list, registry->metrics.items);
	free(list);
	report_metrics(&run.harness.metrics);
	run.criterion.metric = metric_at(&run.harness.metrics, 0);
	if (baseline_path && run.harness.metrics.states[0]->unavailable)
		fail("there is nothing to compare with the baseline; put another metric first");
}

static void measure_for(struct trial *trial, uint64_t length_ns)
{
	uint64_t end_ns = tkp_now_ns() + length_ns * trial->variant_runs.count;

	for (unsigned rounds = 0; rounds < ROUNDS_MIN || tkp_now_ns() < end_ns; rounds++)
		trial_round(trial);
}

static enum finding compare_cases(struct result *cases, size_t count)
{
	enum finding worst = UNCOMPARED;

	for (struct result *result = cases; result < cases + count; result++) {
		result->has_baseline = true;
		for (size_t at = 0; at < run.baseline.count; at++) {
			const struct result *old = &run.baseline.items[at];

			if (old->spans.items->name == result->spans.items->name)
				worst = (enum finding)tkp_max(
					worst, compare_with_baseline(result, old, &run.criterion));
		}
	}
	return worst;
}

/* Moves to another core, which may be less contended. */
static void try_another_cpu(void)
{
	int here = sched_getcpu();
	cpu_set_t allowed;
	cpu_set_t others;

	if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
		return;
	others = allowed;
	CPU_CLR((size_t)here, &others);
	if (sched_setaffinity(0, sizeof others, &others) == 0)
		sched_setaffinity(0, sizeof allowed, &allowed);
}

static void confirm_comparison(struct trial *trial, struct result *cases, size_t count)
{
	uint64_t end_ns = tkp_now_ns() + run.wait_limit_ns;
	unsigned confirmations = 0;

	for (enum finding finding; (finding = compare_cases(cases, count)) >= REGRESSED;) {
		if (finding == UNDECIDED ? tkp_now_ns() >= end_ns
					 : confirmations++ == CONFIRMATIONS)
			return;
		try_another_cpu();
		measure_for(trial, run.time_ns / 2);
	}
}

static char *name_case(const struct benchmark *benchmark, const bench_part *variant,
		       const int64_t *parameter)
{
	char number[24] = "";

	if (parameter)
		snprintf(number, sizeof number, "/%lld", (long long)*parameter);
	return format_text("%s%s%s%s", benchmark->name, *variant->variant ? "/" : "",
			   variant->variant, number);
}

/* Returns how many cases the filter let through. */
static size_t run_cases(const struct benchmark *benchmark, const int64_t *parameter, size_t family,
			size_t instance)
{
	struct trial trial = { .harness = &run.harness, .benchmark = benchmark };
	size_t first = run.results.count;
	size_t count = 0;

	/* The trial keeps pointers into it. */
	ARRAY_RESERVE(&run.results, first + benchmark->variants.count);
	for (size_t at = 0; at < benchmark->variants.count; at++) {
		const bench_part *variant = benchmark->variants.items[at];
		char *name = name_case(benchmark, variant, parameter);

		if (regexec(&run.filter, name, 0, NULL, 0) != 0) {
			free(name);
			continue;
		}
		ARRAY_PUSH(&run.results) = (struct result){ .name = name,
							    .family = family,
							    .instance = instance + count };
		if (only_list)
			puts(name);
		else
			trial_add_variant(&trial, variant, parameter ? *parameter : 0,
					  &run.results.items[first + count], run.warm_up_ns,
					  run.iterations);
		count++;
	}
	if (trial.variant_runs.count == 0)
		return count;
	measure_for(&trial, run.time_ns / 2);
	/* A baseline is easier to pair with if its rounds cover several machine speeds. */
	if (save_path)
		try_another_cpu();
	measure_for(&trial, run.time_ns / 2);
	if (baseline_path)
		confirm_comparison(&trial, &run.results.items[first], count);
	trial_end(&trial);
	if (run.prints_report)
		report_cases(&run.harness.metrics, &run.results.items[first], count);
	return count;
}

static void run_all(const struct registry *registry)
{
	for (size_t family = 0; family < registry->benchmarks.count; family++) {
		const struct benchmark *benchmark = &registry->benchmarks.items[family];
		size_t instance = 0;

		if (benchmark->parameters.count == 0)
			run_cases(benchmark, NULL, family, 0);
		for (size_t at = 0; at < benchmark->parameters.count; at++)
			instance += run_cases(benchmark, &benchmark->parameters.items[at], family,
					      instance);
	}
	if (run.results.count == 0)
		fail("no benchmark matches \"%s\"; --list names them", filter_word);
}

static void write_files(void)
{
	if (save_path) {
		FILE *out = output_open(save_path);

		write_results(out, &run.harness.metrics, &run.results);
		output_close(out);
	}
	if (google_path) {
		FILE *out = output_open(google_path);

		write_google_results(out, program_invocation_name, &run.harness.metrics,
				     &run.results);
		output_close(out);
	}
}

static int comparison_status(void)
{
	bool has_match = false;

	for (size_t at = 0; at < run.results.count; at++)
		has_match |= run.results.items[at].spans.items->finding != UNCOMPARED;
	if (!has_match)
		fail("the baseline %s has none of these benchmarks", baseline_path);
	return report_regressions(&run.harness.metrics, &run.results) ? STATUS_REGRESSION
								      : STATUS_OK;
}

static int measure(const struct registry *registry)
{
	int status = STATUS_OK;

	/* Check for errors before spending time on measuring. */
	if (save_path || google_path)
		require_json(save_path ? "--save" : "--google-json");
	output_check(save_path);
	output_check(google_path);
	open_harness(registry);
	if (baseline_path)
		read_baseline(baseline_path, run.criterion.metric->name, &run.baseline);
	run_all(registry);
	if (run.prints_report)
		report_legend(&run.harness);
	write_files();
	if (baseline_path)
		status = comparison_status();
	harness_close(&run.harness);
	return status;
}

int tickprof_bench_main(int argc, char **argv)
{
	const struct command command = {
		.program = program_invocation_short_name,
		.arguments = "[OPTION...]",
		.details = "Runs the benchmarks, and reports every frame inside them.",
		.flags = { flags },
	};
	struct words operands = { 0 };
	int status = STATUS_OK;

	parse_command_line(&command, argc, argv, &operands);
	if (operands.count > 0)
		fail_usage("\"%s\" is no option; to choose benchmarks use --filter",
			   operands.items[0]);
	read_flags();
	if (only_list)
		run_all(registry_assemble());
	else
		status = measure(registry_assemble());
	output_close(stdout);
	regfree(&run.filter);
	results_free(&run.baseline);
	results_free(&run.results);
	return status;
}
