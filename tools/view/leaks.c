#include "view/leaks.h"

#include <stdio.h>

#include "common/terminal.h"
#include "model/margin.h"
#include "model/runs.h"
#include "view/frames.h"

#define SECONDS_PER_HOUR 3600
/* Below this many samples, a cache that is filling slowly looks the same. */
#define FEW_SAMPLES 6

static void print_rate(const struct growth *growth)
{
	uint64_t length_ns =
		tkp_max(tkp_sat_sub(growth->span.end_ns, growth->span.start_ns), TKP_MS);
	double factor = (double)TKP_SECOND / (double)length_ns;
	bool is_slow = (double)growth->bytes * factor < 10 * TKP_KIB;

	factor *= is_slow ? SECONDS_PER_HOUR : 1;
	printf("%s%s", style(STYLE_BOLD),
	       say_size(whole_amount((double)growth->bytes * factor)).text);
	if (growth->margin)
		printf(" ± %s", say_size(whole_amount((double)growth->margin * factor)).text);
	printf(" %s%s", is_slow ? "an hour" : "a second", style(STYLE_PLAIN));
}

static void print_growth(const struct leak *leak)
{
	const struct growth *growth = &leak->growth;

	print_rate(growth);
	printf(": grew by %s %s %s", say_size(growth->bytes).text,
	       growth->shape == GROWTH_RECENT ? "in the last" : "over",
	       say_duration(tkp_sat_sub(growth->span.end_ns, growth->span.start_ns)).text);
	if (growth->shape == GROWTH_FREED)
		fputs(", and was freed at the end", stdout);
	else
		printf(", to %s", say_size(leak->live_bytes).text);
	printf(" (%s%s)\n", growth->samples < FEW_SAMPLES ? "only " : "",
	       say_number_of(growth->samples, "sample", "samples").text);
}

static void print_leak(const struct profile *profile, const struct leak *leak, bool shows_all)
{
	putchar('\n');
	print_growth(leak);
	if (profile->heap.runs.count > 1)
		print_line_end(string_text(process_title(profile, leak->process)), printf("  in "));
	print_frames(profile, leak->stack, shows_all);
}

void show_leaks(const struct leaks *leaks, const struct profile *profile, uint64_t limit)
{
	size_t count = leaks->growing.count;
	size_t shown = limit ? tkp_min(count, limit) : count;

	if (count == 0)
		printf("\nNo stack's live bytes grew steadily. Growth of less than about %s can go unseen.\n",
		       say_size(FEW_SAMPLES * profile->heap.interval.most).text);
	else
		printf("\n%s kept growing:\n", say_number_of(count, "stack", "stacks").text);
	for (size_t at = 0; at < shown; at++)
		print_leak(profile, &leaks->growing.items[at], limit == 0);
	if (shown < count)
		printf("\n(%zu more; report --limit 0 shows all)\n", count - shown);
	if (leaks->stopped_count)
		printf("\nNot listed: %s in %s that stopped growing, or grew in too few steps to tell.\n"
		       "tickprof report --metric live shows all that is live.\n",
		       say_size(leaks->stopped_bytes).text,
		       say_number_of(leaks->stopped_count, "stack", "stacks").text);
}
