/* Makes and searches an index of our own, for a section that has no table in .eh_frame_hdr. */
#ifndef TKP_UNWIND_FDE_SCAN_H
#define TKP_UNWIND_FDE_SCAN_H

#include "unwind/fde.h"

struct tkp_frame_section {
	const struct tkp_tables *tables;
	enum tkp_frame_format format;
	uint64_t start; /* its position; 0 for .debug_frame */
	uint32_t size;
	/* The module's code, by the addresses that the section uses. Other FDEs are left out. */
	uint64_t code_start;
	uint64_t code_end;
};

struct tkp_fde_entry {
	uint32_t code;	 /* from `code_start` */
	uint32_t offset; /* in the section */
};

/* The most entries that an index of the section can have. */
uint32_t tkp_fde_count(const struct tkp_frame_section *section);
/* Returns how many entries it made. */
uint32_t tkp_fde_scan(const struct tkp_frame_section *section, struct tkp_fde_entry *entries,
		      uint32_t capacity);
/* False if no valid FDE covers the address. */
bool tkp_fde_search(const struct tkp_frame_section *section, const struct tkp_fde_entry *entries,
		    uint32_t count, uint64_t address, struct tkp_fde *fde);

#endif
