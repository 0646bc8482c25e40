#ifndef TOOL_MODEL_DEMANGLE_H
#define TOOL_MODEL_DEMANGLE_H

#include "common/intern.h"

/* True for the names of C++, and of both of Rust's schemes. */
bool is_mangled(const char *symbol);
/* True if the symbol needs libiberty, and this build is without it. */
bool lacks_demangler(const char *symbol);

/* A symbol as it appears in the source: demangled, without its return type and parameters, and
 * without the suffix of a copy that the compiler made, such as ".cold" or ".isra.0". */
string_id readable_name(const char *symbol);
/* The same with its parameters, as it stands before the names that are local to the function. */
string_id readable_scope(const char *symbol);
/* Rust's legacy scheme tells a function's closures apart only by a hash, which a readable name
 * keeps. The hash may change from build to build. */
string_id name_without_hash(string_id name);

#endif
