/* Copies of debug files, named by build ID, so that a profile keeps its names after its binary has
 * been replaced. Several commands may use the cache at once: a copy appears whole, by a rename.
 * A failure is silent, and only means that there is no copy. */
#ifndef TOOL_MODEL_DEBUG_CACHE_H
#define TOOL_MODEL_DEBUG_CACHE_H

#include <stdint.h>

#define DEBUG_CACHE_DEFAULT_BYTES (UINT64_C(2) << 30)

/* Opens the copy, and marks it as recently used. Returns -1 if there is none. The caller checks
 * what is in it. */
int debug_cache_open(const char *build_id);
/* Copies the file in, and removes the least recently used copies to stay within the cap. */
void debug_cache_add(const char *build_id, int fd, uint64_t cap_bytes);

#endif
