/* The library's notices, inside the command: each goes into the profiles that are being written. */
#ifndef TOOL_ATTACH_LOG_H
#define TOOL_ATTACH_LOG_H

#include "runtime/log.h"

/* Whether each is also printed, once. */
void log_print_notices(bool is_wanted);

#endif
