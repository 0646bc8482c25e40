#include "view/diff.h"

#include <stdio.h>

#include "common/terminal.h"
#include "common/units.h"
#include "view/unknown.h"

static void print_comparison(const struct comparison *one)
{
	const struct change *change = is_significant(&one->self) ? &one->self : &one->total;
	const char *verdict = !is_significant(change) ? "noise"
			      : change->points > 0    ? "grew"
						      : "shrank";

	fputs(style(!is_significant(change) ? STYLE_FAINT
		    : change->points > 0    ? STYLE_RED
					    : STYLE_GREEN),
	      stdout);
	print_line_end(string_text(one->name),
		       printf("%5.1f%% %5.1f%% %+6.1f %5.1f  %+6.1f %5.1f  %-7s ",
			      one->self.shares[0], one->self.shares[1],
			      without_minus_zero(one->self.points), one->self.noise,
			      without_minus_zero(one->total.points), one->total.noise, verdict));
}

void show_diff(const struct side sides[SIDES], const struct comparisons *all,
	       enum tkp_metric metric, uint64_t limit)
{
	size_t significant = 0;

	for (int which = 0; which < SIDES; which++) {
		const struct weight *total = &sides[which].profile.total;

		print_line_end(sides[which].path,
			       printf("%c  %s, %s of %s: ", 'A' + which,
				      say_number_of(total->samples, "sample", "samples").text,
				      say_value(metric, total->values[metric]).text,
				      tkp_metrics[metric].noun));
		if (is_much_unknown(&sides[which].profile, metric))
			printf("   %.1f%% has no stack, and counts as noise; tickprof info says why\n",
			       100 * unknown_share(&sides[which].profile, metric));
	}
	printf("\n%sSELF A SELF B CHANGE NOISE   TOTAL NOISE  VERDICT FUNCTION%s\n",
	       style(STYLE_BOLD), style(STYLE_PLAIN));
	for (size_t at = 0; at < all->count; at++) {
		significant += is_significant(&all->items[at].self) ||
			       is_significant(&all->items[at].total);
		if (limit == 0 || at < limit)
			print_comparison(&all->items[at]);
	}
	printf("\n%zu of %zu functions changed beyond noise. Changes are in points of share.\n",
	       significant, all->count);
}
