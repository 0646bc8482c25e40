/* The signal handler: copies registers, explicit frames and the stack into the queue. It takes no
 * lock, allocates nothing and unwinds nothing. Once installed it stays, for signals that are late.
 */
#ifndef TKP_SOURCE_NATIVE_HANDLER_H
#define TKP_SOURCE_NATIVE_HANDLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What our timers carry, to tell their signals from any other. */
#define TKP_SIGNAL_VALUE 0x7469636b

/* Installs the handler, unless the host has one of its own for the signal. */
bool tkp_handler_claim(int signal);
/* For when the library is unloaded. */
void tkp_handler_withdraw(void);

/* Whether a thread has stopped its own timer because its alternate stack is too small for two. */
bool tkp_handler_met_small_stack(void);

#endif
