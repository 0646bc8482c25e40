/* The stubs of a procedure linkage table (PLT). They have no symbols, and only some linkers give
 * them unwind tables. They are recognised by their code, which needs no file. */
#ifndef TKP_SYMBOL_PLT_H
#define TKP_SYMBOL_PLT_H

#include <elf.h>

#include "symbol/dynamic.h"

struct tkp_plt_stub {
	uint64_t start;
	uint64_t slot;	 /* of the GOT that it jumps through; 0 if it only serves lazy binding */
	uint32_t pushed; /* bytes that are on the stack at the address, beyond those of the call */
};

/* False unless the address is in code that looks like a stub. */
bool tkp_plt_stub_at(const struct tkp_image *memory, uint64_t address, struct tkp_plt_stub *stub);

/* Finds the relocation that fills a slot, which is given as an address of the file's. */
bool tkp_plt_relocation(const struct tkp_image *memory, const struct tkp_dynamic *dynamic,
			uint64_t slot, Elf64_Rela *relocation);

#endif
