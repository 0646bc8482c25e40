/* The heap as cells that add up. tools/page/heap.js turns them into the metrics of any range. */
#ifndef TOOL_VIEW_PAGE_HEAP_H
#define TOOL_VIEW_PAGE_HEAP_H

#include <stdio.h>

#include "view/page_table.h"

void fill_heap_table(struct page_table *table, const struct profile *profile);
/* A JSON array, with each run's highest total in each of its columns. */
void print_heap_runs(FILE *out, const struct heap *heap);

#endif
