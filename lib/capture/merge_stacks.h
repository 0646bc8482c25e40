/* Makes one stack of native and explicit frames, ordered by their addresses on the thread's stack.
 */
#ifndef TKP_CAPTURE_MERGE_STACKS_H
#define TKP_CAPTURE_MERGE_STACKS_H

#include "aggregate/stack_table.h"
#include "capture/capture.h"
#include "unwind/unwinder.h"

/* The stack of a capture that has just been unwound. */
uint32_t tkp_merge_stacks(struct tkp_stack_table *tables, const struct tkp_unwinder *unwinder,
			  const struct tkp_capture *capture, uint32_t max_depth);

#endif
