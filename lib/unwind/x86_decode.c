#include "unwind/x86_decode.h"

#define LENGTH_MAX 15
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

/* What follows each opcode, in the rows of Intel's opcode maps.
 *
 *   .  nothing              b  1 byte      B  ModRM, and b     p  it is a prefix
 *   m  ModRM                w  2 bytes     Z  ModRM, and z     r  it is a REX prefix
 *   a  an address           z  2 or 4      t  ModRM, and for   *  more bytes of opcode
 *   x  it is refused        v  2, 4 or 8      a test b or z */
/* clang-format off */
static const char forms[] =
	"mmmmbzxxmmmmbzx*" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"rrrrrrrrrrrrrrrr" "................" "xx*mppppzZbBxxxx" "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.**BZx.xxxxxx" "mmmmxxx.mmmmmmmm" "bbbbxxxxzzxbxxxx" "pxppx.tt..xx..mm"
	/* After 0f. */
	"mmmmx.xxxxxxxmxx" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "x.x.xxxx*x*xxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "xx.mBmxxxxxmBmmm" "mmmmmmmmmxBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
/* clang-format on */

struct decoder {
	const uint8_t *at;
	unsigned rex;
	bool has_short_operands;
	bool has_short_addresses;
};

static int64_t take_signed(struct decoder *decoder, unsigned size)
{
	uint64_t value = 0;

	if (size == 0)
		return 0;
	memcpy(&value, decoder->at, size);
	decoder->at += size;
	return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static unsigned extended(const struct decoder *decoder, unsigned field, unsigned rex_bit)
{
	return (field & 7) | (decoder->rex & rex_bit ? 8 : 0);
}

static void take_modrm(struct decoder *decoder, struct tkp_x86_instruction *out)
{
	unsigned modrm = *decoder->at++;
	unsigned mode = modrm >> 6;
	unsigned base = modrm;
	bool has_index = false;

	out->reg = extended(decoder, modrm >> 3, REX_R);
	if (mode == 3) {
		out->rm = extended(decoder, modrm, REX_B);
		return;
	}
	if ((modrm & 7) == TKP_X86_RSP) {
		base = *decoder->at++;
		has_index = extended(decoder, base >> 3, REX_X) != TKP_X86_RSP;
	}
	/* The address is absolute, or relative to the instruction. */
	if (mode == 0 && (base & 7) == TKP_X86_RBP) {
		decoder->at += 4;
		return;
	}
	out->displacement = take_signed(decoder, mode == 2 ? 4 : mode);
	if (!has_index)
		out->base = extended(decoder, base, REX_B);
}

/* Returns the form of the opcode that follows the escape. */
static char take_long_opcode(struct decoder *decoder, struct tkp_x86_instruction *out)
{
	unsigned escape = out->opcode;
	unsigned map = 1;

	if (escape == 0x0f && forms[TKP_X86_0F + *decoder->at] != '*') {
		out->opcode = TKP_X86_0F + *decoder->at++;
		return forms[out->opcode];
	}
	if (escape == 0x0f)
		map = *decoder->at == 0x38 ? 2 : 3;
	else if (escape != 0xc5)
		map = *decoder->at & 7;
	decoder->at += escape == 0x62 ? 3 : escape == 0xc4 ? 2 : 1;
	out->opcode = TKP_X86_VECTOR;
	decoder->at++;
	if (map == 1)
		return forms[TKP_X86_0F + decoder->at[-1]];
	return map == 3 ? 'B' : 'm';
}

static unsigned immediate_size(const struct decoder *decoder, char form,
			       const struct tkp_x86_instruction *instruction)
{
	unsigned word = decoder->has_short_operands && !(decoder->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return decoder->rex & REX_W ? 8 : word;
	case 'a':
		return decoder->has_short_addresses ? 4 : 8;
	case 't':
		return (instruction->reg & 7) > 1 ? 0 : instruction->opcode & 1 ? word : 1;
	default:
		return 0;
	}
}

bool tkp_x86_decode(const uint8_t code[static TKP_X86_BYTES], struct tkp_x86_instruction *out)
{
	struct decoder decoder = { .at = code };
	char form;

	for (; forms[*decoder.at] == 'p' || forms[*decoder.at] == 'r'; decoder.at++) {
		if (decoder.at == code + LENGTH_MAX)
			return false;
		decoder.rex = forms[*decoder.at] == 'r' ? *decoder.at : 0;
		decoder.has_short_operands |= *decoder.at == 0x66;
		decoder.has_short_addresses |= *decoder.at == 0x67;
	}
	*out = (struct tkp_x86_instruction){ .opcode = *decoder.at,
					     .reg = extended(&decoder, *decoder.at, REX_B),
					     .rm = TKP_X86_NONE,
					     .base = TKP_X86_NONE };
	form = forms[*decoder.at++];
	if (form == '*')
		form = take_long_opcode(&decoder, out);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		take_modrm(&decoder, out);
	out->immediate = take_signed(&decoder, immediate_size(&decoder, form, out));
	out->length = (unsigned)(decoder.at - code);
	return form != 'x' && form != '*' && out->length <= LENGTH_MAX;
}
