/* Our own JSON layout; docs/benchmarks.md describes it. */
#include "bench/files.h"
#include "bench/json.h"
#include "common/text.h"

#define FORMAT "tickprof-bench"
#define VERSION 1

void require_json(const char *flag)
{
	(void)flag;
}

static json_t *values_to_json(const struct values *values)
{
	json_t *array = json_array();

	for (size_t at = 0; at < values->count; at++)
		json_array_append_new(array, json_measure(values->items[at]));
	return array;
}

static json_t *span_to_json(const struct metrics *metrics, const struct result *result,
			    size_t number)
{
	static const char *const findings[] = { [UNCHANGED] = "unchanged",
						[IMPROVED] = "improved",
						[REGRESSED] = "regressed",
						[UNDECIDED] = "undecided" };
	const struct span_result *span = &result->spans.items[number];
	json_t *comparison = NULL;
	json_t *measures = json_object();
	json_t *children = json_array();

	for (size_t at = 0; at < metrics->count; at++)
		json_object_set_new(measures, as_utf8(metric_at(metrics, at)->name),
				    json_pack("{so so so}", "median",
					      json_measure(median_of(&span->values[at])), "spread",
					      json_measure(spread_of(&span->values[at])), "rounds",
					      values_to_json(&span->values[at])));
	for (size_t child = number + 1; child < result->spans.count; child++) {
		if (result->spans.items[child].parent == number)
			json_array_append_new(children, span_to_json(metrics, result, child));
	}
	if (span->finding != UNCOMPARED)
		comparison =
			json_pack("{ss so so}", "finding", findings[span->finding], "change",
				  json_measure(span->change), "p", json_measure(span->p_value));
	return json_pack("{ss ss sI so so* so so}", "name", string_text(span->name), "file",
			 string_text(span->file), "line", (json_int_t)span->line, "calls",
			 json_measure(span_calls(result, number)), "comparison", comparison,
			 "metrics", measures, "spans", children);
}

static json_t *result_to_json(const struct metrics *metrics, const struct result *result)
{
	json_t *object = span_to_json(metrics, result, 0);

	json_object_update_new(object, json_pack("{sI sI sI sI so}", "iterations",
						 (json_int_t)result->iterations, "bytes",
						 (json_int_t)result->bytes, "items",
						 (json_int_t)result->items, "dropped_spans",
						 (json_int_t)result->dropped_spans, "paces",
						 values_to_json(&result->paces)));
	return object;
}

void write_results(FILE *out, const struct metrics *metrics, const struct results *results)
{
	json_t *kinds = json_array();
	json_t *cases = json_array();

	for (size_t at = 0; at < metrics->count; at++) {
		const struct tickprof_metric_state *state = metrics->states[at];

		json_array_append_new(
			kinds, json_pack("{ss ss* ss* ss*}", "name", as_utf8(state->metric->name),
					 "unit", as_utf8(state->metric->unit), "unavailable",
					 as_utf8(state->unavailable), "caveat", state->caveat));
	}
	for (size_t at = 0; at < results->count; at++)
		json_array_append_new(cases, result_to_json(metrics, &results->items[at]));
	write_json(out,
		   json_pack("{ss si so so}", "format", FORMAT, "version", VERSION, "metrics",
			     kinds, "benchmarks", cases),
		   JSON_COMPACT);
}

struct reading {
	const char *path;
	const char *metric;
	struct result *result;
};

static _Noreturn void reject(const struct reading *reading, const char *problem)
{
	fail("the baseline %s is damaged: %s", reading->path, problem);
}

static void read_values(const struct reading *reading, const json_t *array, struct values *values)
{
	if (json_array_size(array) == 0)
		reject(reading, "a list of rounds is missing or empty");
	for (size_t at = 0; at < json_array_size(array); at++) {
		const json_t *value = json_array_get(array, at);

		if (!json_is_number(value) && !json_is_null(value))
			reject(reading, "a round is not a number");
		ARRAY_PUSH(values) = json_is_null(value) ? NAN : json_number_value(value);
	}
}

/* Jansson limits nesting, and so this recursion. */
static void read_span(const struct reading *reading, const json_t *object, size_t parent)
{
	const char *name = json_string_value(json_object_get(object, "name"));
	const json_t *measure =
		json_object_get(json_object_get(object, "metrics"), reading->metric);
	const json_t *children = json_object_get(object, "spans");
	struct result *result = reading->result;
	size_t span;

	if (!name)
		reject(reading, "a span has no name");
	span = span_add(result, parent, string_from(name));
	read_values(reading, json_object_get(measure, "rounds"), result->spans.items[span].values);
	if (result->spans.items[span].values->count != result->paces.count)
		reject(reading, "its lists of rounds differ in length");
	for (size_t at = 0; at < json_array_size(children); at++)
		read_span(reading, json_array_get(children, at), span);
}

static json_t *load(const char *path)
{
	char start[sizeof BYTE_ORDER_MARK] = "";
	FILE *file = fopen(path, "re");
	json_error_t error;
	json_t *document;

	if (file && (!fgets(start, sizeof start, file) || strcmp(start, BYTE_ORDER_MARK) != 0)) {
		for (size_t at = strlen(start); at-- > 0;)
			ungetc((unsigned char)start[at], file);
	}
	if (!file || ferror(file))
		fail("cannot read the baseline %s: %s%s", path, strerror(errno),
		     errno == ENOENT ? "; make one with --save" : "");
	document = json_loadf(file, 0, &error);
	fclose(file);
	if (!document)
		fail("the baseline %s is not JSON: line %d: %s", path, error.line, error.text);
	return document;
}

static void check_header(const struct reading *reading, const json_t *document)
{
	const char *format = json_string_value(json_object_get(document, "format"));
	const json_t *kinds = json_object_get(document, "metrics");
	const json_t *version = json_object_get(document, "version");

	if (!format || strcmp(format, FORMAT) != 0)
		fail("%s is no baseline: it was not written by --save", reading->path);
	if (!json_is_number(version))
		reject(reading, "its version is not a number");
	if (json_number_value(version) != VERSION)
		fail("the baseline %s is from a later version of tickprof", reading->path);
	for (size_t at = 0; at < json_array_size(kinds); at++) {
		const json_t *kind = json_array_get(kinds, at);
		const char *name = json_string_value(json_object_get(kind, "name"));

		if (name && strcmp(name, reading->metric) == 0 &&
		    !json_object_get(kind, "unavailable"))
			return;
	}
	fail("the baseline %s has not measured %s; put one of its metrics first in --metrics",
	     reading->path, reading->metric);
}

void read_baseline(const char *path, const char *metric, struct results *baseline)
{
	struct reading reading = { .path = path, .metric = string_text(string_from(metric)) };
	json_t *document = load(path);
	const json_t *cases = json_object_get(document, "benchmarks");

	check_header(&reading, document);
	for (size_t at = 0; at < json_array_size(cases); at++) {
		const json_t *object = json_array_get(cases, at);

		reading.result = &ARRAY_PUSH(baseline);
		read_values(&reading, json_object_get(object, "paces"), &reading.result->paces);
		read_span(&reading, object, NO_SPAN);
		reading.result->name =
			format_text("%s", string_text(reading.result->spans.items->name));
	}
	json_decref(document);
}
