#include "unwind/red_zone.h"

/* Only x86-64 has a red zone, so these are its instructions. */
#define CALL 0xe8
#define JUMP 0xe9
#define TWO_BYTE_OPCODE 0x0f
#define JUMP_IF 0x80 /* after that, with the condition in its low half */
#define CALL_SIZE 5

#define FRAME_MAX (4 * TKP_KIB)
#define DISPATCH_SIZE 128 /* the code that chooses a variant by the processor's features */
#define ENTRY_SIZE 16	  /* a jump may skip an endbr64 or padding */

static uint64_t read_target(struct tkp_cursor *code)
{
	uint64_t distance = tkp_read_signed(code, sizeof(int32_t));

	return code->failed ? 0 : code->at + distance;
}

static bool leads_to(const struct tkp_tables *memory, uint64_t callee, uint64_t function)
{
	struct tkp_cursor code = tkp_cursor_at(memory, callee, DISPATCH_SIZE);

	if (callee == function)
		return true;
	for (uint8_t previous = 0; tkp_cursor_has_more(&code);) {
		uint8_t byte = tkp_read_byte(&code);
		struct tkp_cursor operand = code;

		if ((byte == JUMP || (previous == TWO_BYTE_OPCODE && (byte & 0xf0) == JUMP_IF)) &&
		    read_target(&operand) - function < ENTRY_SIZE)
			return true;
		previous = byte;
	}
	return false;
}

static bool returns_from(const struct tkp_tables *memory, uint64_t address, uint64_t function)
{
	struct tkp_cursor call = tkp_cursor_at(memory, address - CALL_SIZE, CALL_SIZE);

	return tkp_read_byte(&call) == CALL && leads_to(memory, read_target(&call), function);
}

uint64_t tkp_cfa_by_return_address(const struct tkp_tables *memory,
				   const struct tkp_module_facts *module, uint64_t function,
				   const struct tkp_stack_copy *stack)
{
	uint64_t found = 0;
	uint64_t word;

	for (uint64_t offset = 0;
	     offset < FRAME_MAX && tkp_stack_load(stack, stack->start + offset, sizeof word, &word);
	     offset += sizeof word) {
		if (word < module->code_start || word >= module->code_end ||
		    !returns_from(memory, word, function))
			continue;
		if (found)
			return 0;
		found = offset + sizeof word;
	}
	return found;
}
