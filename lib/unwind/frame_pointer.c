#include "unwind/frame_pointer.h"

#ifdef __x86_64__
#define KNOWS_CODE true
#else
#define KNOWS_CODE false
#endif

uint64_t tkp_fixed_frame_size(const struct tkp_image *memory, uint64_t function)
{
	uint8_t code[64] = { 0 };
	size_t size = KNOWS_CODE ? tkp_image_read(memory, code, function, sizeof code) : 0;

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
	uint8_t code[7] = { 0 };
	int32_t distance;

	if (!KNOWS_CODE ||
	    tkp_image_read(memory, code, address - sizeof code, sizeof code) != sizeof code)
		return false;
	/* An indirect call is ff /2, of two to seven bytes; a direct one is e8 and four more. */
	for (size_t at = 0; !function && at + 2 <= sizeof code; at++) {
		if (code[at] == 0xff && (code[at + 1] & 0x38) == 0x10)
			return true;
	}
	memcpy(&distance, code + sizeof code - sizeof distance, sizeof distance);
	return code[sizeof code - 5] == 0xe8 &&
	       (!function || address + (uint64_t)(int64_t)distance == function);
}
