#include "unwind/without_tables.h"

#define WORD sizeof(uint64_t)

/* A caller's registers, and what its program counter points at. */
struct caller {
	enum tkp_return_kind kind;
	bool has_fp;
	uint64_t fp;
	uint64_t sp;
	uint64_t pc;
};

static struct caller caller_at(const struct tkp_stack_copy *stack, struct tkp_return_check check,
			       uint64_t return_slot)
{
	struct caller caller = { .sp = return_slot + WORD };

	if (tkp_stack_load(stack, return_slot, WORD, &caller.pc))
		caller.kind = check.classify(check.context, caller.pc);
	return caller;
}

static struct caller by_offsets(const struct tkp_frame_layout *layout,
				const struct tkp_stack_copy *stack, struct tkp_return_check check,
				const struct tkp_registers *registers)
{
	uint64_t sp = registers->values[TKP_REG_SP];
	struct caller caller = caller_at(stack, check, sp + (uint64_t)layout->return_offset);

	caller.fp = registers->values[TKP_REG_FP];
	caller.has_fp = layout->has_saved_fp
				? tkp_stack_load(stack, sp + (uint64_t)(int64_t)layout->fp_offset,
						 WORD, &caller.fp)
				: tkp_register_known(registers, TKP_REG_FP);
	return caller;
}

static struct caller by_frame_pointer(const struct tkp_stack_copy *stack,
				      struct tkp_return_check check,
				      const struct tkp_registers *registers)
{
	uint64_t fp = registers->values[TKP_REG_FP];
	struct caller caller = { 0 };

	if (!tkp_register_known(registers, TKP_REG_FP) || fp < registers->values[TKP_REG_SP] ||
	    fp % WORD)
		return caller;
	caller = caller_at(stack, check, fp + WORD);
	caller.has_fp = tkp_stack_load(stack, fp, WORD, &caller.fp);
	return caller;
}

/* Code that keeps no frame pointer leaves an ancestor's in the register, and following that would
 * skip the frames between. Their return addresses give them away. */
static bool may_skip_frames(const struct tkp_stack_copy *stack, struct tkp_return_check check,
			    const struct tkp_registers *registers)
{
	for (uint64_t slot = registers->values[TKP_REG_SP]; slot < registers->values[TKP_REG_FP];
	     slot += WORD) {
		if (caller_at(stack, check, slot).kind == TKP_RETURN_TO_TABLES)
			return true;
	}
	return false;
}

/* Where the other registers were saved is not known. */
static bool go_to(const struct caller *caller, struct tkp_registers *registers)
{
	registers->known = 0;
	tkp_register_set(registers, TKP_REG_SP, caller->sp);
	tkp_register_set(registers, TKP_REG_PC, caller->pc);
	if (caller->has_fp)
		tkp_register_set(registers, TKP_REG_FP, caller->fp);
	return true;
}

bool tkp_step_without_tables(const struct tkp_frame_layout *layout,
			     const struct tkp_stack_copy *stack, struct tkp_return_check check,
			     bool *sp_is_exact, struct tkp_registers *registers)
{
	bool is_fixed = layout->kind == TKP_LAYOUT_FIXED;
	bool may_have_fp = !is_fixed || layout->has_saved_fp;
	struct caller fixed = { 0 };
	struct caller linked = { 0 };

	if (is_fixed || (layout->kind == TKP_LAYOUT_LIKELY && *sp_is_exact))
		fixed = by_offsets(layout, stack, check, registers);
	if (fixed.kind >= (is_fixed ? TKP_RETURN_PUSHED : TKP_RETURN_CALLED) &&
	    (*sp_is_exact || !may_have_fp))
		return go_to(&fixed, registers);
	linked = by_frame_pointer(stack, check, registers);
	if (linked.kind == TKP_RETURN_TO_TABLES && layout->kind != TKP_LAYOUT_FRAME_POINTER &&
	    linked.sp != fixed.sp && may_skip_frames(stack, check, registers))
		linked.kind = TKP_NO_RETURN;
	if (linked.kind != TKP_NO_RETURN) {
		*sp_is_exact = false;
		return go_to(&linked, registers);
	}
	return fixed.kind >= TKP_RETURN_CALLED && go_to(&fixed, registers);
}
