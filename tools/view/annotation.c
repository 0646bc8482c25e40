#include "view/annotation.h"

#include <inttypes.h>
#include <math.h>

#include "common/fail.h"
#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"
#include "model/margin.h"
#include "model/source_file.h"

#define HOT_PERCENT 10
#define TAB_COLUMNS 8
#define SHARES_COLUMNS 16

static double share(const struct annotation_view *view, const struct weight *part,
		    const struct weight *whole)
{
	return percent(part->values[slot_of(view->metric)], whole->values[slot_of(view->metric)]);
}

/* The count alone would include samples that have none of the metric. */
static uint64_t effective_samples(const struct weight *weight, enum tkp_metric metric)
{
	double value = (double)weight->values[slot_of(metric)];

	if (!is_time_metric(metric))
		return weight->samples;
	return weight->squares[slot_of(metric)] > 0
		       ? tkp_min((uint64_t)lround(value * value / weight->squares[slot_of(metric)]),
				 weight->samples)
		       : 0;
}

static void print_head(const struct annotation_view *view)
{
	const struct annotation *annotation = view->annotation;

	for (size_t at = 0; at < annotation->names.count; at++)
		print_line_end(string_text(annotation->names.items[at]),
			       printf("%-10s", at ? "" : "Function"));
	printf("Total     %s, %.1f%% of the profile's %s; %.1f%% of that in its own code\n",
	       say_value(view->metric, annotation->total.values[slot_of(view->metric)]).text,
	       share(view, &annotation->total, &view->profile->total),
	       tkp_metrics[view->metric].noun, share(view, &annotation->self, &annotation->total));
	if (!is_time_metric(view->metric))
		printf("Margin    the total is within %s (95%% sure)\n",
		       say_value(view->metric, part_amount_margin(view->profile, &annotation->total,
								  view->metric))
			       .text);
	printf("Shares    are of that total, and rest on about %s\n",
	       say_number_of(effective_samples(&annotation->total, view->metric), "sample",
			     "samples")
		       .text);
}

static void print_heading(const char *heading)
{
	printf("\n%s%6s %7s  ", style(STYLE_BOLD), "SELF", "TOTAL");
	print_line_end(heading, SHARES_COLUMNS);
}

/* `site` is NULL for a line without a sample. */
static void print_shares(const struct annotation_view *view, const struct site *site)
{
	double total = site ? share(view, &site->total, &view->annotation->total) : 0;

	fputs(style(total >= HOT_PERCENT ? STYLE_BOLD
		    : total > 0		 ? STYLE_PLAIN
					 : STYLE_FAINT),
	      stdout);
	if (total > 0)
		printf("%5.1f%% %6.1f%%  ", share(view, &site->self, &view->annotation->total),
		       total);
	else
		printf("%*s", SHARES_COLUMNS, "");
}

static char *with_tabs_expanded(const char *text)
{
	char *expanded = allocate(strlen(text) + 1, TAB_COLUMNS);
	size_t length = 0;

	for (; *text; text++) {
		do
			expanded[length++] = (char)(*text == '\t' ? ' ' : *text);
		while (*text == '\t' && length % TAB_COLUMNS);
	}
	return expanded;
}

static void print_source_line(const struct annotation_view *view, const struct site *site,
			      bool is_hottest, uint32_t number, const char *text)
{
	char *expanded = with_tabs_expanded(text);

	print_shares(view, site);
	print_line_end(expanded,
		       SHARES_COLUMNS + printf("%c%5" PRIu32 "  ", is_hottest ? '>' : ' ', number));
	free(expanded);
}

/* The sites from `site` to `end` are of this file. A line past its end has no text. */
static void print_source(const struct annotation_view *view, struct source_file *file,
			 const struct site *site, const struct site *end,
			 const struct site *hottest)
{
	uint64_t context = tkp_min(view->context, UINT32_MAX);
	uint64_t next = 0;

	for (; site < end; site++) {
		uint64_t first = tkp_max(tkp_max(tkp_sat_sub(site->frame.line, context), next), 1);
		uint64_t last = tkp_min(site->frame.line + context,
					site + 1 < end ? site[1].frame.line - 1 : UINT32_MAX);

		if (next && first > next)
			printf("%*s\n", SHARES_COLUMNS + 6, "...");
		for (uint64_t number = first; number <= last; number++) {
			const char *text = source_file_line(file, (uint32_t)number);

			if (!text && number > site->frame.line)
				break;
			if (!text)
				number = site->frame.line;
			print_source_line(view, number == site->frame.line ? site : NULL,
					  number == site->frame.line && site == hottest,
					  (uint32_t)number, text ? text : "");
		}
		next = last + 1;
	}
}

/* Returns whether the file was found. */
static bool show_file(const struct annotation_view *view, const struct site *first,
		      const struct site *end, const struct site *hottest)
{
	const char *path = string_text(first->frame.file);
	struct source_file file;
	char *heading;

	if (!source_file_open(&file, path, &view->source_path)) {
		notice("cannot read %s; give its directory with --source-path", path);
		return false;
	}
	if (file.changed_ns > view->profile->first_ns)
		notice("warning: %s is newer than the profile, so its lines may have moved",
		       file.path);
	heading = format_text("  LINE  %s", file.path);
	print_heading(heading);
	print_source(view, &file, first, end, hottest);
	free(heading);
	source_file_close(&file);
	return true;
}

/* Returns whether every line was found. */
static bool show_source(const struct annotation_view *view)
{
	const struct sites *lines = &view->annotation->lines;
	const struct site *end = lines->items + lines->count;
	const struct site *hottest = lines->items;
	bool is_whole = true;

	for (const struct site *site = lines->items; site < end; site++) {
		if (site->total.values[slot_of(view->metric)] >
		    hottest->total.values[slot_of(view->metric)])
			hottest = site;
	}
	for (const struct site *first = lines->items, *next = first; first < end; first = next) {
		while (next < end && next->frame.file == first->frame.file)
			next++;
		is_whole &= show_file(view, first, next, hottest);
	}
	return is_whole;
}

static int heaviest_first(const void *left, const void *right, void *metric)
{
	const struct site *a = left;
	const struct site *b = right;
	enum tkp_metric by = *(const enum tkp_metric *)metric;
	int order = compare_descending(a->total.values[slot_of(by)], b->total.values[slot_of(by)]);

	return order ? order : compare_descending(b->frame.address, a->frame.address);
}

static void print_address(const struct annotation_view *view, const struct site *site)
{
	const struct frame *frame = &site->frame;
	const char *module = string_text(profile_module(view->profile, frame->module - 1)->path);
	char *place = frame->line ? format_text("%s  %s:%" PRIu32, basename(module),
						basename(string_text(frame->file)), frame->line)
				  : format_text("%s", basename(module));

	print_shares(view, site);
	print_line_end(place,
		       SHARES_COLUMNS + printf("%#10" PRIx64 "  +%-#7" PRIx32 " ", frame->address,
					       (uint32_t)frame->address - frame->start));
	free(place);
}

static void show_addresses(const struct annotation_view *view)
{
	struct sites *sites = &view->annotation->addresses;
	enum tkp_metric metric = view->metric;
	size_t count = sites->count;
	size_t shown;

	qsort_r(sites->items, count, sizeof *sites->items, heaviest_first, &metric);
	while (count > 0 && sites->items[count - 1].total.values[slot_of(metric)] == 0)
		count--;
	shown = view->limit ? tkp_min(count, view->limit) : count;
	print_heading("   ADDRESS  OFFSET   MODULE");
	for (size_t at = 0; at < shown; at++)
		print_address(view, &sites->items[at]);
	if (shown < count)
		printf("(%zu more; --limit 0 shows all)\n", count - shown);
}

static bool has_every_line(const struct sites *addresses)
{
	for (size_t at = 0; at < addresses->count; at++) {
		if (!addresses->items[at].frame.line)
			return false;
	}
	return true;
}

void show_annotation(const struct annotation_view *view)
{
	const struct annotation *annotation = view->annotation;

	print_head(view);
	if (!view->wants_addresses && annotation->lines.count == 0)
		notice("there are no source lines for it: build it with -g, or give --debug-path");
	if (view->wants_addresses || annotation->lines.count == 0 || !show_source(view) ||
	    !has_every_line(&annotation->addresses))
		show_addresses(view);
}
