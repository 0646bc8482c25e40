/* Steps from a frame's registers to its caller's, by a row of the tables or by its compact form. */
#ifndef TKP_UNWIND_STEP_H
#define TKP_UNWIND_STEP_H

#include "unwind/cfa_program.h"
#include "unwind/stack_copy.h"

enum tkp_rule_kind {
	TKP_RULE_NONE,
	TKP_RULE_OUTERMOST,
	TKP_RULE_SIMPLE, /* the CFA is a register plus an offset, and registers are saved near it */
	TKP_RULE_ROW,	 /* anything else, for which the whole row is needed */
};

/* The compact form of a row, which is cached for each address. */
struct tkp_rule {
	int32_t cfa_offset;
	uint8_t kind;
	uint8_t cfa_register; /* for TKP_RULE_ROW, only whether it is TKP_REG_FP counts */
	uint8_t saved_count;
	uint8_t saved_registers[TKP_SAVED_MAX];
	int16_t saved_offsets[TKP_SAVED_MAX]; /* from the CFA */
};

void tkp_rule_from_row(const struct tkp_tables *tables, const struct tkp_row *row,
		       struct tkp_rule *rule);

/* `interrupted` says that the frame was stopped by a sample or a signal, and is not in a call. If
 * the caller cannot be found they return false, and the registers are of no more use. */
bool tkp_step_by_rule(const struct tkp_rule *rule, const struct tkp_stack_copy *stack,
		      bool interrupted, struct tkp_registers *registers);
bool tkp_step_by_row(const struct tkp_tables *tables, const struct tkp_row *row,
		     const struct tkp_stack_copy *stack, bool interrupted,
		     struct tkp_registers *registers);

#endif
