/* The items that this source posts to the queue. Each is named by the function that the flusher
 * calls for it, which hands it to the estimator. */
#ifndef TKP_SOURCE_NATIVE_ITEMS_H
#define TKP_SOURCE_NATIVE_ITEMS_H

#include "capture/queue.h"

/* `value` is the CPU time that a capture stands for, or that lost ones did. */
tkp_item_fn tkp_on_cpu_capture;
tkp_item_fn tkp_on_cpu_lost;

/* The thread is in this state from the tick in `value` until its next one. The first has a capture.
 */
tkp_item_fn tkp_on_blocked;
tkp_item_fn tkp_on_blocked_hidden;   /* Linux would not show the stack */
tkp_item_fn tkp_on_blocked_uncopied; /* the stack follows when the queue has room */
tkp_item_fn tkp_on_running;	     /* or waiting for a CPU */

/* The thread was there from the start, and its first look is for the tick in `value`. */
tkp_item_fn tkp_on_found_late;

/* In the rest, `value` is the thread's CPU clock. Its captures up to there are in the queue. */
tkp_item_fn tkp_on_clock;
/* Its work has lately drifted through the kernel's tick. */
tkp_item_fn tkp_on_drift;

/* How it is sampled on a CPU from now on. */
tkp_item_fn tkp_on_born; /* by a timer, and it has only been starting so far */
tkp_item_fn tkp_on_born_without_timer;
tkp_item_fn tkp_on_timer_started;
tkp_item_fn tkp_on_task_clock_started;
tkp_item_fn tkp_on_user_task_clock_started;
tkp_item_fn tkp_on_left_unsampled;
tkp_item_fn tkp_on_idle; /* the same, but nothing was wrong with the way that it had */

/* The body of these two is its name. The second comes from the thread itself. */
tkp_item_fn tkp_on_named;
tkp_item_fn tkp_on_exiting;
/* The timer has found it gone. */
tkp_item_fn tkp_on_ended;

#endif
