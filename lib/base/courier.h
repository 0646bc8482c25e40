/* The timer and the flusher have descriptor tables of their own, out of the host's reach. What
 * needs the host's table (the user's callbacks, the resolver) they hand to the courier, which
 * shares it. A run that has neither has no courier. */
#ifndef TKP_BASE_COURIER_H
#define TKP_BASE_COURIER_H

#include <stdbool.h>

/* Run `errand` where the host's descriptors are, and wait for it. Of the threads that have left
 * the host's table, only the flusher may call this. */
void tkp_courier_run(void (*errand)(void *argument), void *argument);

bool tkp_courier_is_busy(void);
/* The courier's loop. It returns after tkp_courier_dismiss(). */
void tkp_courier_serve(void);
void tkp_courier_dismiss(void);
void tkp_courier_reset(void);

#endif
