#include "unwind/fde_index.h"

/* Each entry is a pair of pointers: to a function, and to its FDE. */
struct index {
	const struct tkp_tables *tables;
	uint64_t header;
	uint64_t entries;
	uint64_t count;
	uint8_t encoding;
};

static bool read_header(struct index *index)
{
	struct tkp_cursor cursor = tkp_cursor_at(index->tables, index->header, UINT64_MAX);
	uint8_t version = tkp_read_byte(&cursor);
	uint8_t section_encoding = tkp_read_byte(&cursor);
	uint8_t count_encoding = tkp_read_byte(&cursor);

	index->encoding = tkp_read_byte(&cursor);
	if (section_encoding != DW_EH_PE_omit)
		tkp_read_pointer(&cursor, section_encoding, index->header, 0);
	index->count = tkp_read_pointer(&cursor, count_encoding, index->header, 0);
	index->entries = cursor.at;
	return !cursor.failed && version == 1 && tkp_pointer_size(index->encoding);
}

bool tkp_header_has_table(const struct tkp_tables *tables, uint64_t header)
{
	return read_header(&(struct index){ .tables = tables, .header = header });
}

/* 0 if it cannot be read. */
static uint64_t pointer_at(const struct index *index, uint64_t number)
{
	struct tkp_cursor cursor = tkp_cursor_at(
		index->tables, index->entries + number * tkp_pointer_size(index->encoding),
		UINT64_MAX);

	return tkp_read_pointer(&cursor, index->encoding, index->header, 0);
}

bool tkp_fde_find(const struct tkp_tables *tables, uint64_t header, uint64_t address,
		  struct tkp_fde *fde)
{
	struct index index = { .tables = tables, .header = header };
	uint64_t low = 0;

	if (!read_header(&index))
		return false;
	for (uint64_t high = index.count; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (pointer_at(&index, 2 * middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && tkp_fde_read(tables, pointer_at(&index, 2 * low - 1), fde) &&
	       fde->start <= address && address < fde->end;
}
