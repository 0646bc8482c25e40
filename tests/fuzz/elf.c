/* Takes the input for an ELF file, for a loaded module, and for a segment of notes. */
#include "fuzz.h"
#include "symbol/symbols.h"
#include "util/elf_notes.h"

struct buffer {
	struct tkp_image image;
	const uint8_t *data;
	size_t size;
};

static size_t read_buffer(const struct tkp_image *image, uint64_t offset, void *to, size_t size)
{
	const struct buffer *buffer = (const struct buffer *)image;

	size = tkp_min(size, tkp_sat_sub(buffer->size, offset));
	if (size > 0)
		memcpy(to, buffer->data + offset, size);
	return size;
}

static void name_some(struct tkp_symbols *symbols, const struct tkp_image *image)
{
	for (size_t at = 0; at < tkp_min(symbols->count, 8); at++) {
		uint64_t address = symbols->items[at].start;
		uint64_t start = address;
		char name[64];

		if (tkp_symbols_name(symbols, image, address, &start, name, sizeof name) &&
		    (start > address || strlen(name) >= sizeof name))
			abort();
	}
	tkp_symbols_free(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer buffer = { { .read = read_buffer }, data, size };
	struct tkp_symbols symbols = { 0 };
	size_t note_size = 0;
	const char *note = tkp_note_find((const char *)data, &(ElfW(Phdr)){ .p_memsz = size },
					 "GNU", NT_GNU_BUILD_ID, &note_size);

	if (note && note + note_size > (const char *)data + size)
		abort();
	tkp_symbols_from_file(&symbols, &buffer.image, TKP_MIB);
	name_some(&symbols, &buffer.image);
	tkp_symbols_from_memory(&symbols, &buffer.image, 0, 0, TKP_MIB);
	name_some(&symbols, &buffer.image);
	return 0;
}
