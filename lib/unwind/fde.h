/* A frame description entry (FDE) of .eh_frame describes one function, together with the common
 * information entry (CIE) that it points to. */
#ifndef TKP_UNWIND_FDE_H
#define TKP_UNWIND_FDE_H

#include "unwind/cursor.h"

/* Nothing in it depends on how the entry was found, or on the section's format. */
struct tkp_fde {
	uint64_t start; /* of the code */
	uint64_t end;
	uint64_t code_alignment;
	uint64_t data_alignment; /* signed */
	uint8_t return_column;
	uint8_t pointer_encoding;
	bool is_signal_frame;
	struct tkp_cursor initial_instructions;
	struct tkp_cursor instructions;
};

/* False unless a valid FDE is at the position. */
bool tkp_fde_read(const struct tkp_tables *tables, uint64_t position, struct tkp_fde *fde);

#endif
