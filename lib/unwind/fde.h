/* A frame description entry (FDE) of .eh_frame or .debug_frame describes one function, together
 * with the common information entry (CIE) that it points to. */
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

enum tkp_frame_format {
	TKP_EH_FRAME,
	TKP_DEBUG_FRAME, /* the section must start at position 0 */
};

/* Returns a cursor for what follows the length of a CIE or FDE, and moves past it. Unless it is
 * NULL, `*offset_size` becomes 4, or 8 in the 64-bit format. */
struct tkp_cursor tkp_frame_entry_take(struct tkp_cursor *cursor, unsigned *offset_size);

/* False unless a valid FDE is at the position. */
bool tkp_fde_read_as(const struct tkp_tables *tables, enum tkp_frame_format format,
		     uint64_t position, struct tkp_fde *fde);

static inline bool tkp_fde_read(const struct tkp_tables *tables, uint64_t position,
				struct tkp_fde *fde)
{
	return tkp_fde_read_as(tables, TKP_EH_FRAME, position, fde);
}

#endif
