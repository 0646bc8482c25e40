#include "bench/result.h"

static size_t next_child(const struct result *result, size_t parent, size_t from)
{
	for (; from < result->spans.count; from++) {
		if (result->spans.items[from].parent == parent)
			return from;
	}
	return NO_SPAN;
}

size_t span_find(const struct result *result, size_t parent, string_id name)
{
	size_t span = next_child(result, parent, parent + 1);

	while (span != NO_SPAN && result->spans.items[span].name != name)
		span = next_child(result, parent, span + 1);
	return span;
}

size_t span_add(struct result *result, size_t parent, string_id name)
{
	uint32_t depth = parent == NO_SPAN ? 0 : result->spans.items[parent].depth + 1;

	ARRAY_PUSH(&result->spans) =
		(struct span_result){ .name = name, .parent = parent, .depth = depth };
	return result->spans.count - 1;
}

size_t span_after(const struct result *result, size_t span)
{
	size_t next = next_child(result, span, span + 1);

	for (; next == NO_SPAN && span > 0; span = result->spans.items[span].parent)
		next = next_child(result, result->spans.items[span].parent, span + 1);
	return next;
}

char *span_path(const struct result *result, size_t span)
{
	char *above;
	char *path;

	if (span == 0)
		return format_text("%s", result->name);
	above = span_path(result, result->spans.items[span].parent);
	path = format_text("%s/%s", above, string_text(result->spans.items[span].name));
	free(above);
	return path;
}

double span_calls(const struct result *result, size_t span)
{
	return span ? (double)result->spans.items[span].calls / (double)result->traced_iterations
		    : 1;
}

double result_time_ns(const struct metrics *metrics, const struct result *result)
{
	double ns = 0;

	for (size_t at = 0; at < metrics->count; at++) {
		const char *name = metric_at(metrics, at)->name;

		if (strcmp(name, "wall") == 0 || (ns == 0 && strcmp(name, "cpu") == 0))
			ns = median_of(&result->spans.items->values[at]);
	}
	return ns;
}

void results_free(struct results *results)
{
	for (size_t at = 0; at < results->count; at++) {
		struct result *result = &results->items[at];

		for (size_t span = 0; span < result->spans.count; span++) {
			for (size_t metric = 0; metric < TICKPROF_METRICS_MAX; metric++)
				free(result->spans.items[span].values[metric].items);
		}
		free(result->name);
		free(result->spans.items);
		free(result->traced.items);
		free(result->paces.items);
	}
	free(results->items);
}
