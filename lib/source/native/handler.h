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

/* The top of the stack that `sp` lies in, if that is the main thread's or ends at `tcb_addr`,
 * an address in a thread's struct pthread; else 0. */
uint64_t tkp_stack_top(uint64_t sp, uint64_t tcb_addr);
/* How much to copy from `sp` up: as far as that top, if it is known, and as a capture holds. */
size_t tkp_stack_copy_size(uint64_t sp, uint64_t top);

#endif
