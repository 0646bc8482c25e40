#include "symbol/sections.h"

#include <zlib.h>

#include "os/sys.h"
#include "util/arena.h"

#define NAME_SIZE 32
#define BATCH 32
#define INFLATE_MEMORY (64 * TKP_KIB) /* zlib needs its window of 32 KiB, and 7 KiB more */

static bool has_name(const struct tkp_image *file, const Elf64_Shdr *names,
		     const Elf64_Shdr *section, const char *name)
{
	char found[NAME_SIZE] = "";

	tkp_image_read(file, found, names->sh_offset + section->sh_name, sizeof found - 1);
	return strcmp(found, name) == 0;
}

bool tkp_section_find(const struct tkp_image *file, const char *name, Elf64_Shdr *section)
{
	Elf64_Shdr batch[BATCH] = { 0 };
	Elf64_Ehdr header = { 0 };
	Elf64_Shdr names = { 0 };

	if (!TKP_IMAGE_READ(file, 0, &header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    !TKP_IMAGE_READ(file, header.e_shoff + header.e_shstrndx * sizeof names, &names))
		return false;
	for (size_t done = 0, got = BATCH; done < header.e_shnum && got == BATCH; done += got) {
		got = tkp_image_read(file, batch, header.e_shoff + done * sizeof *batch,
				     tkp_min(header.e_shnum - done, BATCH) * sizeof *batch) /
		      sizeof *batch;
		for (const Elf64_Shdr *at = batch; at < batch + got; at++) {
			/* x86-64 has a type of its own for .eh_frame. */
			if ((at->sh_type == SHT_PROGBITS || at->sh_type == SHT_X86_64_UNWIND) &&
			    has_name(file, &names, at, name)) {
				*section = *at;
				return true;
			}
		}
	}
	return false;
}

uint64_t tkp_section_size(const struct tkp_image *file, const Elf64_Shdr *section)
{
	Elf64_Chdr header = { 0 };

	if (!(section->sh_flags & SHF_COMPRESSED))
		return section->sh_size;
	if (!TKP_IMAGE_READ(file, section->sh_offset, &header) ||
	    header.ch_type != ELFCOMPRESS_ZLIB)
		return 0;
	return header.ch_size;
}

static void *allocate(void *arena, unsigned count, unsigned size)
{
	return tkp_arena_take(arena, count, size);
}

static void leave_allocated(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

static bool inflate_section(const struct tkp_image *file, const Elf64_Shdr *section,
			    z_stream *stream)
{
	uint8_t input[TKP_PAGE_MIN];
	uint64_t done = sizeof(Elf64_Chdr);
	int status = inflateInit(stream);

	while (status == Z_OK && done < section->sh_size) {
		stream->next_in = input;
		stream->avail_in =
			(unsigned)tkp_image_read(file, input, section->sh_offset + done,
						 tkp_min(sizeof input, section->sh_size - done));
		done += stream->avail_in;
		status = inflate(stream, Z_NO_FLUSH);
		if (status == Z_OK && stream->avail_in > 0) /* it is longer than it claims */
			return false;
	}
	return status == Z_STREAM_END && stream->avail_out == 0;
}

bool tkp_section_read(const struct tkp_image *file, const Elf64_Shdr *section, void *to,
		      size_t size)
{
	struct tkp_arena arena = { .size = INFLATE_MEMORY };
	z_stream stream = { .next_out = to,
			    .avail_out = (unsigned)size,
			    .zalloc = allocate,
			    .zfree = leave_allocated,
			    .opaque = &arena };
	bool inflated;

	if (!(section->sh_flags & SHF_COMPRESSED))
		return tkp_image_read(file, to, section->sh_offset, size) == size;
	arena.base = tkp_map_uninherited(arena.size);
	inflated = arena.base && inflate_section(file, section, &stream);
	tkp_unmap(arena.base, arena.size);
	return inflated;
}
