/* The items that this source posts to the queue. Each is named by the function that the flusher
 * calls for it, which hands it to the estimator. */
#ifndef TKP_SOURCE_NATIVE_ITEMS_H
#define TKP_SOURCE_NATIVE_ITEMS_H

#include "capture/queue.h"

/* A capture on a CPU, which stands for `value` periods. */
tkp_item_fn tkp_on_cpu_capture;
/* So many periods' captures found no room. */
tkp_item_fn tkp_on_cpu_lost;

/* The thread is in one of these four states until its next one. The first has a capture. */
tkp_item_fn tkp_on_blocked;
tkp_item_fn tkp_on_blocked_hidden; /* Linux would not show the stack */
tkp_item_fn tkp_on_blocked_lost;   /* the queue had no room for it */
tkp_item_fn tkp_on_running;	   /* or waiting for a CPU */

/* Its CPU captures begin. `value` is its CPU clock, if it had none before. */
tkp_item_fn tkp_on_armed;
tkp_item_fn tkp_on_armed_for_user_mode;

/* The body is its name. */
tkp_item_fn tkp_on_named;
/* `value` is the last reading of its CPU clock. */
tkp_item_fn tkp_on_ended;

#endif
