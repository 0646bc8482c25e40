/* Reads and changes the dynamic linker's tables in an object that it has loaded. Only from a
 * dl_iterate_phdr() callback, which keeps the object there. */
#ifndef TKP_SYMBOL_LOADED_OBJECT_H
#define TKP_SYMBOL_LOADED_OBJECT_H

#include <link.h>

#include "symbol/dynamic.h"

struct tkp_loaded_object {
	const struct dl_phdr_info *info;
	struct tkp_dynamic dynamic;
};

struct tkp_loaded_object tkp_loaded_object_of(const struct dl_phdr_info *info);
/* The segment that is loaded at the address, or NULL. */
const Elf64_Phdr *tkp_object_segment_at(const struct tkp_loaded_object *object, uint64_t address);

/* The object's next definition of the name after `previous`, which is NULL at first. A name may
 * have one for each of its versions. */
Elf64_Sym *tkp_object_find_symbol(const struct tkp_loaded_object *object, const char *name,
				  const Elf64_Sym *previous);
/* All of them, the undefined too. Returns their number. */
size_t tkp_object_symbols(const struct tkp_loaded_object *object, Elf64_Sym **symbols);

/* A word in which the linker has put a symbol's address, or will put it at the first call. */
struct tkp_binding {
	uint64_t *word;
	const char *name;
	bool is_plt_slot;
};

void tkp_object_each_binding(const struct tkp_loaded_object *object,
			     void (*visit)(void *context, const struct tkp_binding *binding),
			     void *context);

/* Changes one of the object's words if it still holds `from`, even on a read-only page. No other
 * thread may be changing that page's protection. Returns 0 or -errno. */
int tkp_object_replace_word(const struct tkp_loaded_object *object, uint64_t *word, uint64_t from,
			    uint64_t to, bool may_be_filtered);

#endif
