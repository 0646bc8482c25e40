#include "unwind/step.h"

#include "unwind/expression.h"

static struct tkp_cursor code_of(const struct tkp_tables *tables, const struct tkp_column *column)
{
	return tkp_cursor_at(tables, column->operand, column->size);
}

static bool has_cfa_expression(const struct tkp_row *row)
{
	return row->rules.cfa_expression.kind == TKP_COLUMN_VAL_EXPRESSION;
}

static bool compact_columns(const struct tkp_row *row, struct tkp_rule *rule)
{
	for (uint8_t number = 0; number < TKP_REGISTERS; number++) {
		const struct tkp_column *column = &row->rules.columns[number];
		int16_t offset = (int16_t)column->operand;

		if (column->kind == TKP_COLUMN_SAME)
			continue;
		if (column->kind != TKP_COLUMN_OFFSET || offset != (int64_t)column->operand ||
		    number == TKP_REG_SP || rule->saved_count == TKP_SAVED_MAX)
			return false;
		rule->saved_registers[rule->saved_count] = number;
		rule->saved_offsets[rule->saved_count++] = offset;
	}
	return true;
}

void tkp_rule_from_row(const struct tkp_tables *tables, const struct tkp_row *row,
		       struct tkp_rule *rule)
{
	const struct tkp_row_rules *rules = &row->rules;

	*rule = (struct tkp_rule){
		.kind = TKP_RULE_ROW,
		.cfa_register = (uint8_t)tkp_min(rules->cfa_register, TKP_REGISTERS),
		.cfa_offset = (int32_t)rules->cfa_offset,
	};
	if (rules->columns[row->return_column].kind == TKP_COLUMN_UNDEFINED)
		rule->kind = TKP_RULE_OUTERMOST;
	else if (has_cfa_expression(row))
		rule->cfa_register = tkp_expression_is_based_on(
					     code_of(tables, &rules->cfa_expression), TKP_REG_FP)
					     ? TKP_REG_FP
					     : TKP_REGISTERS;
	else if (!row->is_signal_frame && row->return_column == TKP_REG_RETURN &&
		 rule->cfa_offset == (int64_t)rules->cfa_offset && compact_columns(row, rule))
		rule->kind = TKP_RULE_SIMPLE;
}

/* Tables go on naming a register's slot after an epilogue has popped it. So if the copy lacks the
 * slot because it is below the stack pointer, the register is taken to be restored already. */
static void restore(const struct tkp_stack_copy *stack, uint64_t slot, uint64_t popped_below,
		    unsigned number, struct tkp_registers *registers)
{
	uint64_t value;

	if (tkp_stack_load(stack, slot, sizeof value, &value))
		tkp_register_set(registers, number, value);
	else if (slot >= popped_below)
		tkp_register_forget(registers, number);
}

/* The program counter is no return address, and a call has overwritten the link register. */
static void forget_stale_return(unsigned return_column, bool interrupted,
				struct tkp_registers *registers)
{
	if (!interrupted || return_column == TKP_REG_PC)
		tkp_register_forget(registers, return_column);
}

static bool take_return_address(unsigned return_column, struct tkp_registers *registers)
{
	if (!tkp_register_known(registers, return_column))
		return false;
	tkp_register_set(registers, TKP_REG_PC,
			 registers->values[return_column] & TKP_CODE_ADDRESS_MASK);
	return true;
}

/* A frame that has made a call takes some room, so a walk cannot go round in a loop. */
static bool is_above(uint64_t caller_sp, uint64_t sp, bool interrupted)
{
	return caller_sp > sp || (interrupted && caller_sp == sp);
}

bool tkp_step_by_rule(const struct tkp_rule *rule, const struct tkp_stack_copy *stack,
		      bool interrupted, struct tkp_registers *registers)
{
	uint64_t sp = registers->values[TKP_REG_SP];
	uint64_t cfa;

	if (!tkp_register_known(registers, rule->cfa_register))
		return false;
	cfa = registers->values[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
	forget_stale_return(TKP_REG_RETURN, interrupted, registers);
	for (unsigned at = 0; at < rule->saved_count; at++)
		restore(stack, cfa + (uint64_t)(int64_t)rule->saved_offsets[at],
			interrupted ? sp : 0, rule->saved_registers[at], registers);
	registers->values[TKP_REG_SP] = cfa;
	return is_above(cfa, sp, interrupted) && take_return_address(TKP_REG_RETURN, registers);
}

static bool find_cfa(const struct tkp_tables *tables, const struct tkp_row *row,
		     const struct tkp_stack_copy *stack, const struct tkp_registers *registers,
		     uint64_t *cfa)
{
	if (has_cfa_expression(row))
		return tkp_expression_evaluate(code_of(tables, &row->rules.cfa_expression),
					       registers, stack, NULL, cfa);
	if (!tkp_register_known(registers, row->rules.cfa_register))
		return false;
	*cfa = registers->values[row->rules.cfa_register] + row->rules.cfa_offset;
	return true;
}

/* The register's value, or the address of its slot. */
static bool evaluate_column(const struct tkp_tables *tables, const struct tkp_column *column,
			    const struct tkp_stack_copy *stack, const struct tkp_registers *callee,
			    uint64_t cfa, uint64_t *result)
{
	switch (column->kind) {
	case TKP_COLUMN_OFFSET:
	case TKP_COLUMN_VAL_OFFSET:
		*result = cfa + column->operand;
		return true;
	case TKP_COLUMN_REGISTER:
		if (!tkp_register_known(callee, column->operand))
			return false;
		*result = callee->values[column->operand];
		return true;
	case TKP_COLUMN_EXPRESSION:
	case TKP_COLUMN_VAL_EXPRESSION:
		return tkp_expression_evaluate(code_of(tables, column), callee, stack, &cfa,
					       result);
	default:
		return false;
	}
}

bool tkp_step_by_row(const struct tkp_tables *tables, const struct tkp_row *row,
		     const struct tkp_stack_copy *stack, bool interrupted,
		     struct tkp_registers *registers)
{
	const struct tkp_registers callee = *registers;
	uint64_t sp = callee.values[TKP_REG_SP];
	uint64_t cfa;

	if (!find_cfa(tables, row, stack, &callee, &cfa))
		return false;
	forget_stale_return(row->return_column, interrupted, registers);
	registers->values[TKP_REG_SP] = cfa;
	for (unsigned number = 0; number < TKP_REGISTERS; number++) {
		const struct tkp_column *column = &row->rules.columns[number];
		uint64_t result;

		if (column->kind == TKP_COLUMN_SAME)
			continue;
		if (!evaluate_column(tables, column, stack, &callee, cfa, &result))
			tkp_register_forget(registers, number);
		else if (column->kind == TKP_COLUMN_OFFSET || column->kind == TKP_COLUMN_EXPRESSION)
			restore(stack, result, interrupted && number != TKP_REG_SP ? sp : 0, number,
				registers);
		else
			tkp_register_set(registers, number, result);
	}
	/* A signal handler may run on another stack. */
	return tkp_register_known(registers, TKP_REG_SP) &&
	       (row->is_signal_frame || is_above(registers->values[TKP_REG_SP], sp, interrupted)) &&
	       take_return_address(row->return_column, registers);
}
