#include "symbol/dynamic.h"

#include <elf.h>

#define ENTRIES_MAX 512

static void take_entry(struct tkp_dynamic *dynamic, const Elf64_Dyn *entry, uint64_t bias)
{
	uint64_t value = entry->d_un.d_val;
	/* The linker relocates addresses, except in a read-only section such as the vDSO's. */
	uint64_t address = value + (value < bias ? bias : 0);

	switch (entry->d_tag) {
	case DT_SYMTAB:
		dynamic->symbols = address;
		break;
	case DT_STRTAB:
		dynamic->names = address;
		break;
	case DT_STRSZ:
		dynamic->names_size = value;
		break;
	case DT_HASH:
		dynamic->hash = address;
		break;
	case DT_GNU_HASH:
		dynamic->gnu_hash = address;
		break;
	case DT_JMPREL:
		dynamic->plt_relocations = address;
		break;
	case DT_PLTRELSZ:
		dynamic->plt_relocations_size = value;
		break;
	case DT_RELA:
		dynamic->relocations = address;
		break;
	case DT_RELASZ:
		dynamic->relocations_size = value;
		break;
	case DT_RELACOUNT:
		dynamic->relative_count = value;
		break;
	case DT_FLAGS_1:
		dynamic->flags = value;
		break;
	default:
		break;
	}
}

struct tkp_dynamic tkp_dynamic_read(const struct tkp_image *memory, uint64_t section, uint64_t bias)
{
	struct tkp_dynamic dynamic = { 0 };
	Elf64_Dyn entry = { 0 };

	for (size_t index = 0; index < ENTRIES_MAX &&
			       TKP_IMAGE_READ(memory, section + index * sizeof entry, &entry) &&
			       entry.d_tag != DT_NULL;
	     index++)
		take_entry(&dynamic, &entry, bias);
	return dynamic;
}
