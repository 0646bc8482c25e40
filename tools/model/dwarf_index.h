/* What DWARF does not say directly: the function that holds an address, and the scopes around a
 * declaration. A unit is indexed when it is first needed. Only builds with libdw include this. */
#ifndef TOOL_MODEL_DWARF_INDEX_H
#define TOOL_MODEL_DWARF_INDEX_H

#include <elfutils/libdwfl.h>

#include "common/intern.h"

/* Zeroed memory with a module is an empty one. Maps are keyed by an entry's place in memory. */
struct dwarf_index {
	Dwfl_Module *module;
	ARRAY(struct indexed_unit) units;
	struct map unit_numbers;
	ARRAY(struct indexed_entry) entries;
	struct map entry_numbers;
	struct map names;
};

bool dwarf_index_function(struct dwarf_index *index, Dwarf_Die *unit, uint64_t address,
			  Dwarf_Die *function);
/* The name of a function or an inlined call, with its scopes; 0 if it has none. gcc gives no
 * linkage name to a function that is local to its file, so the name is put together as the
 * demangler would write it. */
string_id dwarf_index_name(struct dwarf_index *index, Dwarf_Die *die);
void dwarf_index_free(struct dwarf_index *index);

#endif
