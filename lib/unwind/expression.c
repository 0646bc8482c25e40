#include "unwind/expression.h"

#define DEPTH_MAX 64
#define OPERATIONS_MAX 4096 /* a branch can loop */

/* The other operators need debug information or a thread's context, and have no place here. */
enum {
	DW_OP_addr = 0x03,
	DW_OP_deref = 0x06,
	DW_OP_const1u = 0x08, /* then 1s, 2u, 2s, 4u, 4s and 8u */
	DW_OP_const8s = 0x0f,
	DW_OP_constu = 0x10,
	DW_OP_consts = 0x11,
	DW_OP_dup = 0x12,
	DW_OP_drop = 0x13,
	DW_OP_over = 0x14,
	DW_OP_pick = 0x15,
	DW_OP_swap = 0x16,
	DW_OP_rot = 0x17,
	DW_OP_xderef = 0x18,
	DW_OP_abs = 0x19,
	DW_OP_and = 0x1a,
	DW_OP_div = 0x1b,
	DW_OP_minus = 0x1c,
	DW_OP_mod = 0x1d,
	DW_OP_mul = 0x1e,
	DW_OP_neg = 0x1f,
	DW_OP_not = 0x20,
	DW_OP_or = 0x21,
	DW_OP_plus = 0x22,
	DW_OP_plus_uconst = 0x23,
	DW_OP_shl = 0x24,
	DW_OP_shr = 0x25,
	DW_OP_shra = 0x26,
	DW_OP_xor = 0x27,
	DW_OP_bra = 0x28,
	DW_OP_eq = 0x29,
	DW_OP_ge = 0x2a,
	DW_OP_gt = 0x2b,
	DW_OP_le = 0x2c,
	DW_OP_lt = 0x2d,
	DW_OP_ne = 0x2e,
	DW_OP_skip = 0x2f,
	DW_OP_lit0 = 0x30,
	DW_OP_lit31 = 0x4f,
	DW_OP_reg0 = 0x50,
	DW_OP_reg31 = 0x6f,
	DW_OP_breg0 = 0x70,
	DW_OP_breg31 = 0x8f,
	DW_OP_regx = 0x90,
	DW_OP_bregx = 0x92,
	DW_OP_deref_size = 0x94,
	DW_OP_xderef_size = 0x95,
	DW_OP_nop = 0x96,
	DW_OP_GNU_encoded_addr = 0xf1,
};

/* Any error sets `code.failed`, and gives 0 to go on with. */
struct machine {
	struct tkp_cursor code;
	uint64_t code_start;
	const struct tkp_registers *registers;
	const struct tkp_stack_copy *stack;
	unsigned depth;
	uint64_t values[DEPTH_MAX];
};

static uint64_t fail(struct machine *machine)
{
	machine->code.failed = true;
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth < DEPTH_MAX)
		machine->values[machine->depth++] = value;
	else
		fail(machine);
}

static uint64_t pop(struct machine *machine)
{
	return machine->depth > 0 ? machine->values[--machine->depth] : fail(machine);
}

static uint64_t pick(struct machine *machine, unsigned index)
{
	return index < machine->depth ? machine->values[machine->depth - 1 - index] : fail(machine);
}

/* Moves the top value below the `count` that are under it. */
static void sink(struct machine *machine, unsigned count)
{
	uint64_t top = pick(machine, 0);

	if (count >= machine->depth) {
		fail(machine);
		return;
	}
	for (unsigned at = 1; at <= count; at++)
		machine->values[machine->depth - at] = machine->values[machine->depth - at - 1];
	machine->values[machine->depth - 1 - count] = top;
}

static uint64_t register_value(struct machine *machine, uint64_t number)
{
	return tkp_register_known(machine->registers, number) ? machine->registers->values[number]
							      : fail(machine);
}

static uint64_t register_plus_offset(struct machine *machine, uint64_t number)
{
	uint64_t offset = tkp_read_sleb(&machine->code);

	return register_value(machine, number) + offset;
}

static uint64_t dereference(struct machine *machine, size_t size, bool has_address_space)
{
	uint64_t address = pop(machine);
	uint64_t value = 0;

	if (has_address_space)
		pop(machine); /* there is only one */
	return size <= sizeof value && tkp_stack_load(machine->stack, address, size, &value)
		       ? value
		       : fail(machine);
}

static void branch(struct machine *machine, bool is_taken)
{
	uint64_t distance = tkp_read_signed(&machine->code, 2);

	if (is_taken)
		machine->code.at += distance;
	if (machine->code.at < machine->code_start || machine->code.at > machine->code.end)
		fail(machine);
}

static uint64_t binary_operation(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);

	switch (opcode) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		/* The processor traps when the lowest number is divided by -1. */
		if (right == UINT64_MAX)
			return -left;
		return right ? (uint64_t)((int64_t)left / (int64_t)right) : fail(machine);
	case DW_OP_mod:
		return right ? left % right : fail(machine);
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)left >> tkp_min(right, 63));
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		return fail(machine);
	}
}

/* For the operators that push one value. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
	struct tkp_cursor *code = &machine->code;
	uint64_t value;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return (uint64_t)opcode - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_const8s: {
		unsigned size = 1U << (opcode - DW_OP_const1u) / 2;

		return opcode & 1 ? tkp_read_signed(code, size) : tkp_read_unsigned(code, size);
	}
	case DW_OP_constu:
		return tkp_read_uleb(code);
	case DW_OP_consts:
		return tkp_read_sleb(code);
	case DW_OP_addr: /* the dynamic linker has relocated it */
		return tkp_read_unsigned(code, sizeof value);
	case DW_OP_GNU_encoded_addr:
		return tkp_read_pointer(code, tkp_read_byte(code), 0, 0);
	case DW_OP_reg0 ... DW_OP_reg31:
		return register_value(machine, (uint64_t)opcode - DW_OP_reg0);
	case DW_OP_regx:
		return register_value(machine, tkp_read_uleb(code));
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(machine, (uint64_t)opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(machine, tkp_read_uleb(code));
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, tkp_read_byte(code));
	case DW_OP_deref:
	case DW_OP_xderef:
		return dereference(machine, sizeof value, opcode == DW_OP_xderef);
	case DW_OP_deref_size:
	case DW_OP_xderef_size:
		return dereference(machine, tkp_read_byte(code), opcode == DW_OP_xderef_size);
	case DW_OP_abs:
		value = pop(machine);
		return (int64_t)value < 0 ? -value : value;
	case DW_OP_neg:
		return -pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_plus_uconst:
		value = pop(machine);
		return value + tkp_read_uleb(code);
	default:
		return binary_operation(machine, opcode);
	}
}

static void run_operation(struct machine *machine)
{
	uint8_t opcode = tkp_read_byte(&machine->code);

	switch (opcode) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
		sink(machine, 1);
		break;
	case DW_OP_rot:
		sink(machine, 2);
		break;
	case DW_OP_skip:
		branch(machine, true);
		break;
	case DW_OP_bra:
		branch(machine, pop(machine) != 0);
		break;
	default:
		push(machine, compute(machine, opcode));
	}
}

bool tkp_expression_evaluate(struct tkp_cursor code, const struct tkp_registers *registers,
			     const struct tkp_stack_copy *stack, const uint64_t *cfa,
			     uint64_t *result)
{
	struct machine machine = {
		.code = code, .code_start = code.at, .registers = registers, .stack = stack
	};

	if (cfa)
		push(&machine, *cfa);
	for (unsigned count = 0; tkp_cursor_has_more(&machine.code); count++) {
		if (count == OPERATIONS_MAX)
			return false;
		code.tables->cache->work++;
		run_operation(&machine);
	}
	*result = pop(&machine);
	return !machine.code.failed;
}

bool tkp_expression_is_based_on(struct tkp_cursor code, unsigned number)
{
	return tkp_read_byte(&code) == DW_OP_breg0 + number;
}

bool tkp_expression_needs_red_zone(struct tkp_cursor code)
{
	int64_t offset;

	if (tkp_read_byte(&code) != DW_OP_breg0 + TKP_REG_SP)
		return false;
	offset = (int64_t)tkp_read_sleb(&code);
	return offset < 0 && offset >= -TKP_RED_ZONE && tkp_read_byte(&code) == DW_OP_deref;
}
