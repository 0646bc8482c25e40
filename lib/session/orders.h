/* What each order of `tickprof ctl` does to the run. */
#ifndef TKP_SESSION_ORDERS_H
#define TKP_SESSION_ORDERS_H

#include <stdatomic.h>

#include "control/protocol.h"
#include "settings/settings.h"

/* Under the session lock, with the session's own settings and its flag for standby. */
void tkp_order_carry_out(const struct tkp_order *order, struct tkp_settings *settings,
			 atomic_bool *standby, struct tkp_answer *answer);

#endif
