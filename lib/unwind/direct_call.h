/* Finds the function that the call before a return address went to. */
#ifndef TKP_UNWIND_DIRECT_CALL_H
#define TKP_UNWIND_DIRECT_CALL_H

#include "symbol/modules.h"

/* Zeroed memory is an empty one. */
struct tkp_call_cache {
	struct tkp_known_call {
		uint64_t return_address;
		uint64_t callee;
		uint32_t module_serial;
	} calls[128];
};

/* 0 unless it is a direct call within the module, and not of a PLT stub. */
uint64_t tkp_direct_callee(struct tkp_call_cache *cache, const struct tkp_module *module,
			   uint64_t return_address);

#endif
