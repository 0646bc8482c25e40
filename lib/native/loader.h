/* What the dynamic linker has loaded. */
#ifndef TKP_NATIVE_LOADER_H
#define TKP_NATIVE_LOADER_H

#include <link.h>

#include "base/util.h"

#define TKP_MODULES_MAX 1024
#define TKP_FINGERPRINT_MAX 64

/* Addresses are those in memory; `bias` turns the file's into them. */
struct tkp_module_facts {
	uint64_t bias;
	uint64_t code_start;
	uint64_t code_end;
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

struct tkp_module_list {
	uint64_t since_ns; /* when the previous list was last known to hold */
	uint64_t unloads;  /* since then */
	uint64_t count;
	struct tkp_module_facts modules[];
};

/* False if the object has no code. Only from a dl_iterate_phdr() callback. */
bool tkp_module_describe(const struct dl_phdr_info *object, struct tkp_module_facts *facts);

#endif
