/* Finds a process's control socket and gives it an order. */
#ifndef TOOL_CTL_CALL_H
#define TOOL_CTL_CALL_H

#include <sys/types.h>

#include "control/protocol.h"

/* Ends the command if no answer comes. */
void call_process(pid_t pid, const struct tkp_order *order, struct tkp_answer *answer);

#endif
