#include "unwind/fde_scan.h"

#include "util/sort.h"

/* Moves past one CIE or FDE. A length of 0 ends .eh_frame, and is padding in .debug_frame. */
static bool skip_entry(const struct tkp_frame_section *section, struct tkp_cursor *cursor)
{
	struct tkp_cursor entry = tkp_frame_entry_take(cursor, NULL);

	return !entry.failed && (entry.at < entry.end || section->format == TKP_DEBUG_FRAME);
}

uint32_t tkp_fde_count(const struct tkp_frame_section *section)
{
	struct tkp_cursor cursor = tkp_cursor_at(section->tables, section->start, section->size);
	uint32_t count = 0;

	while (skip_entry(section, &cursor))
		count++;
	return count;
}

static bool read_fde(const struct tkp_frame_section *section, uint64_t position,
		     struct tkp_fde *fde)
{
	return tkp_fde_read_as(section->tables, section->format, position, fde);
}

/* The FDE of a function that the linker has discarded may remain, with an address of 0. */
static bool describes_code(const struct tkp_frame_section *section, const struct tkp_fde *fde)
{
	return fde->start != 0 && section->code_start <= fde->start && fde->start < fde->end &&
	       fde->end <= section->code_end && fde->start - section->code_start <= UINT32_MAX;
}

static bool is_lower(const void *left, const void *right)
{
	return ((const struct tkp_fde_entry *)left)->code <
	       ((const struct tkp_fde_entry *)right)->code;
}

uint32_t tkp_fde_scan(const struct tkp_frame_section *section, struct tkp_fde_entry *entries,
		      uint32_t capacity)
{
	struct tkp_cursor cursor = tkp_cursor_at(section->tables, section->start, section->size);
	uint32_t count = 0;
	struct tkp_fde fde;

	for (uint64_t at = cursor.at; count < capacity && skip_entry(section, &cursor);
	     at = cursor.at) {
		if (read_fde(section, at, &fde) && describes_code(section, &fde))
			entries[count++] =
				(struct tkp_fde_entry){ (uint32_t)(fde.start - section->code_start),
							(uint32_t)(at - section->start) };
	}
	tkp_sort(entries, count, sizeof *entries, is_lower);
	return count;
}

bool tkp_fde_search(const struct tkp_frame_section *section, const struct tkp_fde_entry *entries,
		    uint32_t count, uint64_t address, struct tkp_fde *fde)
{
	uint32_t low = 0;

	for (uint32_t high = count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (section->code_start + entries[middle].code <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && read_fde(section, section->start + entries[low - 1].offset, fde) &&
	       fde->start <= address && address < fde->end;
}
