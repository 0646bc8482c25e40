/* Takes the input for a perf map, for a jitdump file, and for machine code. */
#include "buffer.h"
#include "fuzz.h"
#include "symbol/code_map.h"
#include "unwind/code_scan.h"

static void parse(struct tkp_code_map *map, struct buffer buffer, size_t size, bool is_jitdump)
{
	buffer.size = size;
	if (is_jitdump)
		tkp_jitdump_parse(map, &buffer.image, size, UINT64_MAX / 2);
	else
		tkp_perf_map_parse(map, &buffer.image, size);
}

/* A file that arrives in two pieces must give the same entries, and each must be found. */
static void check(struct buffer buffer, bool is_jitdump)
{
	struct tkp_code_map whole = { 0 };
	struct tkp_code_map pieces = { 0 };

	parse(&whole, buffer, buffer.size, is_jitdump);
	parse(&pieces, buffer, buffer.size / 2, is_jitdump);
	parse(&pieces, buffer, buffer.size, is_jitdump);
	if (whole.count != pieces.count || whole.position != pieces.position)
		abort();
	for (uint32_t at = 0; at < tkp_min(whole.count, 64); at++) {
		const struct tkp_code_entry *entry =
			(struct tkp_code_entry *)whole.entries.base + at;
		struct tkp_interval holds = { 0, UINT64_MAX };
		const struct tkp_code_entry *found = tkp_code_map_find(
			&whole, entry->start + entry->size - 1, UINT64_MAX, &holds);
		char name[TKP_NAME_MAX + 1];

		if (!found || found < entry ||
		    !tkp_code_entry_read_name(entry, &buffer.image, name) ||
		    (entry->code_offset &&
		     (uint64_t)entry->code_offset + entry->size > buffer.size))
			abort();
	}
	tkp_code_map_clear(&whole);
	tkp_code_map_clear(&pieces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer buffer = { { .read = read_buffer }, data, size };
	uint64_t work = 0;

	check(buffer, false);
	check(buffer, true);
	if (tkp_code_scan(&buffer.image, 0, size & 1, size & 2, &work).return_offset < 0)
		abort();
	return 0;
}
