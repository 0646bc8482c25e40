/* What the head of a report says of the heap. Each text is the caller's to free. */
#ifndef TOOL_VIEW_HEAP_H
#define TOOL_VIEW_HEAP_H

#include "model/profile.h"

/* The live, peak and allocated bytes, and the resident size. */
char *describe_heap(const struct heap *heap);
/* The allocated bytes alone. */
char *describe_allocations(const struct heap *heap);
/* The mean bytes between samples, or their range. */
char *describe_heap_interval(const struct heap *heap);
/* NULL unless much of a process's resident size, or of its growth, is not in the live heap. */
char *explain_resident(const struct profile *profile);

#endif
