#include "model/growth.h"

#include <math.h>

#include "model/margin.h"

#define LEVELS_MAX 1024
#define LEVELS_KEPT_WHOLE 256
#define THINNED_PERIODS 128
/* realloc is a free and then an allocation. The level between them does not count. */
#define DIP_NS (10 * TKP_MS)

#define STEPS_MIN 3
/* In samples of equal size. A vector that doubles has just under 3, however often it does so. */
#define SAMPLES_MIN 2.5
#define SAMPLES_MIN_AFTER_FILLING 6
/* A sawtooth ends at most one fall above its floor, and a vector that doubles ends two above. */
#define FALLS_MIN 1.4
/* Minus the logarithm of the chance, 1 in 200, of taking a steady rate for one that changed. */
#define EVIDENCE_MIN 5.3
/* The rate has changed if it is this many times higher or lower. */
#define RATE_CHANGE 4
/* The least share of the time for which growth must have died down to count as stopped. */
#define QUIET_SHARE_MIN 0.25
/* The last moments are one part in this many of the time. */
#define EXIT_PARTS 10

/* Keeps the first level, the latest ones, and the lowest and highest of each period between. */
static void thin_out(struct levels *levels)
{
	struct level *items = levels->items;
	size_t old = levels->count - LEVELS_KEPT_WHOLE;
	uint64_t period_ns = (items[old].time_ns - items[0].time_ns) / THINNED_PERIODS + 1;
	size_t kept = 1;

	for (size_t at = 1; at < old;) {
		uint64_t period = (items[at].time_ns - items[0].time_ns) / period_ns;
		size_t low = at;
		size_t high = at;

		for (; at < old && (items[at].time_ns - items[0].time_ns) / period_ns == period;
		     at++) {
			low = items[at].bytes < items[low].bytes ? at : low;
			high = items[at].bytes > items[high].bytes ? at : high;
		}
		items[kept++] = items[tkp_min(low, high)];
		if (low != high)
			items[kept++] = items[tkp_max(low, high)];
	}
	memmove(items + kept, items + old, LEVELS_KEPT_WHOLE * sizeof *items);
	levels->count = kept + LEVELS_KEPT_WHOLE;
}

static bool is_replaced(const struct levels *levels, const struct level *next)
{
	const struct level *last = &levels->items[levels->count - 1];

	return next->time_ns == last->time_ns ||
	       (levels->count > 1 && last->bytes < last[-1].bytes &&
		next->bytes >= last[-1].bytes && next->time_ns - last->time_ns < DIP_NS);
}

void levels_add(struct levels *levels, uint64_t time_ns, const struct weight *live)
{
	struct level level = { time_ns, live->values[TKP_SLOT_BYTES], live->samples,
			       live->squares[TKP_SLOT_BYTES] };

	if (levels->count > 0 && is_replaced(levels, &level))
		levels->count--;
	if (levels->count > 0 && levels->items[levels->count - 1].bytes == level.bytes)
		return;
	if (levels->count == LEVELS_MAX)
		thin_out(levels);
	ARRAY_PUSH(levels) = level;
}

/* A part of the floor. Step 0 is its level at the start, and each further one is higher. */
struct steps {
	const struct level *items;
	size_t count;
	struct span span;
};

static struct levels floor_of(const struct level *items, size_t count)
{
	struct levels steps = { 0 };

	for (size_t at = 0; at < count; at++) {
		struct level level = items[at];

		while (steps.count > 0 && steps.items[steps.count - 1].bytes >= level.bytes)
			level.time_ns = steps.items[--steps.count].time_ns;
		ARRAY_PUSH(&steps) = level;
	}
	return steps;
}

static uint64_t largest_fall(const struct level *items, size_t count)
{
	uint64_t highest = 0;
	uint64_t fall = 0;

	for (size_t at = 0; at < count; at++) {
		highest = tkp_max(highest, items[at].bytes);
		fall = tkp_max(fall, highest - items[at].bytes);
	}
	return fall;
}

static double rise_after(const struct steps *steps, size_t step)
{
	return (double)(steps->items[steps->count - 1].bytes - steps->items[step].bytes);
}

static struct steps steps_after(const struct steps *steps, size_t step, uint64_t start_ns)
{
	return (struct steps){ steps->items + step,
			       steps->count - step,
			       { start_ns, steps->span.end_ns } };
}

/* How many samples of equal size would be as good evidence as the steps. */
static double effective_samples(const struct steps *steps)
{
	double squares = 0;

	for (const struct level *step = steps->items + 1; step < steps->items + steps->count;
	     step++)
		squares += pow((double)(step->bytes - step[-1].bytes), 2) /
			   (double)tkp_max(tkp_sat_sub(step->samples, step[-1].samples), 1);
	return squares > 0 ? pow(rise_after(steps, 0), 2) / squares : 0;
}

/* At a steady rate, the chance that a share of the time gets a share of n samples that is so far
 * off is at most exp(-n * divergence): Chernoff's bound. */
static double divergence(double of_rise, double of_time)
{
	double time = fmin(fmax(of_time, 1e-9), 1 - 1e-9);

	return (of_rise > 0 ? of_rise * log(of_rise / time) : 0) +
	       (of_rise < 1 ? (1 - of_rise) * log((1 - of_rise) / (1 - time)) : 0);
}

static double share_after(uint64_t time_ns, uint64_t start_ns, uint64_t end_ns)
{
	return (double)tkp_sat_sub(end_ns, time_ns) /
	       (double)tkp_max(tkp_sat_sub(end_ns, start_ns), 1);
}

/* The step with which the rate became much higher, or 0. */
static size_t find_onset(const struct steps *steps)
{
	double samples = effective_samples(steps);
	double best = EVIDENCE_MIN;
	size_t found = 0;

	for (size_t at = 1; at + STEPS_MIN <= steps->count; at++) {
		double time = share_after(steps->items[at].time_ns, steps->span.start_ns,
					  steps->span.end_ns);
		double rise = rise_after(steps, at - 1) / rise_after(steps, 0);
		double evidence = samples * divergence(rise, time);

		if (time < 1 - QUIET_SHARE_MIN &&
		    rise * (1 - time) > RATE_CHANGE * (1 - rise) * time && evidence > best) {
			best = evidence;
			found = at;
		}
	}
	return found;
}

/* The step after which the rate stayed `factor` times below its mean, or 0. Time counts from the
 * first step, which is therefore no evidence. */
static size_t find_slowing(const struct steps *steps, double factor)
{
	double samples = effective_samples(steps) - 1;
	double best = EVIDENCE_MIN;
	size_t found = 0;

	for (size_t at = 1; at < steps->count; at++) {
		double time = share_after(steps->items[at].time_ns, steps->items[1].time_ns,
					  steps->span.end_ns);
		double rise = rise_after(steps, at) / rise_after(steps, 0);
		double evidence = samples * divergence(rise, time);

		if (time >= QUIET_SHARE_MIN && rise * factor < time && evidence > best) {
			best = evidence;
			found = at;
		}
	}
	return found;
}

static size_t largest_step(const struct steps *steps)
{
	const struct level *items = steps->items;
	size_t found = 1;

	for (size_t at = 2; at < steps->count; at++) {
		if (items[at].bytes - items[at - 1].bytes >
		    items[found].bytes - items[found - 1].bytes)
			found = at;
	}
	return found;
}

static struct growth measure(const struct steps *steps, enum growth_shape shape, uint64_t fall)
{
	const struct level *first = steps->items;
	const struct level *last = first + steps->count - 1;
	double noise =
		estimate_margin(rise_after(steps, 0), fabs(last->variance - first->variance));

	return (struct growth){
		shape, steps->span, last->bytes - first->bytes, whole_amount(noise + (double)fall),
		tkp_max(tkp_sat_sub(last->samples, first->samples), steps->count - 1)
	};
}

/* Narrows the steps to the time since the rate became much higher, if it did. */
static enum growth_shape narrow_to_onset(struct steps *steps)
{
	size_t onset = find_onset(steps);

	if (!onset)
		return GROWTH_STEADY;
	*steps = steps_after(steps, onset - 1, steps->items[onset].time_ns);
	return GROWTH_RECENT;
}

static bool is_clear(const struct steps *steps, double samples_min, uint64_t fall)
{
	return steps->count > STEPS_MIN && effective_samples(steps) >= samples_min &&
	       rise_after(steps, 0) > FALLS_MIN * (double)fall;
}

static struct growth judge_floor(const struct steps *whole, uint64_t fall)
{
	struct steps steps = *whole;
	enum growth_shape shape;
	size_t filled;

	if (rise_after(whole, 0) <= FALLS_MIN * (double)fall)
		return (struct growth){ .shape = GROWTH_NONE };
	shape = narrow_to_onset(&steps);
	filled = find_slowing(&steps, RATE_CHANGE);
	if (!filled && is_clear(&steps, SAMPLES_MIN, fall))
		return measure(&steps, shape, fall);

	/* One stack may fill a cache and also leak. What follows the filling needs more evidence,
	 * and an evener rate, since a cache may take long to become quite full. */
	filled = filled ? filled : largest_step(&steps);
	steps = steps_after(&steps, filled, steps.items[filled].time_ns);
	if (narrow_to_onset(&steps) == GROWTH_RECENT)
		shape = GROWTH_RECENT;
	if (is_clear(&steps, SAMPLES_MIN_AFTER_FILLING, fall) &&
	    !find_slowing(&steps, RATE_CHANGE / 2.0))
		return measure(&steps, shape, fall);
	return measure(whole, GROWTH_STOPPED, fall);
}

static struct growth judge(const struct level *items, size_t count, uint64_t end_ns)
{
	struct levels floor = floor_of(items, count);
	struct growth growth = { .shape = GROWTH_NONE };

	if (floor.count > 1)
		growth = judge_floor(
			&(struct steps){ floor.items, floor.count, { items[0].time_ns, end_ns } },
			largest_fall(items, count));
	free(floor.items);
	return growth;
}

/* The number of levels up to the highest of those that held in the last moments. */
static size_t count_before_exit(const struct levels *levels, uint64_t end_ns)
{
	const struct level *items = levels->items;
	uint64_t exit_ns = end_ns - tkp_sat_sub(end_ns, items[0].time_ns) / EXIT_PARTS;
	size_t highest = levels->count - 1;

	for (size_t at = highest; at > 0 && items[at].time_ns > exit_ns; at--) {
		if (items[at - 1].bytes > items[highest].bytes)
			highest = at - 1;
	}
	return highest + 1;
}

struct growth find_growth(const struct levels *levels, uint64_t end_ns)
{
	const struct level *items = levels->items;
	struct growth growth = judge(items, levels->count, end_ns);
	size_t count = count_before_exit(levels, end_ns);
	struct growth earlier;

	if (growth.shape >= GROWTH_STEADY ||
	    items[levels->count - 1].bytes >= items[count - 1].bytes / 2)
		return growth;
	earlier = judge(items, count, items[count].time_ns);
	if (earlier.shape != GROWTH_STEADY)
		return growth;
	earlier.shape = GROWTH_FREED;
	return earlier;
}
