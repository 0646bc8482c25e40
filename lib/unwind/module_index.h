/* Finds FDEs in those sections of a module that have no search table: .debug_frame, and .eh_frame
 * without .eh_frame_hdr. A section is located in the module's file and indexed when it is first
 * searched. The flusher's alone. */
#ifndef TKP_UNWIND_MODULE_INDEX_H
#define TKP_UNWIND_MODULE_INDEX_H

#include "symbol/modules.h"
#include "unwind/fde.h"

/* They are valid until the module moves. */
struct tkp_tables tkp_module_tables(struct tkp_block_cache *cache, const struct tkp_module *module,
				    enum tkp_frame_format format);

/* What turns the section's addresses into those in memory. .debug_frame is not relocated. */
static inline uint64_t tkp_section_bias(const struct tkp_module *module,
					enum tkp_frame_format format)
{
	return format == TKP_DEBUG_FRAME ? module->facts.bias : 0;
}

/* `tables` are the module's for the format. The address and the FDE's are the section's own. */
bool tkp_module_index_find(struct tkp_module *module, const struct tkp_tables *tables,
			   enum tkp_frame_format format, uint64_t address, struct tkp_fde *fde);

#endif
