#include "unwind/cfa_program.h"

#define REMEMBERED_MAX 32
#define PACKED_OPERAND 0x3f

enum {
	DW_CFA_nop = 0x00,
	DW_CFA_set_loc = 0x01,
	DW_CFA_advance_loc1 = 0x02,
	DW_CFA_advance_loc2 = 0x03,
	DW_CFA_advance_loc4 = 0x04,
	DW_CFA_offset_extended = 0x05,
	DW_CFA_restore_extended = 0x06,
	DW_CFA_undefined = 0x07,
	DW_CFA_same_value = 0x08,
	DW_CFA_register = 0x09,
	DW_CFA_remember_state = 0x0a,
	DW_CFA_restore_state = 0x0b,
	DW_CFA_def_cfa = 0x0c,
	DW_CFA_def_cfa_register = 0x0d,
	DW_CFA_def_cfa_offset = 0x0e,
	DW_CFA_def_cfa_expression = 0x0f,
	DW_CFA_expression = 0x10,
	DW_CFA_offset_extended_sf = 0x11,
	DW_CFA_def_cfa_sf = 0x12,
	DW_CFA_def_cfa_offset_sf = 0x13,
	DW_CFA_val_offset = 0x14,
	DW_CFA_val_offset_sf = 0x15,
	DW_CFA_val_expression = 0x16,
	DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
	DW_CFA_AARCH64_negate_ra_state = 0x2d,
	DW_CFA_GNU_args_size = 0x2e,
	DW_CFA_GNU_negative_offset_extended = 0x2f,
	/* These have their first operand in the opcode's low bits. */
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,
};

struct machine {
	const struct tkp_fde *fde;
	uint64_t address;
	struct tkp_row *row;
	bool has_arrived; /* the next row starts after the address */
	struct tkp_cursor code;
	struct tkp_row_rules initial;
	unsigned depth;
	struct tkp_row_rules remembered[REMEMBERED_MAX];
};

static void move_to(struct machine *machine, uint64_t location)
{
	machine->has_arrived = location > machine->address;
	if (machine->has_arrived)
		machine->row->end = tkp_min(location, machine->row->end);
	else
		machine->row->start = location;
}

static void advance(struct machine *machine, uint64_t delta)
{
	move_to(machine, machine->row->start + delta * machine->fde->code_alignment);
}

static struct tkp_column read_expression(struct tkp_cursor *code, enum tkp_column_kind kind)
{
	struct tkp_cursor bytes = tkp_cursor_take(code, tkp_read_uleb(code));

	return (struct tkp_column){ bytes.at, (uint32_t)(bytes.end - bytes.at), kind };
}

static struct tkp_column read_column(struct machine *machine, uint8_t opcode, uint64_t number)
{
	uint64_t factor = machine->fde->data_alignment;
	struct tkp_cursor *code = &machine->code;

	switch (opcode) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		return (struct tkp_column){ tkp_read_uleb(code) * factor, 0, TKP_COLUMN_OFFSET };
	case DW_CFA_offset_extended_sf:
		return (struct tkp_column){ tkp_read_sleb(code) * factor, 0, TKP_COLUMN_OFFSET };
	case DW_CFA_GNU_negative_offset_extended:
		return (struct tkp_column){ -tkp_read_uleb(code) * factor, 0, TKP_COLUMN_OFFSET };
	case DW_CFA_val_offset:
		return (struct tkp_column){ tkp_read_uleb(code) * factor, 0,
					    TKP_COLUMN_VAL_OFFSET };
	case DW_CFA_val_offset_sf:
		return (struct tkp_column){ tkp_read_sleb(code) * factor, 0,
					    TKP_COLUMN_VAL_OFFSET };
	case DW_CFA_register:
		return (struct tkp_column){ tkp_read_uleb(code), 0, TKP_COLUMN_REGISTER };
	case DW_CFA_expression:
		return read_expression(code, TKP_COLUMN_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(code, TKP_COLUMN_VAL_EXPRESSION);
	case DW_CFA_undefined:
		return (struct tkp_column){ .kind = TKP_COLUMN_UNDEFINED };
	case DW_CFA_same_value:
		return (struct tkp_column){ .kind = TKP_COLUMN_SAME };
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		if (number < TKP_REGISTERS)
			return machine->initial.columns[number];
		break;
	default:
		code->failed = true;
	}
	return (struct tkp_column){ .kind = TKP_COLUMN_SAME };
}

/* Captures hold no vector or floating-point registers, so their rules are dropped. */
static void set_column(struct machine *machine, uint8_t opcode, uint64_t number)
{
	struct tkp_column column = read_column(machine, opcode, number);

	if (number < TKP_REGISTERS)
		machine->row->rules.columns[number] = column;
}

/* The offset outlasts an expression. DWARF leaves that open, but assembly code relies on it. */
static void set_cfa_register(struct machine *machine)
{
	machine->row->rules.cfa_register = tkp_read_uleb(&machine->code);
	machine->row->rules.cfa_expression.kind = TKP_COLUMN_UNDEFINED;
}

static void run_instruction(struct machine *machine)
{
	const struct tkp_fde *fde = machine->fde;
	struct tkp_row_rules *rules = &machine->row->rules;
	struct tkp_cursor *code = &machine->code;
	uint8_t byte = tkp_read_byte(code);
	uint8_t opcode = byte > PACKED_OPERAND ? (uint8_t)(byte & ~PACKED_OPERAND) : byte;

	switch (opcode) {
	case DW_CFA_nop:
#ifdef __aarch64__
	/* Each return address is stripped of its authentication code, whether it has one or not. */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_AARCH64_negate_ra_state_with_pc:
#endif
		break;
	case DW_CFA_GNU_args_size:
		tkp_read_uleb(code);
		break;
	case DW_CFA_set_loc:
		move_to(machine, tkp_read_pointer(code, fde->pointer_encoding, 0, fde->start));
		break;
	case DW_CFA_advance_loc:
		advance(machine, byte & PACKED_OPERAND);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, tkp_read_unsigned(code, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_remember_state:
		if (machine->depth < REMEMBERED_MAX)
			machine->remembered[machine->depth++] = *rules;
		else
			code->failed = true;
		break;
	case DW_CFA_restore_state:
		if (machine->depth > 0)
			*rules = machine->remembered[--machine->depth];
		else
			code->failed = true;
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(machine);
		rules->cfa_offset = tkp_read_uleb(code);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(machine);
		rules->cfa_offset = tkp_read_sleb(code) * fde->data_alignment;
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(machine);
		break;
	case DW_CFA_def_cfa_offset:
		rules->cfa_offset = tkp_read_uleb(code);
		break;
	case DW_CFA_def_cfa_offset_sf:
		rules->cfa_offset = tkp_read_sleb(code) * fde->data_alignment;
		break;
	case DW_CFA_def_cfa_expression:
		rules->cfa_expression = read_expression(code, TKP_COLUMN_VAL_EXPRESSION);
		break;
	case DW_CFA_offset:
	case DW_CFA_restore:
		set_column(machine, opcode, byte & PACKED_OPERAND);
		break;
	default:
		set_column(machine, opcode, tkp_read_uleb(code));
	}
}

/* There are no jumps, so the entry's size limits the time. */
static bool run(struct machine *machine, struct tkp_cursor code)
{
	machine->code = code;
	while (!machine->has_arrived && tkp_cursor_has_more(&machine->code)) {
		code.tables->cache->work++;
		run_instruction(machine);
	}
	return !machine->code.failed;
}

bool tkp_row_find(const struct tkp_fde *fde, uint64_t address, struct tkp_row *row)
{
	struct machine machine; /* too large to clear for each address */

	*row = (struct tkp_row){ .rules.cfa_register = TKP_REGISTERS,
				 .start = fde->start,
				 .end = fde->end,
				 .return_column = fde->return_column,
				 .is_signal_frame = fde->is_signal_frame };
	machine.fde = fde;
	machine.address = address;
	machine.row = row;
	machine.has_arrived = false;
	machine.initial = row->rules;
	machine.depth = 0;
	if (!run(&machine, fde->initial_instructions))
		return false;
	machine.initial = row->rules;
	return run(&machine, fde->instructions);
}
