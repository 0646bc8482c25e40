#include "symbol/loader.h"

#include "util/elf_notes.h"
#include "util/racy_copy.h"

void tkp_module_find_build_id(struct tkp_module_facts *facts, const ElfW(Phdr) * segment,
			      const char *start)
{
	size_t size = 0;
	const char *id = tkp_note_find(start, segment, "GNU", NT_GNU_BUILD_ID, &size);

	if (!id || size == 0 || size > TKP_FINGERPRINT_MAX)
		return;
	facts->has_build_id = true;
	facts->fingerprint_address = facts->bias + segment->p_vaddr + (uint64_t)(id - start);
	facts->fingerprint_offset = segment->p_offset + (uint64_t)(id - start);
	facts->fingerprint_size = (uint32_t)size;
}

static void add_code(const ElfW(Phdr) * segment, struct tkp_module_facts *facts)
{
	uint64_t start = facts->bias + segment->p_vaddr;
	uint32_t size = (uint32_t)tkp_min(segment->p_filesz, TKP_FINGERPRINT_MAX);
	uint64_t middle = (segment->p_filesz - size) / 2;

	if (!facts->code_end) {
		facts->code_start = start;
		facts->code_offset = segment->p_offset;
	}
	facts->code_end = start + segment->p_memsz;
	if (!facts->has_build_id && segment->p_flags & PF_R) {
		facts->fingerprint_address = start + middle;
		facts->fingerprint_offset = segment->p_offset + middle;
		facts->fingerprint_size = size;
	}
}

uint64_t tkp_module_code_start(const struct dl_phdr_info *object)
{
	for (size_t index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return object->dlpi_addr + segment->p_vaddr;
	}
	return 0;
}

void tkp_module_add_segment(struct tkp_module_facts *facts, const ElfW(Phdr) * segment)
{
	if (segment->p_type == PT_LOAD)
		facts->end = facts->bias + segment->p_vaddr + segment->p_memsz;
	if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
		add_code(segment, facts);
	else if (segment->p_type == PT_GNU_EH_FRAME)
		facts->unwind_index = facts->bias + segment->p_vaddr;
	else if (segment->p_type == PT_DYNAMIC)
		facts->dynamic = facts->bias + segment->p_vaddr;
}

bool tkp_module_describe(const struct dl_phdr_info *object, struct tkp_module_facts *facts)
{
	memset(facts, 0, sizeof *facts);
	facts->bias = object->dlpi_addr;
	for (size_t index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];

		tkp_module_add_segment(facts, segment);
		if (segment->p_type == PT_NOTE)
			tkp_module_find_build_id(facts, segment,
						 (const char *)(facts->bias + segment->p_vaddr));
	}
	tkp_racy_copy(facts->fingerprint, (const void *)facts->fingerprint_address,
		      facts->fingerprint_size);
	tkp_racy_copy(facts->path, object->dlpi_name,
		      tkp_racy_length(object->dlpi_name, sizeof facts->path - 1));
	return facts->code_end != 0;
}
