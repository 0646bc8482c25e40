#include "view/diff.h"

#include <math.h>
#include <stdio.h>

#include "common/terminal.h"
#include "common/text.h"
#include "common/units.h"
#include "view/names.h"
#include "view/unknown.h"

#define MODULES_SHOWN 3
#define HIDDEN_SHARE_SHOWN 0.01

static void print_comparison(const struct comparison *one, const struct shown_names *table)
{
	const struct change *change = is_significant(&one->self) ? &one->self : &one->total;
	const char *verdict = !is_significant(change) ? "noise"
			      : change->points > 0    ? "grew"
						      : "shrank";

	fputs(style(!is_significant(change) ? STYLE_FAINT
		    : change->points > 0    ? STYLE_RED
					    : STYLE_GREEN),
	      stdout);
	print_name_end(one->name,
		       printf("%5.1f%% %5.1f%% %+6.1f %5.1f  %+6.1f %5.1f  %-7s ",
			      one->self.shares[0], one->self.shares[1],
			      without_minus_zero(one->self.points), one->self.noise,
			      without_minus_zero(one->total.points), one->total.noise, verdict),
		       table);
}

static void print_modules(const char *before, const struct interner *modules, const char *after)
{
	size_t count = modules->values.count;

	if (count == 0)
		return;
	fputs(before, stdout);
	for (uint32_t at = 0; at < tkp_min(count, MODULES_SHOWN); at++) {
		fputs(at ? ", " : "", stdout);
		print_text(stdout, interned(modules, at));
	}
	if (count > MODULES_SHOWN)
		printf(" and %zu more", count - MODULES_SHOWN);
	puts(after);
}

static void print_level(const struct side sides[SIDES], const struct common_level *level)
{
	double hidden = sides[0].hidden_total - sides[1].hidden_total;

	if (level->is_explicit_only) {
		puts("Only explicit frames are compared: one side has no native stacks.");
	} else if (level->methods_differ) {
		puts("The methods differ. Time that only one of them can place counts as noise.");
		for (int which = 0; which < SIDES; which++)
			printf("   %c: %s\n", 'A' + which,
			       cpu_method(main_process(&sides[which].profile)->cpu_method)->text);
	}
	print_modules("Inlined functions count as their callers in ", &level->without_inlines,
		      ":\n   one build has no debug information; --debug-path can supply it.");
	print_modules(
		"Functions are compared together, as [MODULE], in ", &level->without_names,
		":\n   the builds differ, and symbols are missing; --debug-path can supply them.");
	if (fabs(hidden) >= HIDDEN_SHARE_SHOWN)
		printf("%c has %.1f points more in stacks with missing frames, which count as noise.\n",
		       hidden > 0 ? 'A' : 'B', 100 * fabs(hidden));
}

void show_diff(const struct side sides[SIDES], const struct common_level *level,
	       const struct comparisons *all, enum tkp_metric metric, uint64_t limit)
{
	struct shown_names table = { 0 };
	size_t significant = 0;

	for (int which = 0; which < SIDES; which++) {
		const struct weight *total = &sides[which].profile.total;

		print_line_end(sides[which].path,
			       printf("%c  %s, %s: ", 'A' + which,
				      say_number_of(total->samples, "sample", "samples").text,
				      say_amount(metric, total->values[slot_of(metric)]).text));
		if (is_much_unknown(&sides[which].profile, metric))
			printf("   %.1f%% has no stack, and counts as noise; tickprof info says why\n",
			       100 * unknown_share(&sides[which].profile, metric));
	}
	print_level(sides, level);
	for (size_t at = 0; at < all->count && (limit == 0 || at < limit); at++)
		ARRAY_PUSH(&table) = all->items[at].name;
	printf("\n%sSELF A SELF B CHANGE NOISE   TOTAL NOISE  VERDICT FUNCTION%s\n",
	       style(STYLE_BOLD), style(STYLE_PLAIN));
	for (size_t at = 0; at < all->count; at++) {
		significant += is_significant(&all->items[at].self) ||
			       is_significant(&all->items[at].total);
		if (at < table.count)
			print_comparison(&all->items[at], &table);
	}
	free(table.items);
	printf("\n%zu of %zu functions changed beyond noise. Changes are in points of share.\n",
	       significant, all->count);
}
