/* The timer and the flusher have descriptor tables of their own, out of the host's reach. Work that
 * needs the host's table (the user's callbacks, the resolver) goes to the callback thread, which
 * shares that table. A run with no such work needs no callback thread. */
#ifndef TKP_RUNTIME_CALLBACK_THREAD_H
#define TKP_RUNTIME_CALLBACK_THREAD_H

#include <stdbool.h>

/* Runs `job` on a thread that shares the host's descriptor table, and waits for it. Of the threads
 * with a private table, only the flusher may call this. */
void tkp_run_on_callback_thread(void (*job)(void *argument), void *argument);

bool tkp_callback_thread_is_busy(void);
/* The callback thread's loop. It returns after tkp_callback_thread_stop(). */
void tkp_callback_thread_serve(void);
void tkp_callback_thread_stop(void);
void tkp_callback_thread_reset(void);

#endif
