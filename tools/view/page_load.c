/* Fills the page's tables from a profile, or from the two sides of a diff. */
#include "view/page.h"

#include "model/margin.h"
#include "view/page_heap.h"

#define COLUMNS 160
#define COLUMNS_MIN 40
#define PERIODS_A_COLUMN 4
/* A side's squares are given in these parts of its total's square. */
#define SQUARE_PARTS 1e15

struct loading {
	struct page *page;
	struct profile *profile;
	ARRAY(uint64_t) samples; /* by stack */
};

static void survey_sample(void *context, const struct sample *sample)
{
	struct loading *loading = context;
	struct origin origin = origin_of(loading->profile, sample);
	const uint64_t *values = sample->weight.values;

	page_table_survey(&loading->page->tables[PAGE_TIME], &origin, sample->stack,
			  (struct importance){ { (double)values[TKP_METRIC_CPU],
						 (double)values[TKP_METRIC_WALL] } });
	ARRAY_AT(&loading->samples, sample->stack) += sample->weight.samples;
}

static void survey_lock(void *context, const struct sample *sample, const struct lock_entry *entry)
{
	struct loading *loading = context;
	struct origin origin = origin_of(loading->profile, sample);
	struct importance importance = { 0 };

	if (entry->is_open)
		return;
	importance.of[entry->metric - TKP_METRIC_LOCK_WAIT] =
		(double)sample->weight.values[TKP_SLOT_DELAY];
	page_table_survey(&loading->page->tables[PAGE_LOCKS], &origin, sample->stack, importance);
}

/* A large profile gets fewer, which leaves more of its stacks and values unfolded. */
static uint64_t columns_wanted(const struct loading *loading)
{
	uint64_t columns = COLUMNS;

	for (; columns > COLUMNS_MIN; columns /= 2) {
		uint64_t samples = 0;
		uint64_t cells = 0;

		for (size_t at = 0; at < loading->samples.count; at++) {
			samples += loading->samples.items[at];
			cells += tkp_min(loading->samples.items[at], columns);
		}
		if (samples <= CELLS_MAX || cells <= CELLS_MAX / 8)
			break;
	}
	return columns;
}

/* Columns begin at round times, so that a range can be printed exactly. */
static uint64_t round_width(uint64_t least_ns)
{
	static const uint64_t widths_ms[] = {
		1,    2,     5,	    10,	   20,	  50,	  100,	  200,	  500,	  1000,	  2000,
		5000, 10000, 15000, 30000, 60000, 120000, 300000, 600000, 900000, 1800000
	};
	const uint64_t hour_ns = 3600 * TKP_SECOND;

	for (size_t at = 0; at < TKP_COUNT(widths_ms); at++) {
		if (widths_ms[at] * TKP_MS >= least_ns)
			return widths_ms[at] * TKP_MS;
	}
	return (tkp_min(least_ns, UINT64_MAX / 4) + hour_ns - 1) / hour_ns * hour_ns;
}

/* The first and the last column are between a half and one and a half times as wide as the rest. */
static struct columns lay_out(const struct loading *loading, struct span span)
{
	const struct process *process = main_process(loading->profile);
	uint64_t length_ns = span.end_ns - span.start_ns;
	uint64_t width_ns =
		round_width(tkp_max(length_ns / columns_wanted(loading),
				    process ? PERIODS_A_COLUMN * process->wall_period_ns : 0));
	uint64_t start_ns = (span.start_ns + width_ns / 2) / width_ns * width_ns;
	uint64_t count = (tkp_sat_sub(span.end_ns, start_ns) + width_ns / 2) / width_ns;

	return (struct columns){ start_ns, width_ns,
				 (uint32_t)tkp_min(tkp_max(count, 1), COLUMNS_MAX) };
}

static void end_survey(void *context, struct span span)
{
	struct loading *loading = context;
	struct page *page = loading->page;

	page->span = span.end_ns > span.start_ns
			     ? span
			     : (struct span){ span.start_ns, span.start_ns + 1 };
	page->columns = loading->profile->heap.columns = lay_out(loading, page->span);
	page_table_rank(&page->tables[PAGE_TIME]);
	page_table_rank(&page->tables[PAGE_LOCKS]);
}

static void add_time(struct page *page, const struct origin *origin, uint32_t stack,
		     uint32_t column, const struct weight *weight)
{
	page_table_add(
		&page->tables[PAGE_TIME], origin,
		(struct page_cell){ .stack = stack,
				    .column = (uint16_t)column,
				    .kind = CELL_TIME,
				    .values = { (int64_t)weight->values[TKP_METRIC_CPU],
						(int64_t)weight->values[TKP_METRIC_WALL] } });
}

/* A sample is cut at the columns' edges, as the filters cut it at a range's. */
static void take_sample(void *context, const struct sample *sample)
{
	struct loading *loading = context;
	struct page *page = loading->page;
	struct origin origin = origin_of(loading->profile, sample);
	uint64_t start_ns = tkp_sat_sub(sample->time_ns, sample->weight.values[TKP_METRIC_WALL]);
	uint32_t last =
		column_at(&page->columns, tkp_max(start_ns, tkp_sat_sub(sample->time_ns, 1)));
	struct weight rest = sample->weight;

	for (uint32_t column = column_at(&page->columns, start_ns); column < last; column++) {
		uint64_t wall_ns = column_start(&page->columns, column + 1) - start_ns;
		struct weight part = weight_part(&rest, wall_ns);

		add_time(page, &origin, sample->stack, column, &part);
		weight_subtract(&rest, &part);
		start_ns += wall_ns;
	}
	add_time(page, &origin, sample->stack, last, &rest);
}

static void take_lock(void *context, const struct sample *sample, const struct lock_entry *entry)
{
	struct loading *loading = context;
	struct page *page = loading->page;
	struct origin origin = origin_of(loading->profile, sample);
	struct page_cell cell = { .column = (uint16_t)column_at(&page->columns, sample->time_ns) };

	if (entry->is_open) {
		cell.kind = CELL_OPEN_WAIT;
		cell.values[0] = 1;
	} else {
		cell.kind = CELL_LOCKS;
		cell.stack = sample->stack;
		cell.values[entry->metric - TKP_METRIC_LOCK_WAIT] =
			(int64_t)sample->weight.values[TKP_SLOT_DELAY];
	}
	page_table_add(&page->tables[entry->is_open ? PAGE_TIME : PAGE_LOCKS], &origin, cell);
}

static void begin_tables(struct page *page, const struct profile *profile,
			 const struct tree *stacks)
{
	page->profile = profile;
	for (int group = 0; group < PAGE_GROUPS; group++)
		page->tables[group] = (struct page_table){ .profile = profile,
							   .stacks = stacks,
							   .facets = &page->facets,
							   .folded_stacks = &page->folded_stacks };
}

bool page_load(struct page *page, struct profile *profile, struct error *error)
{
	static const struct survey survey = { survey_sample, survey_lock, end_survey };
	struct loading loading = { .page = page, .profile = profile };
	bool ok;

	begin_tables(page, profile, &profile->stacks);
	profile->needs_heap = is_heap_metric(page->metric);
	profile->request_use = REQUESTS_RANKED;
	profile->order = SAMPLES_BY_PROCESS;
	profile->survey = &survey;
	profile->visit_lock = take_lock;
	ok = profile_load(profile, take_sample, &loading, error);
	free(loading.samples.items);
	if (ok && is_lock_metric(page->metric) && !locks_are_present(&profile->locks))
		return explain_no_locks(error);
	if (ok && profile->heap.is_present)
		fill_heap_table(&page->tables[PAGE_HEAP], profile);
	return ok;
}

/* Returns the page's stack for each of the side's. The caller frees them. */
static uint32_t *survey_side(struct page *page, int which)
{
	const struct tree *named = &page->diff->sides[which].named;
	uint32_t *stacks = allocate(named->nodes.count, sizeof *stacks);

	for (uint32_t at = 1; at < named->nodes.count; at++) {
		const struct node *node = &named->nodes.items[at];
		struct importance importance = { 0 };

		stacks[at] = tree_child(&page->diff_stacks, stacks[node->parent], node->key);
		importance.of[which] = (double)tree_self(named, at)->values[slot_of(page->metric)];
		page_table_survey(&page->tables[PAGE_TIME], &(struct origin){ 0 }, stacks[at],
				  importance);
	}
	return stacks;
}

static void add_side(struct page *page, int which, const uint32_t *stacks)
{
	const struct side *side = &page->diff->sides[which];
	int slot = slot_of(page->metric);
	double total = (double)side->profile.total.values[slot];

	for (uint32_t at = 0; at < side->named.nodes.count; at++) {
		const struct weight *self = tree_self(&side->named, at);

		page_table_add(&page->tables[PAGE_TIME], &(struct origin){ 0 },
			       (struct page_cell){ .stack = stacks[at],
						   .column = (uint16_t)which,
						   .kind = CELL_DIFF,
						   .values = { (int64_t)self->values[slot],
							       (int64_t)whole_amount(
								       self->squares[slot] / total /
								       total * SQUARE_PARTS) } });
	}
}

void page_load_diff(struct page *page)
{
	uint32_t *stacks[SIDES];

	begin_tables(page, &page->diff->sides[SIDES - 1].profile, &page->diff_stacks);
	page->columns.count = SIDES;
	for (int which = 0; which < SIDES; which++)
		stacks[which] = survey_side(page, which);
	page_table_rank(&page->tables[PAGE_TIME]);
	for (int which = 0; which < SIDES; which++) {
		add_side(page, which, stacks[which]);
		free(stacks[which]);
	}
}

void page_free(struct page *page)
{
	for (int group = 0; group < PAGE_GROUPS; group++)
		page_table_free(&page->tables[group]);
	facets_free(&page->facets);
	interner_free(&page->folded_stacks);
	tree_free(&page->diff_stacks);
}
