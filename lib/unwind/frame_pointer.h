/* The little that must be known of machine code to find a frame pointer on the stack. Elsewhere
 * than on x86-64 nothing is recognised, and such a stack is cut short. */
#ifndef TKP_UNWIND_FRAME_POINTER_H
#define TKP_UNWIND_FRAME_POINTER_H

#include "os/image.h"

#ifdef __x86_64__
#define TKP_KNOWS_CODE true
#else
#define TKP_KNOWS_CODE false
#endif

/* What the function's prologue is seen to put below its frame pointer. */
uint64_t tkp_fixed_frame_size(const struct tkp_image *memory, uint64_t function);
/* Whether the address is just after a direct call of `function`, or if that is 0, after any call.
 */
bool tkp_follows_call(const struct tkp_image *memory, uint64_t address, uint64_t function);

#endif
