/* The interactive page: gathers its data, and writes it with the embedded HTML, CSS and script. */
#ifndef TOOL_VIEW_PAGE_H
#define TOOL_VIEW_PAGE_H

#include "model/profile.h"

/* Zeroed memory is an empty page. */
struct page {
	enum tkp_metric metric; /* that is shown at first */
	bool is_diff;		/* then column 0 is "before" and column 1 "after" */
	struct tree stacks;	/* its keys are names */
	struct tree cells;	/* sources, below them columns, and below those stacks */
	struct tree lock_cells; /* the same, with the two metrics of locks for values */
	ARRAY(struct page_source) sources;
	struct columns columns;
	ARRAY(struct page_place) heap_places; /* by the heap's cell */
};

/* One thread with one set of labels, inside requests of one tier. */
struct page_source {
	uint32_t thread;
	uint32_t labels;
	uint32_t tier;
};

struct page_place {
	uint32_t source;
	uint32_t stack;
};

/* profile_load() into the page's timeline. */
bool page_load(struct page *page, struct profile *profile, struct error *error);
/* For a diff: adds a tree of names as one column. */
void page_add_side(struct page *page, uint32_t column, const struct tree *named);
/* The profile gives the summary, and the threads and labels. Frees the page. */
void page_write(struct page *page, const struct profile *profile, const char *title,
		const char *path);

#endif
