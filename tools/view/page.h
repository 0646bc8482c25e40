/* The interactive page: one HTML file, with its style, its script and its data. */
#ifndef TOOL_VIEW_PAGE_H
#define TOOL_VIEW_PAGE_H

#include "model/compare.h"
#include "view/page_table.h"

enum page_group {
	PAGE_TIME, /* or the two sides of a diff */
	PAGE_LOCKS,
	PAGE_HEAP,
	PAGE_GROUPS
};

struct page_diff {
	const struct side *sides;
	const struct comparisons *comparisons;
	const char *names[SIDES];
	struct words options; /* those that divide the sides, as words of the command */
};

struct page {
	/* The caller sets these, and zeroes the rest. */
	enum tkp_metric metric; /* that is shown at first */
	const char *title;
	const struct query *query;	 /* for the command that the page shows */
	const struct words *source_path; /* NULL for a page without source code */
	const struct page_diff *diff;	 /* or NULL */

	const struct profile *profile; /* of a diff, its second side */
	struct facets facets;
	struct interner folded_stacks;
	struct page_table tables[PAGE_GROUPS];
	struct columns columns; /* of a diff, one for each side */
	struct span span;
	struct tree diff_stacks; /* its keys are names */
};

/* profile_load() into the page. */
bool page_load(struct page *page, struct profile *profile, struct error *error);
/* Instead of that. The sides' trees of names must be finished. */
void page_load_diff(struct page *page);
/* Returns the number of lines of source code in it. */
size_t page_write(struct page *page, const char *path);
void page_free(struct page *page);

#endif
