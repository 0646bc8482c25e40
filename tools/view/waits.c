#include "view/waits.h"

#include <stdio.h>

#include "common/terminal.h"
#include "common/units.h"

#define CELL_COLUMNS 17
#define STACK_COLUMN (WAIT_STATES * CELL_COLUMNS)
#define WAKERS_SHOWN 3

struct ranked {
	uint32_t stack;
	uint64_t ns;
};

static int by_time(const void *a, const void *b)
{
	return compare_descending(((const struct ranked *)a)->ns, ((const struct ranked *)b)->ns);
}

static void print_cells(const double *ns, uint64_t whole_ns)
{
	for (int state = 0; state < WAIT_STATES; state++)
		printf("%8s %5.1f%%  ", say_duration((uint64_t)ns[state]).text,
		       percent((uint64_t)ns[state], whole_ns));
}

static void print_stack(const struct tree *named, uint32_t stack)
{
	char *text = NULL;

	for (; stack; stack = named->nodes.items[stack].parent)
		extend_text(&text, " < ", string_text(named->nodes.items[stack].key));
	print_line_end(text ? text : "", STACK_COLUMN);
	free(text);
}

static void print_wakers(const struct waiting *waiting)
{
	double blocked_ns = waiting->ns[ASLEEP] + waiting->ns[UNINTERRUPTIBLE];
	char *text = NULL;

	for (size_t at = 0; at < tkp_min(waiting->wakers.count, WAKERS_SHOWN); at++) {
		const struct waker_share *waker = &waiting->wakers.items[at];
		char share[16];

		snprintf(share, sizeof share, "%.0f%%", 100 * waker->ns / blocked_ns);
		extend_text(&text, ", ", string_text(waker->name));
		extend_text(&text, " ", share);
	}
	if (text) {
		fputs(style(STYLE_FAINT), stdout);
		print_line_end(text, printf("%*s  woken by ", STACK_COLUMN, ""));
	}
	free(text);
}

void show_waits(const struct blame *blame, uint64_t limit)
{
	ARRAY(struct ranked) rows = { 0 };
	double totals_ns[WAIT_STATES] = { 0 };
	uint64_t whole_ns = 0;
	size_t shown;

	for (uint32_t stack = 0; stack < blame->by_stack.count; stack++) {
		struct ranked row = { .stack = stack };

		for (int state = 0; state < WAIT_STATES; state++) {
			row.ns += (uint64_t)blame->by_stack.items[stack].ns[state];
			totals_ns[state] += blame->by_stack.items[stack].ns[state];
		}
		whole_ns += row.ns;
		if (row.ns)
			ARRAY_PUSH(&rows) = row;
	}
	ARRAY_SORT(&rows, by_time);
	shown = limit ? tkp_min(limit, rows.count) : rows.count;
	printf("\n%s%15s  %15s  %15s  ", style(STYLE_BOLD), "ASLEEP", "UNINTERRUPTIBLE",
	       "FOR A CPU");
	print_line_end("STACK, INNERMOST FIRST", STACK_COLUMN);
	print_cells(totals_ns, whole_ns);
	print_line_end("[all]", STACK_COLUMN);
	for (size_t at = 0; at < shown; at++) {
		const struct waiting *waiting = &blame->by_stack.items[rows.items[at].stack];

		print_cells(waiting->ns, whole_ns);
		print_stack(&blame->named, rows.items[at].stack);
		print_wakers(waiting);
	}
	if (shown < rows.count)
		printf("(%zu more; report --limit 0 shows all)\n", rows.count - shown);
	free(rows.items);
}
