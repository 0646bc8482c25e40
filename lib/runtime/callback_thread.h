/* The timer and the flusher have descriptor tables of their own, out of the host's reach. What
 * needs the host's table (the user's callbacks, the resolver) they hand to the callback thread,
 * which shares it. A run that has neither has no callback thread. */
#ifndef TKP_RUNTIME_CALLBACK_THREAD_H
#define TKP_RUNTIME_CALLBACK_THREAD_H

#include <stdbool.h>

/* Run `job` where the host's descriptors are, and wait for it. Of the threads that have left
 * the host's table, only the flusher may call this. */
void tkp_run_on_callback_thread(void (*job)(void *argument), void *argument);

bool tkp_callback_thread_is_busy(void);
/* The callback thread's loop. It returns after tkp_callback_thread_stop(). */
void tkp_callback_thread_serve(void);
void tkp_callback_thread_stop(void);
void tkp_callback_thread_reset(void);

#endif
