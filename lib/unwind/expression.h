/* Evaluates the DWARF expressions of unwind tables (DWARF 5, sections 2.5 and 6.4.2). */
#ifndef TKP_UNWIND_EXPRESSION_H
#define TKP_UNWIND_EXPRESSION_H

#include "unwind/cursor.h"
#include "unwind/registers.h"
#include "unwind/stack_copy.h"

/* The expression starts with `*cfa` on its stack, unless that is NULL. Of memory it sees only the
 * copy, since the rest may have changed since the sample. False if it is invalid, does not end, or
 * needs a value that is not known. */
bool tkp_expression_evaluate(struct tkp_cursor code, const struct tkp_registers *registers,
			     const struct tkp_stack_copy *stack, const uint64_t *cfa,
			     uint64_t *result);

/* Whether the expression starts from the value of this register. */
bool tkp_expression_is_based_on(struct tkp_cursor code, unsigned number);
/* Whether it starts by loading a word from the red zone. */
bool tkp_expression_needs_red_zone(struct tkp_cursor code);

#endif
