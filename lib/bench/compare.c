#include "bench/compare.h"

#include <math.h>

#define PACE_TOLERANCE 0.05
#define PAIRS_WANTED 40
#define PAIRS_MIN 8
#define P_VALUE_MAX 0.01

struct round {
	double pace;
	size_t number;
};

struct pair {
	size_t then;
	size_t now;
};

struct pairing {
	ARRAY(struct pair) pairs;
	/* With too few pairs of equal pace, a slower machine could explain a slowdown of up to this
	 * factor. */
	bool is_unpaired;
	double slowdown_allowance;
};

static int by_pace(const void *left, const void *right)
{
	const struct round *a = left;
	const struct round *b = right;

	return (a->pace > b->pace) - (a->pace < b->pace);
}

static struct round *sort_rounds(const struct values *paces)
{
	struct round *rounds = allocate(paces->count, sizeof *rounds);

	for (size_t at = 0; at < paces->count; at++)
		rounds[at] = (struct round){ paces->items[at], at };
	qsort(rounds, paces->count, sizeof *rounds, by_pace);
	return rounds;
}

static void pair_by_pace(struct pairing *pairing, const struct values *then_paces,
			 const struct values *now_paces)
{
	struct round *then = sort_rounds(then_paces);
	struct round *now = sort_rounds(now_paces);

	for (size_t old = 0, new = 0; old < then_paces->count &&new < now_paces->count;) {
		if (fabs(now[new].pace - then[old].pace) <= PACE_TOLERANCE * then[old].pace)
			ARRAY_PUSH(&pairing->pairs) =
				(struct pair){ then[old++].number, now[new ++].number };
		else if (now[new].pace < then[old].pace)
			new ++;
		else
			old++;
	}
	free(then);
	free(now);
}

static bool follows_pace(const struct tickprof_metric *metric)
{
	return metric->scale == TICKPROF_SCALE_NANOSECONDS || strcmp(metric->name, "cycles") == 0;
}

static struct pairing pair_rounds(const struct values *then, const struct values *now,
				  const struct tickprof_metric *metric)
{
	size_t most = tkp_min(then->count, now->count);
	struct pairing pairing = { .slowdown_allowance = 1 };

	if (follows_pace(metric)) {
		double slowdown = median_of(now) / median_of(then);

		pair_by_pace(&pairing, then, now);
		if (pairing.pairs.count >= tkp_min(PAIRS_WANTED, tkp_max(PAIRS_MIN, most / 3)))
			return pairing;
		/* Sharing a core can halve the code's speed while changing the pace far less. */
		pairing.slowdown_allowance = slowdown > 1 ? fmax(2, slowdown) : 1;
		pairing.is_unpaired = true;
		pairing.pairs.count = 0;
	}
	for (size_t at = 0; at < most; at++)
		ARRAY_PUSH(&pairing.pairs) = (struct pair){ at, now->count - 1 - at };
	return pairing;
}

static double relative_change(double then, double now)
{
	return now == then ? 0 : (now - then) / fabs(then);
}

static void compare_span(struct span_result *span, const struct span_result *old,
			 const struct pairing *pairing, const struct criterion *criterion)
{
	double sign = criterion->metric->flags & TICKPROF_METRIC_MORE_IS_BETTER ? -1 : 1;
	double cost_error = span->cost / (double)span->values->count / 2;
	struct values changes = { 0 };
	size_t ups = 0;
	size_t downs = 0;
	bool is_significant;

	for (size_t at = 0; at < pairing->pairs.count; at++) {
		const struct pair *pair = &pairing->pairs.items[at];
		double change = relative_change(old->values->items[pair->then],
						span->values->items[pair->now]);

		ARRAY_PUSH(&changes) = change;
		ups += change > 0;
		downs += change < 0;
	}
	span->change = median_of(&changes);
	span->p_value = sign_test(ups, downs);
	free(changes.items);
	/* A change smaller than the error in the subtracted measuring cost does not count. */
	is_significant = span->p_value <= P_VALUE_MAX &&
			 fmax(fabs(median_of(span->values)), fabs(median_of(old->values))) *
					 fmin(fabs(span->change), 1) >
				 cost_error;
	if (is_significant &&
	    1 + sign * span->change > (1 + criterion->threshold) * pairing->slowdown_allowance)
		span->finding = REGRESSED;
	else if (pairing->is_unpaired)
		span->finding = UNDECIDED;
	else
		span->finding = is_significant && sign * span->change < -criterion->threshold
					? IMPROVED
					: UNCHANGED;
}

enum finding compare_with_baseline(struct result *result, const struct result *baseline,
				   const struct criterion *criterion)
{
	struct pairing pairing = pair_rounds(&baseline->paces, &result->paces, criterion->metric);
	size_t *matches = allocate(result->spans.count, sizeof *matches);
	enum finding worst = UNCOMPARED;

	for (size_t at = 0; at < result->spans.count; at++) {
		struct span_result *span = &result->spans.items[at];

		if (at > 0)
			matches[at] =
				matches[span->parent] == NO_SPAN
					? NO_SPAN
					: span_find(baseline, matches[span->parent], span->name);
		if (matches[at] != NO_SPAN)
			compare_span(span, &baseline->spans.items[matches[at]], &pairing,
				     criterion);
		worst = span->finding > worst ? span->finding : worst;
	}
	free(matches);
	free(pairing.pairs.items);
	return worst;
}
