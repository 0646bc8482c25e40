/* The kernel's copy of a stack starts at the stack pointer. Some assembly, such as OpenSSL's
 * SHA-512, keeps its CFA just below that, in the red zone. */
#ifndef TKP_UNWIND_RED_ZONE_H
#define TKP_UNWIND_RED_ZONE_H

#include "symbol/loader.h"
#include "unwind/cursor.h"
#include "unwind/stack_copy.h"

/* Finds how far the CFA is above the start of the copy, by the return address of a direct call of
 * `function` from its own module. Unused parts of a frame may hold a stale one, so it gives 0
 * unless there is exactly one. `memory` reads the module's code. */
uint64_t tkp_cfa_by_return_address(const struct tkp_tables *memory,
				   const struct tkp_module_facts *module, uint64_t function,
				   const struct tkp_stack_copy *stack);

#endif
