/* Splits x86-64 machine code into instructions. It knows their lengths and operands, and not what
 * they do. */
#ifndef TKP_UNWIND_X86_DECODE_H
#define TKP_UNWIND_X86_DECODE_H

#include "util/util.h"

/* What the decoder may read, which is more than the longest instruction. */
#define TKP_X86_BYTES 32

/* Registers, as instructions number them. */
#define TKP_X86_RSP 4
#define TKP_X86_RBP 5
#define TKP_X86_NONE 16

#define TKP_X86_0F 0x100     /* is added to an opcode that follows the byte 0f */
#define TKP_X86_VECTOR 0x200 /* stands for every opcode of three bytes, or with VEX or EVEX */

struct tkp_x86_instruction {
	unsigned length;
	unsigned opcode;
	unsigned reg;  /* ModRM's, which may extend the opcode, or the one in the opcode */
	unsigned rm;   /* ModRM's other operand, if that is a register */
	unsigned base; /* or if it is in memory, at this register plus `displacement` */
	int64_t displacement;
	int64_t immediate;
};

/* False for an instruction that is invalid, privileged, or a trap. */
bool tkp_x86_decode(const uint8_t code[static TKP_X86_BYTES], struct tkp_x86_instruction *out);

#endif
