/* Takes the input for an ELF file, for a loaded module, and for a segment of notes. */
#include "buffer.h"
#include "fuzz.h"
#include "symbol/plt.h"
#include "symbol/sections.h"
#include "symbol/symbols.h"
#include "util/elf_notes.h"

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

static void read_section(const struct tkp_image *file)
{
	Elf64_Shdr section;
	uint64_t size;
	void *contents;

	if (!tkp_section_find(file, ".debug_frame", &section))
		return;
	size = tkp_section_size(file, &section);
	contents = size > 0 && size <= TKP_MIB ? malloc(size) : NULL;
	if (contents)
		tkp_section_read(file, &section, contents, size);
	free(contents);
}

static void name_stubs(const struct buffer *buffer)
{
	const struct tkp_image *memory = &buffer->image;
	struct tkp_dynamic dynamic = tkp_dynamic_read(memory, 0, 0);

	for (uint64_t address = tkp_sat_sub(buffer->size, 32); address < buffer->size; address++) {
		struct tkp_plt_stub stub = { 0 };
		Elf64_Rela relocation;
		char name[32];

		if (tkp_plt_stub_at(memory, address, &stub) && address - stub.start >= 32)
			abort();
		if (tkp_plt_relocation(memory, &dynamic, stub.slot, &relocation) &&
		    tkp_dynamic_symbol_name(memory, &dynamic, ELF64_R_SYM(relocation.r_info), name,
					    sizeof name) &&
		    strlen(name) >= sizeof name)
			abort();
	}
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
	read_section(&buffer.image);
	name_stubs(&buffer);
	return 0;
}
