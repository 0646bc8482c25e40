/* The heap's part of the page's data, which tools/page/heap.js describes and reads. */
#ifndef TOOL_VIEW_PAGE_HEAP_H
#define TOOL_VIEW_PAGE_HEAP_H

#include <stdio.h>

#include "view/page.h"

/* A comma, and then the field. */
void print_page_heap(FILE *out, const struct page *page, const struct heap *heap);

#endif
