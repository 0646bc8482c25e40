#include "symbol/plt.h"

#define BATCH 128
#define RELOCATIONS_MAX (UINT32_C(1) << 20)

#ifdef __x86_64__
#define ENTRY_SIZE 16
#define SHORT_ENTRY_SIZE 8

/* In a pattern, "????" is any operand, and "SSSS" the distance to the slot. */
#define ENDBR "\xf3\x0f\x1e\xfa"
#define BND "\xf2"
#define JUMP_SLOT "\xff\x25SSSS"
#define JUMP_HEADER "\xe9????"
#define JUMP_LINKER "\xff\x25????"
#define PUSH_INDEX "\x68????"
#define PUSH_MODULE "\xff\x35????"
#define PUSH_R11 "\x41\x53"
#define MOVE_INDEX "\x41\xbb????"
#define PATTERN(text) .pattern = (text), .size = sizeof(text) - 1

static const struct shape {
	const char *pattern;
	uint8_t size;
	uint8_t alignment; /* 0 stands for ENTRY_SIZE */
	uint8_t words;	   /* that were pushed before it was entered */
	uint8_t pushes[2]; /* the offsets at which one more has been */
} shapes[] = {
	/* GNU ld, gold and lld: .plt, and with IBT also .plt.sec. */
	{ PATTERN(JUMP_SLOT PUSH_INDEX JUMP_HEADER), .pushes = { 11 } },
	{ PATTERN(ENDBR JUMP_SLOT "\x66\x0f\x1f\x44\x00\x00") },
	{ PATTERN(ENDBR BND JUMP_SLOT "\x0f\x1f\x44\x00\x00") },
	{ PATTERN(ENDBR PUSH_INDEX JUMP_HEADER "\x66\x90"), .pushes = { 9 } },
	{ PATTERN(ENDBR PUSH_INDEX BND JUMP_HEADER "\x90"), .pushes = { 9 } },
	{ PATTERN(PUSH_MODULE JUMP_LINKER), .words = 1, .pushes = { 6 } },
	{ PATTERN(PUSH_MODULE BND JUMP_LINKER), .words = 1, .pushes = { 6 } },
	/* GNU ld: .plt.got, and .plt in a static link. */
	{ PATTERN(JUMP_SLOT "\x66\x90"), .alignment = SHORT_ENTRY_SIZE },
	/* mold: .plt and .plt.got, each with and without IBT, and the header. */
	{ PATTERN(ENDBR MOVE_INDEX JUMP_SLOT) },
	{ PATTERN(MOVE_INDEX JUMP_SLOT "\xcc\xcc\xcc\xcc") },
	{ PATTERN(ENDBR JUMP_SLOT "\xcc\xcc\xcc\xcc\xcc\xcc") },
	{ PATTERN(JUMP_SLOT "\xcc\xcc"), .alignment = SHORT_ENTRY_SIZE },
	{ PATTERN(ENDBR PUSH_R11 PUSH_MODULE "\xff\x25??"), .pushes = { 6, 12 } },
};

static bool match(const struct shape *shape, const char *code, struct tkp_plt_stub *stub)
{
	for (size_t at = 0; at < shape->size; at++) {
		int32_t distance;

		if (shape->pattern[at] == 'S' && shape->pattern[at + 1] == 'S') {
			memcpy(&distance, code + at, sizeof distance);
			at += sizeof distance - 1;
			stub->slot = stub->start + at + 1 + (uint64_t)(int64_t)distance;
		} else if (shape->pattern[at] != '?' && shape->pattern[at] != code[at]) {
			return false;
		}
	}
	return true;
}

bool tkp_plt_stub_at(const struct tkp_image *memory, uint64_t address, struct tkp_plt_stub *stub)
{
	char code[ENTRY_SIZE] = "";

	if (!TKP_IMAGE_READ(memory, address - address % ENTRY_SIZE, &code))
		return false;
	for (const struct shape *shape = shapes; shape < shapes + TKP_COUNT(shapes); shape++) {
		uint64_t offset = address % (shape->alignment ? shape->alignment : ENTRY_SIZE);
		unsigned words = shape->words;

		*stub = (struct tkp_plt_stub){ .start = address - offset };
		if (offset >= shape->size || !match(shape, code + stub->start % ENTRY_SIZE, stub))
			continue;
		for (size_t at = 0; at < TKP_COUNT(shape->pushes); at++)
			words += shape->pushes[at] && offset >= shape->pushes[at];
		stub->pushed = words * sizeof(uint64_t);
		return true;
	}
	return false;
}
#else
#define BTI_C 0xd503245fU
#define PUSH_X16_X30 0xa9bf7bf0U
#define ADRP_X16 0x90000010U
#define ADRP_MASK 0x9f00001fU
#define LDR_X17_X16 0xf9400211U
#define ADD_X16_X16 0x91000210U
#define IMMEDIATE_12 0x003ffc00U
#define AUTIA1716 0xd503219fU
#define BR_X17 0xd61f0220U
#define BODY_MAX 5 /* instructions from the adrp on */
#define PREFIX_MAX 2

static uint64_t slot_of(uint64_t address, uint32_t adrp, uint32_t ldr)
{
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	pages -= (pages & 1U << 20) << 1; /* it is signed */
	return (address / TKP_PAGE_MIN + pages) * TKP_PAGE_MIN +
	       ((ldr & IMMEDIATE_12) >> 10) * sizeof(uint64_t);
}

/* Every linker's stub is: [bti c] [stp x16, x30 in the header] adrp; ldr; add; [autia1716] br x17.
 * `body` is where the adrp would be. */
static bool match(const struct tkp_image *memory, uint64_t body, uint64_t address,
		  struct tkp_plt_stub *stub)
{
	uint32_t words[PREFIX_MAX + BODY_MAX] = { 0 };
	const uint32_t *code = words + PREFIX_MAX;
	bool is_header;
	size_t branch;
	size_t prefix;

	tkp_image_read(memory, words, body - PREFIX_MAX * sizeof *code, sizeof words);
	is_header = code[-1] == PUSH_X16_X30;
	prefix = (size_t)is_header + (code[-1 - is_header] == BTI_C);
	branch = code[3] == AUTIA1716 ? 4 : 3;
	if ((code[0] & ADRP_MASK) != ADRP_X16 || (code[1] & ~IMMEDIATE_12) != LDR_X17_X16 ||
	    (code[2] & ~IMMEDIATE_12) != ADD_X16_X16 || code[branch] != BR_X17)
		return false;
	*stub = (struct tkp_plt_stub){
		.start = body - prefix * sizeof *code,
		.slot = is_header ? 0 : slot_of(body, code[0], code[1]),
		.pushed = is_header && address >= body ? 2 * sizeof(uint64_t) : 0,
	};
	return stub->start <= address && address < body + (branch + 1) * sizeof *code;
}

bool tkp_plt_stub_at(const struct tkp_image *memory, uint64_t address, struct tkp_plt_stub *stub)
{
	uint64_t last = address - address % sizeof(uint32_t) + PREFIX_MAX * sizeof(uint32_t);

	for (size_t back = 0; back < PREFIX_MAX + BODY_MAX; back++) {
		if (match(memory, last - back * sizeof(uint32_t), address, stub))
			return true;
	}
	return false;
}
#endif

static bool search(const struct tkp_image *memory, uint64_t table, uint64_t size, uint64_t slot,
		   Elf64_Rela *relocation)
{
	Elf64_Rela batch[BATCH] = { 0 };
	uint64_t count = tkp_min(size / sizeof *batch, RELOCATIONS_MAX);

	for (uint64_t done = 0, got = BATCH; done < count && got == BATCH; done += got) {
		got = tkp_image_read(memory, batch, table + done * sizeof *batch,
				     tkp_min(count - done, BATCH) * sizeof *batch) /
		      sizeof *batch;
		for (size_t at = 0; at < got; at++) {
			if (batch[at].r_offset == slot) {
				*relocation = batch[at];
				return true;
			}
		}
	}
	return false;
}

bool tkp_plt_relocation(const struct tkp_image *memory, const struct tkp_dynamic *dynamic,
			uint64_t slot, Elf64_Rela *relocation)
{
	uint64_t skipped = dynamic->relative_count * sizeof *relocation;

	return search(memory, dynamic->plt_relocations, dynamic->plt_relocations_size, slot,
		      relocation) ||
	       search(memory, dynamic->relocations + skipped,
		      tkp_sat_sub(dynamic->relocations_size, skipped), slot, relocation);
}
