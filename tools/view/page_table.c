#include "view/page_table.h"

#define VALUES_MAX 20000
#define VALUES_A_FACET_MAX 5000
#define STACK_NODES_MAX 400000
/* A function is hot if its own code has this share of either total. */
#define HOT_SHARE 0.005
#define HEAD_WORDS (sizeof(struct source_head) / sizeof(uint32_t))

_Static_assert(CELLS_MAX < 1 << 20 && CELL_KINDS <= 16, "a cell's key has 64 bits");

struct known_origin {
	struct origin origin;
	struct importance importance;
	uint32_t source; /* plus one; 0 until it is needed */
};

static struct known_origin *find_origin(struct page_table *table, const struct origin *origin)
{
	uint32_t *number = map_at(&table->origin_numbers, tkp_hash(0, origin, sizeof *origin));

	if (!*number) {
		ARRAY_PUSH(&table->origins) = (struct known_origin){ .origin = *origin };
		*number = (uint32_t)table->origins.count;
	}
	return &table->origins.items[*number - 1];
}

static void add_importance(struct importance *sum, struct importance part)
{
	for (int at = 0; at < CELL_VALUES; at++)
		sum->of[at] += part.of[at];
}

void page_table_survey(struct page_table *table, const struct origin *origin, uint32_t stack,
		       struct importance importance)
{
	add_importance(&find_origin(table, origin)->importance, importance);
	add_importance(&ARRAY_AT(&table->stack_importance, stack), importance);
}

static double score_of(struct importance part, struct importance whole)
{
	double score = 0;

	for (int at = 0; at < CELL_VALUES; at++)
		score += whole.of[at] > 0 ? part.of[at] / whole.of[at] : 0;
	return score;
}

/* A caller has a lower number than its callees, and an "other" than its values. So each comes first
 * in a tie, and is kept for as long as they are. */
static int best_first(const void *left, const void *right, void *context)
{
	const double *scores = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;

	return scores[a] != scores[b] ? (scores[a] < scores[b]) - (scores[a] > scores[b])
				      : compare_descending(b, a);
}

/* Returns those with a score, the best first. It gives them no places yet. */
static struct path order_by_score(struct ranks *ranks, double *scores, size_t count)
{
	struct path order = { 0 };

	*ranks = (struct ranks){ .places = allocate(count, sizeof *ranks->places), .size = count };
	for (uint32_t at = 0; at < count; at++) {
		ranks->places[at] = UINT32_MAX;
		if (scores[at] > 0)
			ARRAY_PUSH(&order) = at;
	}
	if (order.count)
		qsort_r(order.items, order.count, sizeof *order.items, best_first, scores);
	return order;
}

static void rank_stacks(struct page_table *table, struct importance whole)
{
	size_t count = table->stack_importance.count;
	double *scores = allocate(count, sizeof *scores);
	struct ranks *ranks = &table->stack_ranks;
	struct path order;

	for (size_t at = count; at-- > 1;) {
		scores[at] += score_of(table->stack_importance.items[at], whole);
		scores[table->stacks->nodes.items[at].parent] += scores[at];
	}
	order = order_by_score(ranks, scores, count);
	for (; ranks->kept < tkp_min(order.count, STACK_NODES_MAX); ranks->kept++)
		ranks->places[order.items[ranks->kept]] = ranks->kept;
	free(order.items);
	free(scores);
}

static string_id name_of(const struct page_table *table, uint32_t stack)
{
	return table->stacks == &table->profile->stacks ? stack_frame(table->profile, stack)->name
							: table->stacks->nodes.items[stack].key;
}

static void find_hot_functions(struct page_table *table, struct importance whole)
{
	ARRAY(double) scores = { 0 };

	for (uint32_t at = 1; at < table->stack_importance.count; at++) {
		string_id name = name_of(table, at);

		ARRAY_AT(&scores, name) += score_of(table->stack_importance.items[at], whole);
		if (scores.items[name] >= HOT_SHARE)
			*map_at(&table->is_hot, name) = true;
	}
	free(scores.items);
}

static void rank_values(struct page_table *table, struct importance whole)
{
	struct facets *facets = table->facets;
	struct ranks *ranks = &table->value_ranks;
	ARRAY(double) scores = { 0 };
	ARRAY(uint32_t) by_facet = { 0 };
	struct path values = { 0 };
	struct path order;

	for (size_t at = 0; at < table->origins.count; at++) {
		double score = score_of(table->origins.items[at].importance, whole);

		list_facet_values(facets, table->profile, &table->origins.items[at].origin,
				  &values);
		for (size_t index = 0; score > 0 && index < values.count; index++) {
			uint32_t value = values.items[index];

			ARRAY_AT(&table->has_value, value) = true;
			ARRAY_AT(&scores, value) += score;
			scores.items[facets->values.items[value].other] += score;
		}
	}
	order = order_by_score(ranks, scores.items, scores.count);
	for (size_t at = 0; at < order.count && ranks->kept < VALUES_MAX; at++) {
		if (ARRAY_AT(&by_facet, facets->values.items[order.items[at]].facet)++ <=
		    VALUES_A_FACET_MAX)
			ranks->places[order.items[at]] = ranks->kept++;
	}
	free(order.items);
	free(values.items);
	free(by_facet.items);
	free(scores.items);
}

void page_table_rank(struct page_table *table)
{
	struct importance whole = { 0 };

	for (size_t at = 0; at < table->origins.count; at++)
		add_importance(&whole, table->origins.items[at].importance);
	rank_stacks(table, whole);
	find_hot_functions(table, whole);
	rank_values(table, whole);
}

static uint32_t fold_stack(struct page_table *table, uint32_t stack)
{
	struct folded_stack folded = { .caller = stack };

	if (stack & FOLDED_STACK)
		memcpy(&folded, interned(table->folded_stacks, stack & ~FOLDED_STACK),
		       sizeof folded);
	else if (!stack || is_kept(&table->stack_ranks, stack))
		return stack;
	else if (map_get(&table->is_hot, name_of(table, stack)))
		folded.leaf = name_of(table, stack);
	/* With no stack left to fold, the names go too. */
	folded.leaf = table->stack_ranks.kept ? folded.leaf : 0;
	while (folded.caller && !is_kept(&table->stack_ranks, folded.caller))
		folded.caller = table->stacks->nodes.items[folded.caller].parent;
	return FOLDED_STACK | intern(table->folded_stacks, &folded, sizeof folded);
}

static uint32_t fold_source(struct page_table *table, struct source_head head,
			    const uint32_t *values, size_t count)
{
	uint32_t *words = allocate(HEAD_WORDS + count, sizeof *words);
	size_t used = HEAD_WORDS;
	uint32_t source;

	head.run = table->has_dropped_runs ? 0 : head.run;
	memcpy(words, &head, sizeof head);
	for (size_t at = 0; at < count; at++) {
		uint32_t value = is_kept(&table->value_ranks, values[at])
					 ? values[at]
					 : table->facets->values.items[values[at]].other;

		if (is_kept(&table->value_ranks, value))
			words[used++] = value;
	}
	source = intern(&table->sources, words, used * sizeof *words);
	free(words);
	return source;
}

static uint32_t source_of(struct page_table *table, const struct origin *origin)
{
	struct known_origin *known = find_origin(table, origin);
	const struct profile *profile = table->profile;
	const struct label *labels;
	struct path values = { 0 };
	struct source_head head;

	if (known->source)
		return known->source - 1;
	head = (struct source_head){
		.is_labelled = origin->is_in_request ||
			       (origin->labels &&
				profile_labels(profile, origin->labels - 1, &labels) > 0),
		.in_idle_pool =
			origin->thread && profile->threads.items[origin->thread - 1].in_idle_pool,
		.latency_band = origin->latency_band,
		.run = origin->run,
		.ended = origin->ended,
		.replaced = origin->replaced,
	};
	list_facet_values(table->facets, profile, origin, &values);
	known->source = 1 + fold_source(table, head, values.items, values.count);
	free(values.items);
	return known->source - 1;
}

static uint64_t key_of(const struct page_cell *cell)
{
	return pair_key(cell->source << 12 | (uint32_t)cell->column << 4 | cell->kind, cell->stack);
}

static void merge_cell(struct page_table *table, struct page_cell cell)
{
	uint32_t *number;

	if (cell.kind == CELL_OVER_LIVE && table->has_dropped_runs)
		return;
	cell.stack = fold_stack(table, cell.stack);
	number = map_at(&table->cell_numbers, key_of(&cell));
	if (!*number) {
		ARRAY_PUSH(&table->cells) = cell;
		*number = (uint32_t)table->cells.count;
		return;
	}
	/* A damaged file may give any value, so the sum must be able to wrap around. */
	for (int at = 0; at < CELL_VALUES; at++) {
		int64_t *sum = &table->cells.items[*number - 1].values[at];

		*sum = (int64_t)((uint64_t)*sum + (uint64_t)cell.values[at]);
	}
}

static void fold_again(struct page_table *table)
{
	struct interner old = table->sources;
	uint32_t *sources = allocate(old.values.count, sizeof *sources);
	size_t count = table->cells.count;

	table->sources = (struct interner){ 0 };
	for (uint32_t at = 0; at < old.values.count; at++) {
		const uint32_t *values;
		size_t value_count = source_values(&old, at, &values);

		sources[at] = fold_source(table, *(const struct source_head *)interned(&old, at),
					  values, value_count);
	}
	for (size_t at = 0; at < table->origins.count; at++) {
		uint32_t *source = &table->origins.items[at].source;

		*source = *source ? 1 + sources[*source - 1] : 0;
	}
	map_free(&table->cell_numbers);
	table->cells.count = 0;
	for (size_t at = 0; at < count; at++) {
		struct page_cell cell = table->cells.items[at];

		cell.source = sources[cell.source];
		merge_cell(table, cell);
	}
	interner_free(&old);
	free(sources);
}

/* How many there would be with a single source. */
static size_t count_unfiltered_cells(const struct page_table *table)
{
	struct map seen = { 0 };
	size_t count;

	for (size_t at = 0; at < table->cells.count; at++) {
		struct page_cell cell = table->cells.items[at];

		cell.source = 0;
		map_at(&seen, key_of(&cell));
	}
	count = seen.count;
	map_free(&seen);
	return count;
}

/* Of those that are kept, one in `parts` goes. */
static bool fold_rarest(struct page_table *table, struct ranks *ranks, uint32_t parts)
{
	if (ranks->kept == 0)
		return false;
	ranks->kept = ranks->kept * (parts - 1) / parts;
	fold_again(table);
	return true;
}

bool page_table_fold_values(struct page_table *table)
{
	return fold_rarest(table, &table->value_ranks, table->value_ranks.kept > 100 ? 2 : 4);
}

bool page_table_fold_stacks(struct page_table *table)
{
	return fold_rarest(table, &table->stack_ranks, 4);
}

/* Everyone sees the graph without filters first. So its stacks are kept, at the cost of values,
 * while they take up to a quarter of the cells. */
bool page_table_shrink(struct page_table *table)
{
	if (table->can_drop_runs && !table->has_dropped_runs) {
		table->has_dropped_runs = true;
		fold_again(table);
		return true;
	}
	return (count_unfiltered_cells(table) <= table->cells.count / 4 &&
		page_table_fold_values(table)) ||
	       page_table_fold_stacks(table) || page_table_fold_values(table);
}

void page_table_add(struct page_table *table, const struct origin *origin, struct page_cell cell)
{
	if (!cell.values[0] && !cell.values[1])
		return;
	cell.source = source_of(table, origin);
	merge_cell(table, cell);
	if (table->cells.count < CELLS_MAX)
		return;
	while (table->cells.count > CELLS_MAX / 10 * 9 && page_table_shrink(table))
		continue;
}

void page_table_free(struct page_table *table)
{
	free(table->cells.items);
	interner_free(&table->sources);
	free(table->value_ranks.places);
	free(table->stack_ranks.places);
	free(table->stack_importance.items);
	free(table->origins.items);
	map_free(&table->is_hot);
	map_free(&table->origin_numbers);
	map_free(&table->cell_numbers);
	free(table->has_value.items);
}
