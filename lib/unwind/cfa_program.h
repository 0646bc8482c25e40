/* Runs an FDE's call frame instructions (DWARF 5, section 6.4). They describe a table with a row
 * for each range of addresses. A row says how to compute the canonical frame address (CFA), and
 * from that each of the caller's registers. */
#ifndef TKP_UNWIND_CFA_PROGRAM_H
#define TKP_UNWIND_CFA_PROGRAM_H

#include "unwind/fde.h"
#include "unwind/registers.h"

enum tkp_column_kind {
	/* Also where the tables say nothing, whatever the calling convention: assembly code keeps
	 * its CFA in a scratch register across calls of its own helpers. */
	TKP_COLUMN_SAME,
	TKP_COLUMN_UNDEFINED,
	TKP_COLUMN_OFFSET,	   /* saved at CFA + operand */
	TKP_COLUMN_VAL_OFFSET,	   /* is CFA + operand */
	TKP_COLUMN_REGISTER,	   /* is in the register numbered operand */
	TKP_COLUMN_EXPRESSION,	   /* saved where the expression at position operand says */
	TKP_COLUMN_VAL_EXPRESSION, /* is what that expression says */
};

struct tkp_column {
	uint64_t operand;
	uint32_t size; /* of an expression */
	enum tkp_column_kind kind;
};

struct tkp_row {
	struct tkp_row_rules {
		struct tkp_column cfa_expression; /* counts if it is TKP_COLUMN_VAL_EXPRESSION */
		uint64_t cfa_register;
		uint64_t cfa_offset;
		struct tkp_column columns[TKP_REGISTERS];
	} rules;
	uint64_t start; /* the row holds at least for these addresses */
	uint64_t end;
	uint8_t return_column;
	bool is_signal_frame; /* the "caller" was interrupted, and its address is exact */
};

/* The FDE must cover the address. False if its instructions are invalid. */
bool tkp_row_find(const struct tkp_fde *fde, uint64_t address, struct tkp_row *row);

#endif
