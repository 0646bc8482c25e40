#include "symbol/loaded_object.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "os/sys.h"

#if defined(__x86_64__)
#define RELOCATION(name) R_X86_64_##name
#define ABSOLUTE_RELOCATION R_X86_64_64
#else
#define RELOCATION(name) R_AARCH64_##name
#define ABSOLUTE_RELOCATION R_AARCH64_ABS64
#endif

static size_t read_directly(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	(void)image;
	memcpy(to, (const void *)address, size);
	return size;
}

static const struct tkp_image memory = { read_directly, -1 };

struct tkp_loaded_object tkp_loaded_object_of(const struct dl_phdr_info *info)
{
	struct tkp_loaded_object object = { .info = info };

	for (size_t at = 0; at < info->dlpi_phnum; at++) {
		if (info->dlpi_phdr[at].p_type == PT_DYNAMIC)
			object.dynamic = tkp_dynamic_read(
				&memory, info->dlpi_addr + info->dlpi_phdr[at].p_vaddr,
				info->dlpi_addr);
	}
	return object;
}

const Elf64_Phdr *tkp_object_segment_at(const struct tkp_loaded_object *object, uint64_t address)
{
	for (size_t at = 0; at < object->info->dlpi_phnum; at++) {
		const Elf64_Phdr *segment = &object->info->dlpi_phdr[at];

		if (segment->p_type == PT_LOAD &&
		    address - object->info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

static Elf64_Sym *symbol_at(const struct tkp_loaded_object *object, uint64_t index)
{
	return (Elf64_Sym *)object->dynamic.symbols + index;
}

static const char *name_of(const struct tkp_loaded_object *object, const Elf64_Sym *symbol)
{
	return (const char *)object->dynamic.names + symbol->st_name;
}

struct index_range {
	uint64_t first;
	uint64_t end;
};

/* A GNU hash table keeps the symbols of a bucket together. The older kind has only their number to
 * offer, short of following its chains. */
static struct index_range candidates_for(const struct tkp_dynamic *dynamic, const char *name)
{
	const uint32_t *header = (const uint32_t *)dynamic->gnu_hash;
	struct index_range range = { 0 };
	const uint32_t *buckets;
	uint32_t hash = 5381;

	if (!header || header[0] == 0) {
		range.end = dynamic->hash ? ((const uint32_t *)dynamic->hash)[1] : 0;
		return range;
	}
	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	buckets = header + 4 + header[2] * (sizeof(uint64_t) / sizeof *header);
	range.first = range.end = buckets[hash % header[0]];
	for (bool is_last = range.first == 0; !is_last; range.end++)
		is_last = buckets[header[0] + range.end - header[1]] & 1;
	return range;
}

Elf64_Sym *tkp_object_find_symbol(const struct tkp_loaded_object *object, const char *name,
				  const Elf64_Sym *previous)
{
	struct index_range range = candidates_for(&object->dynamic, name);

	if (previous)
		range.first = (uint64_t)(previous - symbol_at(object, 0)) + 1;
	for (uint64_t index = range.first; index < range.end; index++) {
		Elf64_Sym *symbol = symbol_at(object, index);

		if (symbol->st_shndx != SHN_UNDEF && strcmp(name_of(object, symbol), name) == 0)
			return symbol;
	}
	return NULL;
}

size_t tkp_object_symbols(const struct tkp_loaded_object *object, Elf64_Sym **symbols)
{
	*symbols = symbol_at(object, 0);
	return tkp_dynamic_symbol_count(&memory, &object->dynamic);
}

/* A copied variable counts too: it may have been initialised with a function's address. */
static bool holds_address(uint64_t type)
{
	return type == RELOCATION(JUMP_SLOT) || type == RELOCATION(GLOB_DAT) ||
	       type == RELOCATION(COPY) || type == ABSOLUTE_RELOCATION;
}

void tkp_object_each_binding(const struct tkp_loaded_object *object,
			     void (*visit)(void *context, const struct tkp_binding *binding),
			     void *context)
{
	const struct tkp_dynamic *dynamic = &object->dynamic;
	const struct index_range tables[] = {
		{ dynamic->plt_relocations,
		  dynamic->plt_relocations + dynamic->plt_relocations_size },
		{ dynamic->relocations + dynamic->relative_count * sizeof(Elf64_Rela),
		  dynamic->relocations + dynamic->relocations_size },
	};

	for (size_t table = 0; table < TKP_COUNT(tables); table++) {
		for (const Elf64_Rela *entry = (const Elf64_Rela *)tables[table].first;
		     (uint64_t)entry < tables[table].end; entry++) {
			uint64_t address = object->info->dlpi_addr + entry->r_offset;
			uint64_t type = ELF64_R_TYPE(entry->r_info);
			uint64_t index = ELF64_R_SYM(entry->r_info);

			if (index && holds_address(type) && address % sizeof address == 0)
				visit(context, &(struct tkp_binding){
						       (uint64_t *)address,
						       name_of(object, symbol_at(object, index)),
						       type == RELOCATION(JUMP_SLOT) });
		}
	}
}

static bool is_writable_by_headers(const struct tkp_loaded_object *object, uint64_t address)
{
	const Elf64_Phdr *segment = tkp_object_segment_at(object, address);
	uint64_t page_size = (uint64_t)getpagesize();

	for (size_t at = 0; at < object->info->dlpi_phnum; at++) {
		const Elf64_Phdr *relro = &object->info->dlpi_phdr[at];
		uint64_t start = object->info->dlpi_addr + relro->p_vaddr;

		if (relro->p_type == PT_GNU_RELRO && address / page_size >= start / page_size &&
		    address / page_size < (start + relro->p_memsz) / page_size)
			return false;
	}
	return segment && segment->p_flags & PF_W;
}

/* The host may have changed the protection, so the kernel is asked: it adds zero to the word, and
 * fails where we would fault. A seccomp filter may forbid that. */
static bool is_writable(const struct tkp_loaded_object *object, uint64_t *word,
			bool may_be_filtered)
{
	uint32_t unused = 0;
	long result = may_be_filtered
			      ? -EPERM
			      : TKP_SYS(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
					FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0));

	return result >= 0 || (result != -EFAULT && is_writable_by_headers(object, (uint64_t)word));
}

int tkp_object_replace_word(const struct tkp_loaded_object *object, uint64_t *word, uint64_t from,
			    uint64_t to, bool may_be_filtered)
{
	const Elf64_Phdr *segment = tkp_object_segment_at(object, (uint64_t)word);
	uint64_t page_size = (uint64_t)getpagesize();
	uint64_t page = (uint64_t)word / page_size * page_size;
	bool must_unprotect = !is_writable(object, word, may_be_filtered);
	/* Other threads may be running code on the page. */
	int protection = PROT_READ | (segment && segment->p_flags & PF_X ? PROT_EXEC : 0);
	long error = must_unprotect
			     ? TKP_SYS(SYS_mprotect, page, page_size, protection | PROT_WRITE)
			     : 0;

	if (error)
		return (int)error;
	/* Whoever calls through the word finds the stores before this one: see interpose.h. */
	__atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	if (must_unprotect)
		TKP_SYS(SYS_mprotect, page, page_size, protection);
	return 0;
}
