/* The state of native mode, without its threads, for the parts that drive it themselves. */
#ifndef TOOL_INTERNALS_NATIVE_H
#define TOOL_INTERNALS_NATIVE_H

#include "internals/timing.h"
#include "source/native/drain.h"

extern struct tkp_native *native;

/* False, after saying why under `name`, if this machine has no native mode. */
bool native_is_possible(const char *name);
/* For a timing's `begin` and `end`. */
void native_begin(struct timing *timing);
void native_end(struct timing *timing);
/* Takes the list of modules, as the timer and then the flusher do. */
void native_find_modules(void);

#endif
