#include "model/functions.h"

struct tally {
	const struct node *nodes;
	struct rows *rows;
	struct map row_numbers;
	struct map open_calls;
};

static bool enter(void *context, uint32_t number, size_t depth)
{
	struct tally *tally = context;
	const struct node *node = &tally->nodes[number];
	uint32_t *row_number = map_at(&tally->row_numbers, node->key);
	struct row *row;

	(void)depth;
	if (!*row_number) {
		ARRAY_PUSH(tally->rows) = (struct row){ .name = node->key };
		*row_number = (uint32_t)tally->rows->count;
	}
	row = &tally->rows->items[*row_number - 1];
	weight_add(&row->self, &node->self);
	if ((*map_at(&tally->open_calls, node->key))++ == 0)
		weight_add(&row->total, &node->total);
	return true;
}

static void leave(void *context, uint32_t number)
{
	struct tally *tally = context;

	(*map_at(&tally->open_calls, tally->nodes[number].key))--;
}

void rows_from_tree(const struct tree *named, struct rows *rows)
{
	struct tally tally = { .nodes = named->nodes.items, .rows = rows };

	tree_walk(named, &(struct tree_visitor){ enter, leave, &tally });
	map_free(&tally.row_numbers);
	map_free(&tally.open_calls);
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
