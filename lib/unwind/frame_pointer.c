#include "unwind/frame_pointer.h"

#include "unwind/x86_decode.h"

#define CALL_MAX 7

uint64_t tkp_fixed_frame_size(const struct tkp_image *memory, uint64_t function)
{
	uint8_t code[64] = { 0 };
	size_t size = TKP_KNOWS_CODE ? tkp_image_read(memory, code, function, sizeof code) : 0;

	/* sub $N, %rsp, with N in one byte or in four. */
	for (size_t at = 0; at + 7 <= size; at++) {
		int32_t amount = code[at + 3] < 0x80 ? code[at + 3] : 0;

		if (code[at] != 0x48 || (code[at + 1] | 2) != 0x83 || code[at + 2] != 0xec)
			continue;
		if (code[at + 1] == 0x81)
			memcpy(&amount, code + at + 3, sizeof amount);
		return amount > 0 ? (uint64_t)amount / sizeof(uint64_t) * sizeof(uint64_t) : 0;
	}
	return 0;
}

bool tkp_follows_call(const struct tkp_image *memory, uint64_t address, uint64_t function)
{
	uint8_t code[CALL_MAX + TKP_X86_BYTES] = { 0 };
	size_t size = TKP_KNOWS_CODE ? CALL_MAX : 0;
	struct tkp_x86_instruction call;
	int32_t distance;

	/* Generated code may begin less than the longest call before. */
	while (size > 0 &&
	       tkp_image_read(memory, code + CALL_MAX - size, address - size, size) < size)
		size--;
	/* An indirect call is ff /2, of two to seven bytes; a direct one is e8 and four more. */
	for (size_t at = 0; !function && at + 2 <= CALL_MAX; at++) {
		if (code[at] == 0xff && tkp_x86_decode(code + at, &call) && call.reg == 2 &&
		    at + call.length == CALL_MAX)
			return true;
	}
	memcpy(&distance, code + CALL_MAX - sizeof distance, sizeof distance);
	return code[CALL_MAX - 5] == 0xe8 &&
	       (!function || address + (uint64_t)(int64_t)distance == function);
}
