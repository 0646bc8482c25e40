/* Takes orders from `tickprof ctl`, with three threads that sleep until one comes. The listener
 * waits at the socket, in a descriptor table out of the host's reach. The watchdog shares that
 * table, and so can shut the socket to end the wait. The ctl worker carries the orders out, because
 * a run that it starts must inherit the host's table. Calls need the session lock. */
#ifndef TKP_CONTROL_CONTROL_H
#define TKP_CONTROL_CONTROL_H

#include "control/protocol.h"
#include "util/util.h"

/* Runs on the ctl worker. It must not wait for the session lock, whose holder may be closing. */
typedef void tkp_order_handler_fn(const struct tkp_order *order, struct tkp_answer *answer);

/* Failures are logged. Unless `main_is_watched`, the watchdog polls for the exit of the host's
 * threads. */
void tkp_control_open(tkp_order_handler_fn *handle_order, bool main_is_watched);
/* Returns 0 or -ETIMEDOUT. */
int tkp_control_close(uint64_t deadline_ns);

/* Without the lock, after tkp_main_thread_left(). */
void tkp_control_nudge(void);
void tkp_control_after_fork(void);

#endif
