/* Google Benchmark's JSON layout. Each span is a benchmark, and the other metrics are counters. */
#include <time.h>
#include <unistd.h>

#include "bench/files.h"
#include "bench/json.h"

static json_t *make_context(const char *program)
{
	time_t now = time(NULL);
	char host[256] = "";
	double loads[3] = { 0 };
	char date[32] = "";
	struct tm utc;

	if (gmtime_r(&now, &utc))
		strftime(date, sizeof date, "%FT%T+00:00", &utc);
	gethostname(host, sizeof host - 1);
	getloadavg(loads, TKP_COUNT(loads));
	return json_pack("{ss ss ss sI s[] s[fff] ss}", "date", date, "host_name", as_utf8(host),
			 "executable", as_utf8(program), "num_cpus",
			 (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "caches", "load_avg", loads[0],
			 loads[1], loads[2], "library_version", "tickprof " TICKPROF_VERSION);
}

static void add_rate(json_t *entry, const char *key, uint64_t amount, double ns)
{
	if (amount && ns > 0)
		json_object_set_new(entry, key, json_measure((double)amount * TKP_SECOND / ns));
}

static json_t *make_entry(const struct metrics *metrics, const struct result *result, size_t span)
{
	char *path = span_path(result, span);
	json_t *entry = json_pack(
		"{ss sI sI ss ss si si si sI ss}", "name", as_utf8(path), "family_index",
		(json_int_t)result->family, "per_family_instance_index",
		(json_int_t)result->instance, "run_name", as_utf8(path), "run_type", "iteration",
		"repetitions", 1, "repetition_index", 0, "threads", 1, "iterations",
		(json_int_t)(span ? result->traced_iterations : result->iterations), "time_unit",
		"ns");

	for (size_t at = 0; at < metrics->count; at++) {
		const char *key = as_utf8(metric_at(metrics, at)->name);
		double median = median_of(&result->spans.items[span].values[at]);

		if (strcmp(key, "wall") == 0)
			key = "real_time";
		else if (strcmp(key, "cpu") == 0)
			key = "cpu_time";
		if (isfinite(median) && !json_object_get(entry, key))
			json_object_set_new(entry, key, json_real(median));
	}
	if (span == 0) {
		add_rate(entry, "bytes_per_second", result->bytes, result_time_ns(metrics, result));
		add_rate(entry, "items_per_second", result->items, result_time_ns(metrics, result));
	}
	free(path);
	return entry;
}

void write_google_results(FILE *out, const char *program, const struct metrics *metrics,
			  const struct results *results)
{
	json_t *entries = json_array();

	for (size_t at = 0; at < results->count; at++) {
		const struct result *result = &results->items[at];

		for (size_t span = 0; span != NO_SPAN; span = span_after(result, span))
			json_array_append_new(entries, make_entry(metrics, result, span));
	}
	write_json(out,
		   json_pack("{so so}", "context", make_context(program), "benchmarks", entries),
		   JSON_INDENT(2));
}
