/* The numbers of one group of metrics on the page, as cells by source, column and stack. A *source*
 * is a set of facet values.
 *
 * A table is bounded. It is first shown every weight, to rank the values and the stacks. Whenever
 * it then fills, the rarest are folded: a value into its facet's "other", and a stack into an
 * "other" below its nearest kept caller, followed by its innermost function if that is hot. Cells
 * only ever merge, so the totals stay exact, and so do those of every value and stack that is kept.
 */
#ifndef TOOL_VIEW_PAGE_TABLE_H
#define TOOL_VIEW_PAGE_TABLE_H

#include "view/page_facets.h"

#define CELLS_MAX 500000
#define COLUMNS_MAX 255
#define CELL_VALUES 2
/* In a cell's stack: the other bits are the number of a struct folded_stack. */
#define FOLDED_STACK (UINT32_C(1) << 31)

struct folded_stack {
	uint32_t caller; /* the stack that its "other" is below */
	string_id leaf;	 /* the name below that, or 0 */
};

/* tools/page/data.js says what the values of each are. */
enum cell_kind {
	CELL_TIME,
	CELL_OPEN_WAIT,
	CELL_LOCKS,
	CELL_ALLOC,
	CELL_LIVE,
	CELL_OVER_LIVE,
	CELL_PEAK,
	CELL_RESIDENT,
	CELL_DIFF,
	CELL_KINDS
};

struct page_cell {
	uint32_t source;
	uint32_t stack;
	uint16_t column;
	uint16_t kind;
	int64_t values[CELL_VALUES];
};

/* A source is interned as this, followed by its values. */
struct source_head {
	uint32_t is_labelled;  /* or in a request, so that its thread is not idle */
	uint32_t in_idle_pool; /* judged by the whole page */
	uint32_t latency_band;
	uint32_t run;
	uint32_t ended;
	uint32_t replaced;
};

/* What makes a stack or a value worth keeping: its share of either of two totals. */
struct importance {
	double of[CELL_VALUES];
};

struct ranks {
	uint32_t *places; /* from 0; UINT32_MAX for what is never kept */
	size_t size;
	uint32_t kept; /* those in the places before this one */
};

struct page_table {
	/* The caller sets these, and zeroes the rest. */
	const struct profile *profile;
	const struct tree *stacks;
	struct facets *facets;
	struct interner *folded_stacks;
	bool can_drop_runs; /* as the first thing to fold; the peak is then known only for the whole
			     */

	ARRAY(struct page_cell) cells;
	struct interner sources;
	struct ranks value_ranks;
	struct ranks stack_ranks;
	bool has_dropped_runs;

	ARRAY(struct importance) stack_importance; /* of each alone */
	struct map is_hot;			   /* by name */
	ARRAY(struct known_origin) origins;
	struct map origin_numbers; /* plus one, as in the next */
	struct map cell_numbers;
	ARRAY(bool) has_value; /* by facet value */
};

void page_table_survey(struct page_table *table, const struct origin *origin, uint32_t stack,
		       struct importance importance);
/* After the survey, and before the first cell. */
void page_table_rank(struct page_table *table);
/* The cell's source is filled in. */
void page_table_add(struct page_table *table, const struct origin *origin, struct page_cell cell);
/* These fold more, and return false if nothing is left to fold. The first chooses what saves cells.
 */
bool page_table_shrink(struct page_table *table);
bool page_table_fold_values(struct page_table *table);
bool page_table_fold_stacks(struct page_table *table);
void page_table_free(struct page_table *table);

static inline bool is_kept(const struct ranks *ranks, uint32_t number)
{
	return number < ranks->size && ranks->places[number] < ranks->kept;
}

/* Returns their number. */
static inline size_t source_values(const struct interner *sources, uint32_t source,
				   const uint32_t **values)
{
	*values = (const uint32_t *)((const struct source_head *)interned(sources, source) + 1);
	return (sources->values.items[source].size - sizeof(struct source_head)) / sizeof **values;
}

#endif
