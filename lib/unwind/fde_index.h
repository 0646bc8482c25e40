/* Finds the FDE for an address, by the sorted table in .eh_frame_hdr. */
#ifndef TKP_UNWIND_FDE_INDEX_H
#define TKP_UNWIND_FDE_INDEX_H

#include "unwind/fde.h"

/* A linker leaves the table out if it cannot parse some entry. */
bool tkp_header_has_table(const struct tkp_tables *tables, uint64_t header);

/* `header` is the position of .eh_frame_hdr. False if no valid FDE covers the address. */
bool tkp_fde_find(const struct tkp_tables *tables, uint64_t header, uint64_t address,
		  struct tkp_fde *fde);

#endif
