#ifndef TOOL_MODEL_DEMANGLE_H
#define TOOL_MODEL_DEMANGLE_H

#include "common/intern.h"

/* False in a build without libstdc++. */
extern const bool can_demangle;

/* A symbol as it appears in the source: demangled, without its return type and parameters, and
 * without the suffix of a copy that the compiler made, such as ".cold" or ".isra.0". */
string_id readable_name(const char *symbol);

#endif
