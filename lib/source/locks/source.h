/* Records who waits for locks, and who made them wait. */
#ifndef TKP_SOURCE_LOCKS_SOURCE_H
#define TKP_SOURCE_LOCKS_SOURCE_H

#include "source/source.h"

extern const struct tkp_source_type tkp_locks_source;

#endif
