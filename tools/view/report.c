#include "view/report.h"

#include <stdio.h>

#include "common/fail.h"
#include "common/terminal.h"
#include "common/units.h"
#include "model/call_tree.h"
#include "model/margin.h"
#include "view/names.h"
#include "view/summary.h"

#define WIDE_COLUMNS 100
#define HOT_PERCENT 10
#define INDENT_MAX 40
#define TIME_COLUMNS 8
#define AMOUNT_COLUMNS 10
#define SHARE_COLUMNS 7

static const char *emphasis(const struct view *view, const struct weight *weight)
{
	double share = percent(weight->values[slot_of(view->metric)],
			       view->profile->total.values[slot_of(view->metric)]);

	return style(share >= HOT_PERCENT ? STYLE_BOLD : share > 0 ? STYLE_PLAIN : STYLE_FAINT);
}

static int value_columns(enum tkp_metric metric)
{
	return !is_time_metric(metric) ? AMOUNT_COLUMNS : TIME_COLUMNS;
}

static int print_value(const struct weight *weight, const struct weight *whole,
		       enum tkp_metric metric)
{
	return printf("%*s %5.1f%%", value_columns(metric),
		      say_value(metric, weight->values[slot_of(metric)]).text,
		      percent(weight->values[slot_of(metric)], whole->values[slot_of(metric)]));
}

/* Bytes and counts are wide, and need their margin, so a view of the heap or of locks has one
 * metric. */
static struct metric_list metrics_shown(const struct view *view)
{
	return !is_time_metric(view->metric) ? (struct metric_list){ { view->metric }, 1 }
					     : metrics_beside(view->metric);
}

static int print_amount_margin(const struct view *view, const struct weight *weight)
{
	return printf(
		"%*s  ", AMOUNT_COLUMNS,
		say_value(view->metric, part_amount_margin(view->profile, weight, view->metric))
			.text);
}

/* These two print a column for each metric that is shown, and return the width of them all. */
static int print_headings(const struct view *view, const char *suffix)
{
	struct metric_list metrics = metrics_shown(view);
	int used = 0;

	printf("\n%s", style(STYLE_BOLD));
	for (size_t at = 0; at < metrics.count; at++)
		used += printf("%*s  ", value_columns(view->metric) + SHARE_COLUMNS,
			       metric_heading(metrics.items[at], suffix).text);
	if (!is_time_metric(view->metric))
		used += printf("%*s  ", AMOUNT_COLUMNS, "MARGIN");
	return used;
}

static int print_values(const struct view *view, const struct weight *weight,
			const struct weight *whole)
{
	struct metric_list metrics = metrics_shown(view);
	int used = 0;

	for (size_t at = 0; at < metrics.count; at++) {
		used += print_value(weight, whole, metrics.items[at]);
		used += printf("  ");
	}
	if (!is_time_metric(view->metric))
		used += print_amount_margin(view, weight);
	return used;
}

static size_t rows_shown(const struct view *view, size_t count)
{
	return view->limit ? tkp_min(count, view->limit) : count;
}

static void print_omission(const struct view *view, size_t count)
{
	if (rows_shown(view, count) < count)
		printf("(%zu more; report --limit 0 shows all)\n", count - rows_shown(view, count));
}

static struct shown_names names_shown(const struct view *view, const struct rows *rows)
{
	struct shown_names names = { 0 };

	for (size_t at = 0; at < rows_shown(view, rows->count); at++)
		ARRAY_PUSH(&names) = rows->items[at].name;
	return names;
}

static void print_time_headings(const struct view *view, bool wide)
{
	struct metric_list metrics = metrics_shown(view);

	for (size_t at = 0; at < metrics.count; at++)
		printf("%15s %6s  ", metric_heading(metrics.items[at], " SELF").text, "TOTAL");
	fputs(wide ? "MARGIN  " : "", stdout);
}

static int print_times(const struct view *view, const struct row *row, const struct weight *sorted,
		       bool wide)
{
	struct metric_list metrics = metrics_shown(view);
	const struct weight *whole = &view->profile->total;
	int used = 0;

	for (size_t at = 0; at < metrics.count; at++) {
		int slot = slot_of(metrics.items[at]);

		used += print_value(&row->self, whole, metrics.items[at]);
		used += printf(" %5.1f%%  ", percent(row->total.values[slot], whole->values[slot]));
	}
	if (wide)
		used += printf("%6.1f  ", share_margin(view->profile, sorted, view->metric));
	return used;
}

static void print_amount_headings(const struct view *view, bool wide)
{
	printf("%*s  %*s  %*s  ", AMOUNT_COLUMNS + SHARE_COLUMNS,
	       metric_heading(view->metric, " SELF").text, AMOUNT_COLUMNS + SHARE_COLUMNS, "TOTAL",
	       AMOUNT_COLUMNS, "MARGIN");
	if (wide)
		printf("%*s  ", AMOUNT_COLUMNS,
		       is_lock_metric(view->metric)		 ? "TIMES"
		       : slot_of(view->metric) == TKP_SLOT_BYTES ? "BLOCKS"
								 : "BYTES");
}

static int print_amounts(const struct view *view, const struct row *row,
			 const struct weight *sorted, bool wide)
{
	int used = print_value(&row->self, &view->profile->total, view->metric);

	used += printf("  ");
	used += print_value(&row->total, &view->profile->total, view->metric);
	used += printf("  ");
	used += print_amount_margin(view, sorted);
	if (wide)
		used += printf("%*s  ", AMOUNT_COLUMNS,
			       slot_of(view->metric) == TKP_SLOT_BYTES
				       ? say_count(sorted->values[TKP_SLOT_BLOCKS]).text
				       : say_size(sorted->values[TKP_SLOT_BYTES]).text);
	return used;
}

void show_table(const struct view *view, const char *heading, bool by_total)
{
	bool is_amount = !is_time_metric(view->metric);
	bool wide = terminal_columns() >= WIDE_COLUMNS;
	struct rows rows = { 0 };
	struct shown_names names;

	rows_from_tree(view->named, &rows);
	rows_sort(&rows, view->metric, by_total);
	names = names_shown(view, &rows);
	printf("\n%s", style(STYLE_BOLD));
	(is_amount ? print_amount_headings : print_time_headings)(view, wide);
	printf("%s%s\n", heading, style(STYLE_PLAIN));
	for (size_t at = 0; at < names.count; at++) {
		const struct row *row = &rows.items[at];
		const struct weight *sorted = by_total ? &row->total : &row->self;

		fputs(emphasis(view, sorted), stdout);
		print_name_end(row->name,
			       (is_amount ? print_amounts : print_times)(view, row, sorted, wide),
			       &names);
	}
	print_omission(view, rows.count);
	free(names.items);
	free(rows.items);
}

/* Shares are of `whole`. */
static void show_totals(const struct view *view, struct rows *rows, const struct weight *whole,
			const char *heading)
{
	struct shown_names names;

	rows_sort(rows, view->metric, true);
	names = names_shown(view, rows);
	print_line_end(heading, print_headings(view, ""));
	for (const struct row *row = rows->items; row < rows->items + rows_shown(view, rows->count);
	     row++)
		print_name_end(row->name, print_values(view, &row->total, whole), &names);
	print_omission(view, rows->count);
	free(names.items);
	free(rows->items);
}

void show_groups(const struct view *view, const char *heading)
{
	struct rows rows = { 0 };

	rows_from_tree(view->named, &rows);
	show_totals(view, &rows, &view->profile->total, heading);
}

static void print_branch(const struct view *view, const struct branch *branch,
			 const struct shown_names *names)
{
	const struct weight *total = &branch->row.total;
	int indent = (int)branch->depth;
	int used = 0;

	fputs(emphasis(view, &branch->row.self), stdout);
	used += print_values(view, total, &view->profile->total);
	used += printf("%5.1f%%  ",
		       percent(total->values[slot_of(view->metric)], branch->parent_value));
	/* A deep stack would leave no room for names, so deep levels show their depth as a number.
	 */
	if (indent > INDENT_MAX || (indent > 0 && used + indent > terminal_columns() - 24))
		used += printf("%*d ",
			       (int)tkp_min(INDENT_MAX, tkp_sat_sub((uint64_t)terminal_columns(),
								    (uint64_t)used + 24)),
			       indent);
	else
		used += printf("%*s", indent, "");
	print_name_end(branch->row.name, used, names);
}

void show_tree(const struct view *view, double least_percent, bool is_inverted, string_id function)
{
	struct call_tree calls = {
		.metric = view->metric,
		.is_inverted = is_inverted,
		.function = function,
		.least_value =
			least_percent *
			(double)tkp_max(view->profile->total.values[slot_of(view->metric)], 1) / 100
	};
	struct shown_names names = { 0 };
	struct map seen = { 0 };

	build_call_tree(&calls, view->named);
	for (size_t at = 0; at < calls.branches.count; at++) {
		if (!(*map_at(&seen, calls.branches.items[at].row.name))++)
			ARRAY_PUSH(&names) = calls.branches.items[at].row.name;
	}
	print_headings(view, is_inverted ? "" : " TOTAL");
	printf("PARENT  %s%s\n", is_inverted ? "FUNCTION, AND BELOW IT ITS CALLERS" : "CALL TREE",
	       style(STYLE_PLAIN));
	for (size_t at = 0; at < calls.branches.count; at++)
		print_branch(view, &calls.branches.items[at], &names);
	if (calls.hidden)
		printf("(%zu branches under %g%%; --min-share 0 shows all)\n", calls.hidden,
		       least_percent);
	map_free(&seen);
	free(names.items);
	free(calls.branches.items);
}

string_id find_function(const struct view *view, const char *name)
{
	struct rows rows = { 0 };
	string_id found[2] = { 0 };
	size_t count = 0;

	rows_from_tree(view->named, &rows);
	rows_sort(&rows, view->metric, true);
	for (size_t at = 0; at < rows.count; at++) {
		const char *text = string_text(rows.items[at].name);

		if (strcmp(text, name) == 0) {
			found[0] = rows.items[at].name;
			count = 1;
			break;
		}
		if (strstr(text, name) && count++ < TKP_COUNT(found))
			found[count - 1] = rows.items[at].name;
	}
	free(rows.items);
	if (count == 0)
		fail("no function in the profile has \"%s\" in its name", name);
	if (count > 1)
		fail("\"%s\" could be %s, %s%s; give the whole name", name, string_text(found[0]),
		     string_text(found[1]), count > 2 ? " or more" : "");
	return found[0];
}

/* Each sample counts once, for the function's outermost call if callers are wanted, and for its
 * innermost if callees are; so the rows add up to the function's total. */
void show_neighbours(const struct view *view, string_id function, bool callers)
{
	const struct tree *tree = view->named.tree;
	string_id *neighbours = allocate(tree->nodes.count, sizeof *neighbours);
	char *heading =
		format_text("%s OF %s", callers ? "CALLERS" : "CALLEES", string_text(function));
	struct weight whole = { 0 };
	struct map numbers = { 0 };
	struct rows rows = { 0 };

	for (uint32_t at = 1; at < tree->nodes.count; at++) {
		uint32_t parent = tree->nodes.items[at].parent;
		string_id name = name_at(view->named, at);
		uint32_t *number;

		neighbours[at] = neighbours[parent];
		if (callers && name == function && !neighbours[at])
			neighbours[at] =
				parent ? name_at(view->named, parent) : string_from("[root]");
		else if (!callers && name == function)
			neighbours[at] = string_from("[self]");
		else if (!callers && parent && name_at(view->named, parent) == function)
			neighbours[at] = name;
		if (!neighbours[at] || !weight_has_value(tree_self(tree, at)))
			continue;
		number = map_at(&numbers, neighbours[at]);
		if (!*number)
			*number = (uint32_t)rows.count + 1;
		ARRAY_AT(&rows, *number - 1).name = neighbours[at];
		weight_add(&rows.items[*number - 1].total, tree_self(tree, at));
		weight_add(&whole, tree_self(tree, at));
	}
	show_totals(view, &rows, &whole, heading);
	map_free(&numbers);
	free(heading);
	free(neighbours);
}
