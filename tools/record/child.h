#ifndef TOOL_RECORD_CHILD_H
#define TOOL_RECORD_CHILD_H

#include <stdbool.h>

/* Runs the command to its end, passing on the signals that are sent to us. Returns its exit status
 * as a shell would give it; `*started` says whether it ran at all. */
int run_child(char *const *argv, bool *started);

#endif
