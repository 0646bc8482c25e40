/* The tables that a loaded module's dynamic section points to. Nothing in it is trusted. */
#ifndef TKP_SYMBOL_DYNAMIC_H
#define TKP_SYMBOL_DYNAMIC_H

#include "os/image.h"

/* Addresses are those in memory, and 0 for a table that the module lacks. Sizes are in bytes. */
struct tkp_dynamic {
	uint64_t symbols;
	uint64_t names;
	uint64_t names_size;
	uint64_t hash;
	uint64_t gnu_hash;
	uint64_t plt_relocations;
	uint64_t plt_relocations_size;
	uint64_t relocations;
	uint64_t relocations_size;
	uint64_t relative_count; /* so many of `relocations` come first and have no symbol */
	uint64_t flags;		 /* of DT_FLAGS_1 */
};

struct tkp_dynamic tkp_dynamic_read(const struct tkp_image *memory, uint64_t section,
				    uint64_t bias);
uint64_t tkp_dynamic_symbol_count(const struct tkp_image *memory,
				  const struct tkp_dynamic *dynamic);

#endif
