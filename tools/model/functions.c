#include "model/functions.h"

struct open_call {
	uint32_t row;
	struct weight total; /* so far */
};

struct tally {
	struct named_tree named;
	struct rows *rows;
	ARRAY(uint32_t) row_numbers; /* by name; plus one */
	ARRAY(uint32_t) recursions;  /* by row: its open calls */
	ARRAY(struct open_call) calls;
};

static bool enter(void *context, uint32_t node, size_t depth)
{
	struct tally *tally = context;
	string_id name = name_at(tally->named, node);
	uint32_t *number = &ARRAY_AT(&tally->row_numbers, name);
	const struct weight *self = tree_self(tally->named.tree, node);

	(void)depth;
	if (!*number) {
		ARRAY_PUSH(tally->rows) = (struct row){ .name = name };
		*number = (uint32_t)tally->rows->count;
	}
	weight_add(&tally->rows->items[*number - 1].self, self);
	ARRAY_AT(&tally->recursions, *number - 1)++;
	ARRAY_PUSH(&tally->calls) = (struct open_call){ *number - 1, *self };
	return true;
}

static void leave(void *context, uint32_t node)
{
	struct tally *tally = context;
	struct open_call *call = &tally->calls.items[--tally->calls.count];

	(void)node;
	if (--tally->recursions.items[call->row] == 0)
		weight_add(&tally->rows->items[call->row].total, &call->total);
	if (tally->calls.count > 0)
		weight_add(&call[-1].total, &call->total);
}

void rows_from_tree(struct named_tree named, struct rows *rows)
{
	struct tally tally = { .named = named, .rows = rows };

	tree_walk(named.tree, &(struct tree_visitor){ enter, leave, &tally });
	free(tally.row_numbers.items);
	free(tally.recursions.items);
	free(tally.calls.items);
}

struct ordering {
	int slot;
	bool by_total;
};

static int heaviest_first(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct row *a = left;
	const struct row *b = right;

	for (int turn = 0; turn < 2 * TKP_SLOTS; turn++) {
		int slot = (ordering->slot + turn / 2) % TKP_SLOTS;
		bool total = ordering->by_total != (turn % 2 == 1);
		int order = total ? compare_descending(a->total.values[slot], b->total.values[slot])
				  : compare_descending(a->self.values[slot], b->self.values[slot]);

		if (order)
			return order;
	}
	return strcmp(string_text(a->name), string_text(b->name));
}

void rows_sort(struct rows *rows, enum tkp_metric metric, bool by_total)
{
	struct ordering ordering = { slot_of(metric), by_total };

	if (rows->count > 0)
		qsort_r(rows->items, rows->count, sizeof *rows->items, heaviest_first, &ordering);
}
