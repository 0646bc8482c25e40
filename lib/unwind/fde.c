#include "unwind/fde.h"

#include "unwind/registers.h"

#define ENTRY_SIZE_MAX TKP_MIB
#define EXTENDED_LENGTH UINT32_MAX
#define AUGMENTATION_MAX 16
#define EH_FRAME_ID_SIZE 4 /* even after an extended length */

struct entry {
	struct tkp_cursor rest; /* what follows its ID */
	bool is_cie;
	uint64_t cie; /* an FDE's */
};

struct tkp_cursor tkp_frame_entry_take(struct tkp_cursor *cursor, unsigned *offset_size)
{
	uint64_t length = tkp_read_unsigned(cursor, 4);

	if (offset_size)
		*offset_size = length == EXTENDED_LENGTH ? 8 : 4;
	if (length == EXTENDED_LENGTH)
		length = tkp_read_unsigned(cursor, 8);
	return tkp_cursor_take(cursor, length);
}

static struct entry open_entry(const struct tkp_tables *tables, enum tkp_frame_format format,
			       uint64_t position)
{
	struct tkp_cursor cursor = tkp_cursor_at(tables, position, ENTRY_SIZE_MAX);
	unsigned offset_size;
	struct entry entry = { .rest = tkp_frame_entry_take(&cursor, &offset_size) };
	uint64_t id_position = entry.rest.at;

	if (format == TKP_EH_FRAME) {
		entry.cie = id_position - tkp_read_unsigned(&entry.rest, EH_FRAME_ID_SIZE);
		entry.is_cie = entry.cie == id_position;
	} else {
		entry.cie = tkp_read_unsigned(&entry.rest, offset_size);
		entry.is_cie = entry.cie == (offset_size == 8 ? UINT64_MAX : UINT32_MAX);
	}
	return entry;
}

static bool read_augmentation(struct tkp_cursor data, const char *letters, struct tkp_fde *fde)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			fde->pointer_encoding = tkp_read_byte(&data);
			break;
		case 'S':
			fde->is_signal_frame = true;
			break;
		case 'P': { /* the personality routine, which only exceptions need */
			uint8_t encoding = tkp_read_byte(&data);

			if (encoding != DW_EH_PE_omit)
				tkp_read_pointer(&data, encoding & (DW_EH_PE_indirect - 1), 0, 0);
			break;
		}
		case 'L': /* the encoding of data for that routine */
			tkp_read_byte(&data);
			break;
		case 'B': /* aarch64: return addresses are signed with the B key */
		case 'G': /* aarch64: the frame's memory is tagged */
			break;
		default: /* its data has an unknown size, which hides that of later letters */
			return !data.failed && !strpbrk(letters, "RS");
		}
	}
	return !data.failed;
}

static bool read_cie(struct entry entry, struct tkp_fde *fde, bool *has_augmentation_data)
{
	struct tkp_cursor cie = entry.rest;
	uint8_t version = tkp_read_byte(&cie);
	char letters[AUGMENTATION_MAX] = "";
	uint64_t return_column;

	if (!entry.is_cie || (version != 1 && version != 3 && version != 4))
		return false;
	for (size_t at = 0; (letters[at] = (char)tkp_read_byte(&cie)); at++) {
		if (at + 1 == sizeof letters)
			return false;
	}
	*has_augmentation_data = letters[0] == 'z';
	if (strcmp(letters, "eh") == 0)
		tkp_cursor_take(&cie, sizeof(uint64_t));
	else if (strcmp(letters, "S") == 0) /* in .debug_frame */
		fde->is_signal_frame = true;
	else if (letters[0] && !*has_augmentation_data)
		return false;
	/* A byte for the size of an address, and one for that of a segment selector, which is 0. */
	if (version == 4 && tkp_read_unsigned(&cie, 2) != sizeof(uint64_t))
		return false;
	fde->code_alignment = tkp_read_uleb(&cie);
	fde->data_alignment = tkp_read_sleb(&cie);
	return_column = version == 1 ? tkp_read_byte(&cie) : tkp_read_uleb(&cie);
	fde->return_column = (uint8_t)return_column;
	if (*has_augmentation_data &&
	    !read_augmentation(tkp_cursor_take(&cie, tkp_read_uleb(&cie)), letters + 1, fde))
		return false;
	fde->initial_instructions = cie;
	return !cie.failed && return_column < TKP_REGISTERS;
}

bool tkp_fde_read_as(const struct tkp_tables *tables, enum tkp_frame_format format,
		     uint64_t position, struct tkp_fde *fde)
{
	struct entry opened = open_entry(tables, format, position);
	struct tkp_cursor entry = opened.rest;
	bool has_augmentation_data = false;

	*fde = (struct tkp_fde){ .pointer_encoding = DW_EH_PE_absptr };
	if (entry.failed || opened.is_cie ||
	    !read_cie(open_entry(tables, format, opened.cie), fde, &has_augmentation_data))
		return false;
	fde->start = tkp_read_pointer(&entry, fde->pointer_encoding, 0, 0);
	fde->end = fde->start +
		   tkp_read_pointer(&entry, fde->pointer_encoding & TKP_EH_PE_FORMAT, 0, 0);
	if (has_augmentation_data)
		tkp_cursor_take(&entry, tkp_read_uleb(&entry));
	fde->instructions = entry;
	return !entry.failed;
}
