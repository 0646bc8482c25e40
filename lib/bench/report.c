#include "bench/report.h"

#include <math.h>
#include <stdio.h>

#include "common/fail.h"
#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"

#define NAME_COLUMNS_MAX 48
#define VALUE_COLUMNS 11
#define SPREAD_COLUMNS 7
#define INDENT 2

static bool has_overhead_mark;

static struct phrase say_value(const struct tickprof_metric *metric, double value)
{
	static const char *const prefixes[][5] = {
		[TICKPROF_SCALE_DECIMAL] = { "", "k", "M", "G", "T" },
		[TICKPROF_SCALE_BINARY] = { "", "Ki", "Mi", "Gi", "Ti" },
		[TICKPROF_SCALE_NANOSECONDS] = { "ns", "us", "ms", "s" },
		[TICKPROF_SCALE_NONE] = { "" },
	};
	const char *const *prefix = prefixes[tkp_min(metric->scale, TICKPROF_SCALE_NONE)];
	const char *const *last = prefix + TKP_COUNT(*prefixes) - 1;
	bool is_time = metric->scale == TICKPROF_SCALE_NANOSECONDS;
	const char *unit = metric->unit && !is_time ? metric->unit : "";
	double step = metric->scale == TICKPROF_SCALE_BINARY ? 1024 : 1000;
	/* Counts are often exact, and then worth seeing whole. */
	bool is_whole = !is_time && value == round(value) && fabs(value) < 100000;
	int decimals = metric->digits ? (int)tkp_min(metric->digits, 15) : 3;
	struct phrase phrase = { "unavailable" };

	for (; !is_whole && prefix < last && prefix[1] && fabs(value) >= step - 0.5; prefix++)
		value /= step;
	if (value != 0 && isfinite(value))
		decimals -= (int)fmax(floor(log10(fabs(value))) + 1, 0);
	if (!isnan(value))
		snprintf(phrase.text, sizeof phrase.text, "%.*f%s%s%.20s",
			 is_whole || value == 0 || decimals < 0 ? 0 : decimals, value,
			 **prefix || *unit ? " " : "", *prefix, unit);
	return phrase;
}

static void print_right(const char *text, int columns)
{
	printf(" %*s", (int)tkp_sat_sub((uint64_t)columns, (uint64_t)text_columns(text)), "");
	print_text(stdout, text);
}

static int columns_of(const struct tickprof_metric *metric)
{
	return (int)tkp_max(VALUE_COLUMNS, (uint64_t)text_columns(metric->name));
}

static void print_values(const struct tickprof_metric *metric, const struct values *values)
{
	double median = median_of(values);
	double spread = spread_of(values);
	char text[32] = "";

	if (spread > 0 && median != 0)
		snprintf(text, sizeof text, "+-%.*f%%", spread < 0.0995 * fabs(median),
			 fmin(100 * spread / fabs(median), 999));
	print_right(say_value(metric, median).text, columns_of(metric));
	printf(" %s%-*s%s", style(STYLE_FAINT), SPREAD_COLUMNS, text, style(STYLE_PLAIN));
}

static void print_share(const struct metrics *metrics, const struct result *result,
			const struct span_result *span)
{
	double whole = 0;

	if (span->depth > 0 && !(metric_at(metrics, 0)->flags & TICKPROF_METRIC_LEVEL))
		whole = median_of(span->parent ? result->spans.items[span->parent].values
					       : &result->traced);
	if (whole > 0)
		printf(" %5.1f%%", 100 * median_of(span->values) / whole);
	else
		printf(" %6s", "");
}

static void print_change(const struct span_result *span)
{
	static const char *const words[] = { [UNCHANGED] = "",
					     [IMPROVED] = " better",
					     [REGRESSED] = " WORSE",
					     [UNDECIDED] = " undecided" };

	if (span->finding == UNCOMPARED) {
		fputs("    new", stdout);
		return;
	}
	printf(" %s%+6.1f%%%s%s",
	       style(span->finding == REGRESSED	 ? STYLE_RED
		     : span->finding == IMPROVED ? STYLE_GREEN
						 : STYLE_FAINT),
	       without_minus_zero(100 * span->change), words[span->finding], style(STYLE_PLAIN));
}

static void print_span(const struct metrics *metrics, const struct result *result, size_t number,
		       int name_columns)
{
	static const struct tickprof_metric count = { 0 };
	const struct span_result *span = &result->spans.items[number];
	int indent = (int)tkp_min(INDENT * span->depth, NAME_COLUMNS_MAX / 2);
	bool is_mostly_overhead =
		span->cost / (double)result->paces.count > fabs(median_of(span->values));
	int used;

	printf("%*s%s", indent, "", style(number ? STYLE_PLAIN : STYLE_BOLD));
	used = indent + print_text_within(stdout, string_text(span->name), name_columns - indent);
	printf("%s%*s %c", style(STYLE_PLAIN), name_columns - used, "",
	       is_mostly_overhead ? '~' : ' ');
	has_overhead_mark |= is_mostly_overhead;
	print_right(say_value(&count, span_calls(result, number)).text, 6);
	for (size_t at = 0; at < metrics->count; at++) {
		print_values(metric_at(metrics, at), &span->values[at]);
		if (at == 0)
			print_share(metrics, result, span);
	}
	if (result->has_baseline)
		print_change(span);
	putchar('\n');
}

static void print_heading(const struct metrics *metrics, int name_columns, bool with_change)
{
	printf("%s%-*s  ", style(STYLE_FAINT), name_columns, "span");
	print_right("calls", 6);
	for (size_t at = 0; at < metrics->count; at++) {
		print_right(metric_at(metrics, at)->name, columns_of(metric_at(metrics, at)));
		printf(" %*s%s", SPREAD_COLUMNS, "", at == 0 ? "  share" : "");
	}
	printf("%s%s\n", with_change ? "  change" : "", style(STYLE_PLAIN));
}

static void print_rate(const char *unit, enum tickprof_scale scale, uint64_t amount, double ns)
{
	if (amount && ns > 0)
		printf(", %s", say_value(&(struct tickprof_metric){ .scale = scale, .unit = unit },
					 (double)amount * TKP_SECOND / ns)
				       .text);
}

static void print_footing(const struct metrics *metrics, const struct result *result,
			  const struct result *first)
{
	double median = median_of(result->spans.items->values);
	double mean = mean_of(result->spans.items->values);
	double ratio = median / median_of(first->spans.items->values);
	double ns = result_time_ns(metrics, result);

	printf("%*s(%s", INDENT, "",
	       say_number_of(result->iterations, "iteration", "iterations").text);
	print_rate("B/s", TICKPROF_SCALE_BINARY, result->bytes, ns);
	print_rate("items/s", TICKPROF_SCALE_DECIMAL, result->items, ns);
	if (result != first && isfinite(ratio)) {
		printf(", %.2f times ", ratio);
		print_text(stdout, first->name);
	}
	if (fabs(mean - median) > fabs(median) / 2) {
		fputs("; they are uneven, with a mean of ", stdout);
		print_text(stdout, say_value(metric_at(metrics, 0), mean).text);
		fputs(", so raise --iterations", stdout);
	}
	if (result->dropped_spans)
		printf("; %s too deep or too many to keep",
		       say_number_of(result->dropped_spans, "span was", "spans were").text);
	puts(")");
}

void report_cases(const struct metrics *metrics, const struct result *cases, size_t count)
{
	uint64_t columns = strlen("span");

	for (const struct result *result = cases; result < cases + count; result++) {
		for (size_t at = 0; at < result->spans.count; at++) {
			const struct span_result *span = &result->spans.items[at];

			columns = tkp_max(columns,
					  INDENT * span->depth +
						  (uint64_t)text_columns(string_text(span->name)));
		}
	}
	columns = tkp_min(columns, NAME_COLUMNS_MAX);
	print_heading(metrics, (int)columns, cases->has_baseline);
	for (const struct result *result = cases; result < cases + count; result++) {
		for (size_t span = 0; span != NO_SPAN; span = span_after(result, span))
			print_span(metrics, result, span, (int)columns);
		print_footing(metrics, result, cases);
	}
	putchar('\n');
	fflush(stdout);
}

void report_metrics(const struct metrics *metrics)
{
	for (size_t at = 0; at < metrics->count; at++) {
		const struct tickprof_metric_state *state = metrics->states[at];

		if (state->unavailable)
			notice("%s is unavailable: %s", state->metric->name, state->unavailable);
		else if (state->caveat)
			notice("%s: %s", state->metric->name, state->caveat);
	}
}

void report_legend(const struct harness *harness)
{
	const struct tickprof_metric *primary = metric_at(&harness->metrics, 0);

	printf("Figures are for one iteration: the median, and the median distance from it.\n");
	if (harness->costs.outer[0] > 0 && !(primary->flags & TICKPROF_METRIC_LEVEL)) {
		fputs("Measuring costs ", stdout);
		print_text(stdout, say_value(primary, harness->costs.outer[0]).text);
		printf(" a span, which is taken out%s.\n",
		       has_overhead_mark ? "; ~ marks where that was more than is left" : "");
	}
}

size_t report_regressions(const struct metrics *metrics, const struct results *results)
{
	size_t count = 0;

	for (size_t at = 0; at < results->count; at++) {
		const struct result *result = &results->items[at];

		for (size_t number = 0; number != NO_SPAN; number = span_after(result, number)) {
			const struct span_result *span = &result->spans.items[number];
			char *path = span_path(result, number);

			if (span->finding == REGRESSED)
				notice("regression in %s: %s %+.1f%% (p = %.1g)", path,
				       metric_at(metrics, 0)->name, 100 * span->change,
				       span->p_value);
			else if (span->finding == UNDECIDED)
				notice("warning: %s cannot be judged: the machine ran at another speed than for the baseline, which may explain its %+.1f%%",
				       path, 100 * span->change);
			count += span->finding == REGRESSED;
			free(path);
		}
	}
	return count;
}
