#include "common/text.h"

#include <limits.h>
#include <wchar.h>

#include "common/containers.h"

#define REPLACEMENT_BYTES "\xef\xbf\xbd"

uint32_t next_character(const char **text)
{
	static const uint32_t smallest[] = { 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)(*text)++;
	int extra = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
	uint32_t character = bytes[0] & (0x3fU >> extra);

	if (bytes[0] < 0x80)
		return bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return REPLACEMENT_CHARACTER;
	for (int at = 1; at <= extra; at++) {
		if ((bytes[at] & 0xc0) != 0x80)
			return REPLACEMENT_CHARACTER;
		character = character << 6 | (bytes[at] & 0x3fU);
	}
	if (character < smallest[extra] || character > 0x10ffff ||
	    (character >= 0xd800 && character < 0xe000))
		return REPLACEMENT_CHARACTER;
	*text += extra;
	return character;
}

bool is_control(uint32_t character)
{
	return character < ' ' || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* One character's valid bytes. */
struct piece {
	uint32_t character;
	const char *bytes;
	size_t size;
};

static struct piece next_piece(const char **text)
{
	const char *start = *text;
	uint32_t character = next_character(text);

	if (character == REPLACEMENT_CHARACTER)
		return (struct piece){ character, REPLACEMENT_BYTES, strlen(REPLACEMENT_BYTES) };
	return (struct piece){ character, start, (size_t)(*text - start) };
}

char *mend_utf8(const char *text)
{
	size_t size = 0;
	char *mended;
	char *end;

	for (const char *at = text; *at;)
		size += next_piece(&at).size;
	if (size == strlen(text))
		return NULL;
	mended = allocate(size + 1, 1);
	for (end = mended; *text;) {
		struct piece piece = next_piece(&text);

		end = mempcpy(end, piece.bytes, piece.size);
	}
	return mended;
}

static int piece_columns(struct piece piece)
{
	int columns;

	if (is_control(piece.character))
		return piece.character < 0x100 ? 4 : 6;
	columns = wcwidth((wchar_t)piece.character);
	return columns < 0 ? 1 : columns;
}

int text_columns(const char *text)
{
	int columns = 0;

	while (*text)
		columns += piece_columns(next_piece(&text));
	return columns;
}

int print_text_within(FILE *out, const char *text, int columns)
{
	bool cut = text_columns(text) > columns;
	int used = 0;

	while (*text) {
		struct piece piece = next_piece(&text);

		if (used + piece_columns(piece) > columns - cut)
			break;
		used += piece_columns(piece);
		if (!is_control(piece.character))
			fwrite(piece.bytes, 1, piece.size, out);
		else if (piece.character < 0x100)
			fprintf(out, "\\x%02x", piece.character);
		else
			fprintf(out, "\\u%04x", piece.character);
	}
	if (cut && columns > 0)
		fputs(MB_CUR_MAX > 1 ? "…" : "~", out);
	return used + (cut && columns > 0);
}

void print_text(FILE *out, const char *text)
{
	print_text_within(out, text, INT_MAX / 2);
}

void print_json_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		struct piece piece = next_piece(&text);

		if (piece.character == '"' || piece.character == '\\')
			putc_unlocked('\\', out);
		if (is_control(piece.character) || piece.character == '<')
			fprintf(out, "\\u%04x", piece.character);
		else
			fwrite_unlocked(piece.bytes, 1, piece.size, out);
	}
	putc_unlocked('"', out);
}
