/* What the dynamic linker has loaded. */
#ifndef TKP_SYMBOL_LOADER_H
#define TKP_SYMBOL_LOADER_H

#include <link.h>

#include "util/util.h"

#define TKP_FINGERPRINT_MAX 64

/* Addresses are those in memory; `bias` turns the file's into them. */
struct tkp_module_facts {
	uint64_t bias;
	uint64_t code_start;
	uint64_t code_end;
	uint64_t end;	       /* of its last segment, which has its variables */
	uint64_t code_offset;  /* in the file */
	uint64_t unwind_index; /* .eh_frame_hdr, or 0 */
	uint64_t dynamic;      /* or 0 */
	/* The build ID, or else some bytes of code: they tell the module from another one at the
	 * same address, and from another file at the same path. */
	uint64_t fingerprint_address;
	uint64_t fingerprint_offset;
	uint32_t fingerprint_size;
	uint32_t has_build_id;
	uint8_t fingerprint[TKP_FINGERPRINT_MAX];
	char path[400]; /* empty for the program itself */
};

#define TKP_LIST_PIECE_WORDS 2016 /* with the headers, just under 16 KiB */

/* One piece of a list of changes. A list describes the modules that may be new. If anything has
 * been unloaded, it also names all the others that remain, by their `code_start`. */
struct tkp_module_list {
	uint64_t since_ns; /* when the previous list was last known to hold */
	uint64_t unloads;  /* since then */
	uint32_t remaining;
	uint32_t described;
	bool last;
	uint64_t words[TKP_LIST_PIECE_WORDS]; /* the addresses, and then the descriptions */
};

static inline struct tkp_module_facts *tkp_list_facts(const struct tkp_module_list *list, size_t at)
{
	return (struct tkp_module_facts *)(list->words + list->remaining) + at;
}

/* 0 if the object has no code. Only from a dl_iterate_phdr() callback. */
uint64_t tkp_module_code_start(const struct dl_phdr_info *object);
/* False if the object has no code. Only from a dl_iterate_phdr() callback. */
bool tkp_module_describe(const struct dl_phdr_info *object, struct tkp_module_facts *facts);
/* Its steps, for facts whose `bias` is set. `start` is a copy of a PT_NOTE segment. Neither copies
 * the fingerprint. */
void tkp_module_add_segment(struct tkp_module_facts *facts, const ElfW(Phdr) * segment);
void tkp_module_find_build_id(struct tkp_module_facts *facts, const ElfW(Phdr) * segment,
			      const char *start);

#endif
