/* A module's function symbols. Nothing in the image is trusted. */
#ifndef TKP_SYMBOL_SYMBOLS_H
#define TKP_SYMBOL_SYMBOLS_H

#include "symbol/dynamic.h"
#include "symbol/loader.h"

struct tkp_image tkp_file_image(int fd);
bool tkp_image_has_fingerprint(const struct tkp_image *image, uint64_t offset,
			       const struct tkp_module_facts *facts);

struct tkp_symbol {
	uint64_t start; /* as the file gives it */
	uint32_t size;
	uint32_t name;
};

/* Zeroed memory is an empty table. Names stay in the image until they are asked for. */
struct tkp_symbols {
	struct tkp_symbol *items; /* sorted once enough names have been asked for */
	size_t count;
	unsigned scans;
	size_t mapped_bytes;
	uint64_t names;
	uint64_t names_size;
};

/* From .symtab, or else .dynsym, whichever fits in `budget` bytes. */
bool tkp_symbols_from_file(struct tkp_symbols *symbols, const struct tkp_image *file,
			   size_t budget);
/* The exported ones, through the dynamic section of a loaded module. */
bool tkp_symbols_from_memory(struct tkp_symbols *symbols, const struct tkp_image *memory,
			     uint64_t dynamic_section, uint64_t bias, size_t budget);
void tkp_symbols_free(struct tkp_symbols *symbols);

/* Names the function that holds `address`, and sets `*start` to its first. A symbol without a size
 * counts only if it stands at `*start` already. `size` is at least 32, and a name that does not
 * fit ends in "#" and a hash of the whole. */
bool tkp_symbols_name(struct tkp_symbols *symbols, const struct tkp_image *image, uint64_t address,
		      uint64_t *start, char *name, size_t size);
/* Likewise for an entry of a loaded module's .dynsym, which may be undefined. */
bool tkp_dynamic_symbol_name(const struct tkp_image *memory, const struct tkp_dynamic *dynamic,
			     uint64_t index, char *name, size_t size);

#endif
