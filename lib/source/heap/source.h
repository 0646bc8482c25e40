/* Samples allocations, and follows each sampled block until it is freed. */
#ifndef TKP_SOURCE_HEAP_SOURCE_H
#define TKP_SOURCE_HEAP_SOURCE_H

#include "source/source.h"

extern const struct tkp_source_type tkp_heap_source;

#endif
