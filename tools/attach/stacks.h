/* From another process's registers and stack to a stack's number, with the kernel's frames. */
#ifndef TOOL_ATTACH_STACKS_H
#define TOOL_ATTACH_STACKS_H

#include "attach/process.h"

/* False if Linux hides the kernel's addresses, and then its frames are one [kernel]. */
bool stacks_load_kernel_names(void);
void stacks_free(void);

/* Leaves the frames in the process's unwinder. */
void stacks_unwind(struct attached_process *process, const struct tkp_registers *registers,
		   struct tkp_stack_copy stack, uint64_t time_ns);
/* Those frames, and below them the ones of a blocked thread's /proc/PID/stack, which may be empty.
 */
uint32_t stacks_of_wait(struct attached_process *process, const char *kernel_stack);
uint32_t stacks_of_sample(struct attached_process *process, const struct cpu_sample *sample,
			  uint64_t time_ns);

#endif
