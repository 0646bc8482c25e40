/* The parts of the page's data, which tools/page/data.js describes and reads. Each prints fields of
 * a JSON object, with a comma before each. */
#ifndef TOOL_VIEW_PAGE_JSON_H
#define TOOL_VIEW_PAGE_JSON_H

#include <stdio.h>

#include "view/page.h"

/* What the page says of the profile: its summary, notices, metrics, times, requests and command. */
void print_page_facts(FILE *out, const struct page *page);

/* The page's numbers for the stacks that its cells have, plus one. */
struct page_stacks {
	struct map numbers; /* by a cell's stack */
	size_t source_lines;
};

/* Names, frames, stacks and source lines. The caller frees the map. */
struct page_stacks print_page_stacks(FILE *out, const struct page *page);
/* The tables, and then facets and their values. Returns the bytes of the latter. */
size_t print_page_tables(FILE *out, const struct page *page, const struct page_stacks *stacks);

static inline void print_field_name(FILE *out, const char *name)
{
	fprintf(out, ",\n\"%s\":", name);
}

#endif
