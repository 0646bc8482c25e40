#include "symbol/dynamic.h"

#include <elf.h>

#define ENTRIES_MAX 512
#define ENTRY_BATCH 32
#define BATCH 256
#define HASH_WORDS_MAX (UINT32_C(1) << 20)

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
	case DT_VERSYM:
		dynamic->versions = address;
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
	Elf64_Dyn batch[ENTRY_BATCH] = { 0 };

	for (size_t done = 0, got = ENTRY_BATCH; done < ENTRIES_MAX && got == ENTRY_BATCH;
	     done += got) {
		got = tkp_image_read(memory, batch, section + done * sizeof *batch, sizeof batch) /
		      sizeof *batch;
		for (const Elf64_Dyn *entry = batch; entry < batch + got; entry++) {
			if (entry->d_tag == DT_NULL)
				return dynamic;
			take_entry(&dynamic, entry, bias);
		}
	}
	return dynamic;
}

/* The table does not say how many symbols there are: the last chain ends at the last of them. */
static uint64_t count_by_gnu_hash(const struct tkp_image *memory, uint64_t table)
{
	struct {
		uint32_t buckets;
		uint32_t first_symbol;
		uint32_t filter_words;
		uint32_t filter_shift;
	} header = { 0 };
	uint32_t batch[BATCH] = { 0 };
	uint64_t buckets;
	uint32_t last = 0;
	uint32_t word = 0;

	if (!TKP_IMAGE_READ(memory, table, &header) || header.buckets > HASH_WORDS_MAX)
		return 0;
	buckets = table + sizeof header + header.filter_words * sizeof(uint64_t);
	for (uint32_t done = 0; done < header.buckets; done += BATCH) {
		size_t got = memory->read(memory, buckets + done * sizeof word, batch,
					  tkp_min(header.buckets - done, BATCH) * sizeof word);

		for (size_t at = 0; at < got / sizeof word; at++)
			last = (uint32_t)tkp_max(last, batch[at]);
	}
	while (last >= header.first_symbol && last < HASH_WORDS_MAX && !(word & 1) &&
	       TKP_IMAGE_READ(memory,
			      buckets + (header.buckets + last - header.first_symbol) * sizeof word,
			      &word))
		last++;
	return last;
}

uint64_t tkp_dynamic_symbol_count(const struct tkp_image *memory, const struct tkp_dynamic *dynamic)
{
	uint32_t chains = 0;

	if (dynamic->hash && TKP_IMAGE_READ(memory, dynamic->hash + sizeof chains, &chains))
		return chains;
	return dynamic->gnu_hash ? count_by_gnu_hash(memory, dynamic->gnu_hash) : 0;
}
