#include "view/heap.h"

#include "model/margin.h"

#define OUTSIDE_MIN (64 * TKP_MIB)

static void add_figure(char **text, const struct heap *heap, enum tkp_metric metric,
		       const char *words)
{
	const struct weight *weight = &heap->total.of[group_of(metric)];
	uint64_t margin = amount_margin(weight, metric);
	char *figure = format_text("%s%s%s %s", say_size(weight->values[TKP_SLOT_BYTES]).text,
				   margin ? " ± " : "", margin ? say_size(margin).text : "", words);

	extend_text(text, ", ", figure);
	free(figure);
}

char *describe_heap(const struct heap *heap)
{
	char *text = NULL;

	add_figure(&text, heap, TKP_METRIC_LIVE, "live at the end");
	add_figure(&text, heap, TKP_METRIC_PEAK, "at the peak");
	add_figure(&text, heap, TKP_METRIC_ALLOC, "allocated");
	if (heap->resident) {
		extend_text(&text, "; ", say_size(heap->resident).text);
		extend_text(&text, " ", "resident");
	}
	if (heap->resident_processes > 1)
		extend_text(&text, ", summed over ",
			    say_number_of(heap->resident_processes, "process", "processes").text);
	return text;
}

char *describe_allocations(const struct heap *heap)
{
	char *text = NULL;

	add_figure(&text, heap, TKP_METRIC_ALLOC, "allocated");
	return text;
}

char *describe_heap_interval(const struct heap *heap)
{
	struct phrase least = say_size(heap->interval.least);
	struct phrase most = say_size(heap->interval.most);

	if (strcmp(least.text, most.text) == 0)
		return format_text("%s", most.text);
	return format_text("%s to %s", least.text, most.text);
}

/* Resident bytes that the live heap does not explain, out of `whole`. */
struct outside {
	uint64_t bytes;
	uint64_t whole;
	bool is_growth;
	uint32_t process;
};

static bool is_notable(const struct outside *outside, uint64_t margin)
{
	uint64_t certain = tkp_sat_sub(outside->bytes, margin);

	return certain > OUTSIDE_MIN && certain > outside->whole / 2;
}

/* Its bytes are 0 if they are not notable. */
static struct outside find_outside(const struct heap_run *run)
{
	const struct resident_reading *first = &run->first_reading;
	const struct resident_reading *last = &run->last_reading;
	uint64_t live = last->live.values[TKP_SLOT_BYTES];
	uint64_t margin = amount_margin(&last->live, TKP_METRIC_LIVE);
	uint64_t growth = tkp_sat_sub(last->resident, first->resident);
	struct outside of_size = { tkp_sat_sub(last->resident, live), last->resident, false,
				   run->process };
	struct outside of_growth = {
		tkp_sat_sub(growth, tkp_sat_sub(live, first->live.values[TKP_SLOT_BYTES])), growth,
		true, run->process
	};

	if (is_notable(&of_size, margin))
		return of_size;
	return is_notable(&of_growth, margin) ? of_growth : (struct outside){ 0 };
}

char *explain_resident(const struct profile *profile)
{
	const struct heap *heap = &profile->heap;
	struct outside most = { 0 };

	for (size_t at = 0; at < heap->runs.count; at++) {
		const struct heap_run *run = &heap->runs.items[at];
		struct outside outside = find_outside(run);

		if (run->is_taken && !run->next_run && outside.bytes > most.bytes)
			most = outside;
	}
	if (!most.bytes)
		return NULL;
	return format_text(
		"%s of the %s %s process %u%s is not in the live heap. The usual causes are mmap, "
		"a statically linked or private allocator, fragmentation or freed memory that the allocator keeps, "
		"and blocks from before the heap was switched on.",
		say_size(most.bytes).text, say_size(most.whole).text,
		most.is_growth ? "by which the resident size of" : "resident in",
		profile->processes.items[most.process].pid, most.is_growth ? " grew" : "");
}
