#include "model/compare.h"

#include <math.h>

#include "common/units.h"
#include "model/margin.h"

/* The chance that noise alone marks any function at all. */
#define FALSE_ALARM 0.01

double critical_deviations(size_t tests)
{
	double deviations = 2;

	while (erfc(deviations / M_SQRT2) * (double)tests > FALSE_ALARM)
		deviations += 0.01;
	return deviations;
}

/* How much of a difference unknown time can explain, as a fraction. The function may own all of it
 * on the side where its share is lower. A marker's own unknown time is no evidence on either side.
 */
static double explained_by_unknown(const struct profile *lower, const struct profile *higher,
				   string_id name, enum tkp_metric metric)
{
	enum unknown_cause cause = marker_cause(string_text(name));
	double share = unknown_share(lower, metric) + outside_focus_share(higher, metric);

	if (cause != STACK_IS_KNOWN)
		share += cause_share(higher, cause, metric) - cause_share(lower, cause, metric);
	return share;
}

bool hides_functions(string_id name, bool methods_differ)
{
	const char *text = string_text(name);

	return strcmp(text, "[cut short]") == 0 || strcmp(text, "[truncated]") == 0 ||
	       strcmp(text, "[unknown]") == 0 || strcmp(text, "[generated code]") == 0 ||
	       (methods_differ &&
		(strcmp(text, NO_FRAME_MARKER) == 0 || strcmp(text, "[starting or ending]") == 0));
}

/* A function may own all that markers hide on the side where its share is lower, beyond what they
 * hide on the other. A change in such a marker itself says nothing of the program. */
static void allow_for_hidden(struct change *change, double hidden_in_a, double hidden_in_b,
			     bool is_marker)
{
	double excess = change->points < 0 ? hidden_in_b - hidden_in_a : hidden_in_a - hidden_in_b;

	change->noise += is_marker ? fabs(change->points) : 100 * fmax(excess, 0);
}

double allowance_where_lower(const struct side sides[SIDES], int lower, enum tkp_metric metric)
{
	return explained_by_unknown(&sides[lower].profile, &sides[!lower].profile, 0, metric) +
	       fmax(sides[lower].hidden_total - sides[!lower].hidden_total, 0);
}

static struct change measure(const struct side sides[SIDES], string_id name,
			     const struct weight *before, const struct weight *after,
			     enum tkp_metric metric, double deviations)
{
	const struct weight *weights[SIDES] = { before, after };
	struct change change = { 0 };
	double variance = 0;

	for (int which = 0; which < SIDES; which++)
		change.shares[which] = percent(weights[which]->values[slot_of(metric)],
					       sides[which].profile.total.values[slot_of(metric)]);
	for (int which = 0; which < SIDES; which++) {
		const struct weight *whole = &sides[which].profile.total;
		double middle = (change.shares[0] + change.shares[1]) / 200;

		/* A function that one side never saw has no variance there, so the mean share gives
		 * a floor. */
		variance += fmax(share_variance(weights[which], whole, metric),
				 middle * (1 - middle) * whole->squares[slot_of(metric)] /
					 pow((double)whole->values[slot_of(metric)], 2));
	}
	change.points = change.shares[1] - change.shares[0];
	change.noise =
		100 * (deviations * sqrt(variance) +
		       explained_by_unknown(&sides[change.points < 0].profile,
					    &sides[change.points >= 0].profile, name, metric));
	return change;
}

bool is_significant(const struct change *change)
{
	return fabs(change->points) > fmax(change->noise, 0.005);
}

static int clearest_change_first(const void *left, const void *right)
{
	const struct comparison *a = left;
	const struct comparison *b = right;
	double keys[][2] = {
		{ is_significant(&a->self), is_significant(&b->self) },
		{ !is_significant(&a->self) && is_significant(&a->total),
		  !is_significant(&b->self) && is_significant(&b->total) },
		{ fabs(a->self.points), fabs(b->self.points) },
		{ fabs(a->total.points), fabs(b->total.points) },
	};

	for (size_t at = 0; at < TKP_COUNT(keys); at++) {
		if (keys[at][0] != keys[at][1])
			return keys[at][0] < keys[at][1] ? 1 : -1;
	}
	return strcmp(string_text(a->name), string_text(b->name));
}

void compare_sides(struct side sides[SIDES], enum tkp_metric metric, bool methods_differ,
		   struct comparisons *all)
{
	struct map numbers = { 0 };
	double deviations;

	for (int which = 0; which < SIDES; which++) {
		struct rows rows = { 0 };

		rows_from_tree((struct named_tree){ &sides[which].named, NULL }, &rows);
		for (size_t at = 0; at < rows.count; at++) {
			const struct row *row = &rows.items[at];
			uint32_t *number = map_at(&numbers, row->name);

			if (!*number)
				*number = (uint32_t)all->count + 1;
			ARRAY_AT(all, *number - 1).name = row->name;
			all->items[*number - 1].sides[which] = *row;
		}
		free(rows.items);
	}
	deviations = critical_deviations(2 * all->count);
	for (size_t at = 0; at < all->count; at++) {
		struct comparison *one = &all->items[at];
		bool is_marker = hides_functions(one->name, methods_differ);

		one->self = measure(sides, one->name, &one->sides[0].self, &one->sides[1].self,
				    metric, deviations);
		one->total = measure(sides, one->name, &one->sides[0].total, &one->sides[1].total,
				     metric, deviations);
		allow_for_hidden(&one->self, sides[0].hidden_self, sides[1].hidden_self, is_marker);
		allow_for_hidden(&one->total, sides[0].hidden_total, sides[1].hidden_total,
				 is_marker);
	}
	ARRAY_SORT(all, clearest_change_first);
	map_free(&numbers);
}
