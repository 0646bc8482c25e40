/* Wall time and CPU time by native stacks, for every thread of the process. */
#ifndef TKP_SOURCE_NATIVE_SOURCE_H
#define TKP_SOURCE_NATIVE_SOURCE_H

#include "source/source.h"

extern const struct tkp_source_type tkp_native_source;

#endif
