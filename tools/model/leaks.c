#include "model/leaks.h"

/* One stack of one run, with all of its threads and labels. */
struct history {
	uint32_t run;
	uint32_t stack;
	struct weight live;
	struct levels levels;
};

struct search {
	const struct heap *heap;
	ARRAY(struct history) histories;
	struct map numbers;	      /* by run and stack; plus one */
	ARRAY(struct weight) counted; /* by cell: its part of its history's level */
};

static struct history *history_of(struct search *search, const struct heap_cell *cell)
{
	uint32_t *number = map_at(&search->numbers, pair_key(cell->run, cell->stack));

	if (!*number) {
		struct history history = { .run = cell->run, .stack = cell->stack };

		levels_add(&history.levels, search->heap->runs.items[cell->run].span.start_ns,
			   &history.live);
		ARRAY_PUSH(&search->histories) = history;
		*number = (uint32_t)search->histories.count;
	}
	return &search->histories.items[*number - 1];
}

static void take_level(void *context, uint32_t number, uint64_t time_ns)
{
	struct search *search = context;
	const struct heap_cell *cell = &search->heap->cells.items[number];
	struct history *history = history_of(search, cell);
	struct weight *counted = &ARRAY_AT(&search->counted, number);

	weight_subtract(&history->live, counted);
	*counted = cell->weights.of[TKP_GROUP_LIVE];
	weight_add(&history->live, counted);
	levels_add(&history->levels, time_ns, &history->live);
}

static void judge_history(struct leaks *leaks, const struct heap *heap,
			  const struct history *history)
{
	const struct heap_run *run = &heap->runs.items[history->run];
	struct growth growth = find_growth(&history->levels, run->span.end_ns);

	if (growth.shape == GROWTH_STOPPED) {
		leaks->stopped_count++;
		leaks->stopped_bytes += growth.bytes;
	} else if (growth.shape != GROWTH_NONE) {
		ARRAY_PUSH(&leaks->growing) =
			(struct leak){ run->process, history->stack,
				       history->live.values[TKP_SLOT_BYTES], growth };
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct leak *a = left;
	const struct leak *b = right;

	if (a->growth.bytes != b->growth.bytes)
		return compare_descending(a->growth.bytes, b->growth.bytes);
	return compare_descending(pair_key(b->process, b->stack), pair_key(a->process, a->stack));
}

bool find_leaks(struct leaks *leaks, struct profile *profile, struct error *error)
{
	struct search search = { .heap = &profile->heap };
	bool ok;

	profile->metric = TKP_METRIC_LIVE;
	profile->visit_level = take_level;
	ok = profile_load(profile, NULL, &search, error);
	for (size_t at = 0; at < search.histories.count; at++) {
		judge_history(leaks, &profile->heap, &search.histories.items[at]);
		free(search.histories.items[at].levels.items);
	}
	ARRAY_SORT(&leaks->growing, largest_first);
	free(search.histories.items);
	free(search.counted.items);
	map_free(&search.numbers);
	return ok;
}

void leaks_free(struct leaks *leaks)
{
	free(leaks->growing.items);
	*leaks = (struct leaks){ 0 };
}
