/* The sections of an ELF file, by name. Nothing in the file is trusted. */
#ifndef TKP_SYMBOL_SECTIONS_H
#define TKP_SYMBOL_SECTIONS_H

#include <elf.h>

#include "os/image.h"

/* False unless the file has such a section, with its contents. */
bool tkp_section_find(const struct tkp_image *file, const char *name, Elf64_Shdr *section);
/* Its size once inflated. 0 if it is compressed by anything but zlib. */
uint64_t tkp_section_size(const struct tkp_image *file, const Elf64_Shdr *section);
/* Fills `to` with the contents. `size` is what tkp_section_size() gave, and less than 4 GiB. */
bool tkp_section_read(const struct tkp_image *file, const Elf64_Shdr *section, void *to,
		      size_t size);

#endif
