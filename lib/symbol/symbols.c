#include "symbol/symbols.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "os/sys.h"
#include "util/sort.h"

#define BATCH 256
#define SECTION_BATCH 32
#define ALIASES_MAX 16
/* Sorting costs about as much as this many scans, and a short process needs only a few names. */
#define SCANS_BEFORE_SORT 64
#define NAME_PIECE 256
#define HASHED_NAME_MAX TKP_MIB
#define DIGEST_FORMAT "#%016" PRIx64
#define DIGEST_SIZE sizeof("#0123456789abcdef")

static size_t read_file(const struct tkp_image *image, uint64_t offset, void *to, size_t size)
{
	long got = TKP_SYS(SYS_pread64, image->fd, to, size, offset);

	return got > 0 ? (size_t)got : 0;
}

struct tkp_image tkp_file_image(int fd)
{
	return (struct tkp_image){ read_file, fd };
}

bool tkp_image_has_fingerprint(const struct tkp_image *image, uint64_t offset,
			       const struct tkp_module_facts *facts)
{
	uint8_t found[TKP_FINGERPRINT_MAX];

	return image->read(image, offset, found, facts->fingerprint_size) ==
		       facts->fingerprint_size &&
	       memcmp(found, facts->fingerprint, facts->fingerprint_size) == 0;
}

static bool is_lower(const void *left, const void *right)
{
	const struct tkp_symbol *a = left;
	const struct tkp_symbol *b = right;

	return a->start != b->start ? a->start < b->start : a->name < b->name;
}

void tkp_symbols_free(struct tkp_symbols *symbols)
{
	tkp_unmap(symbols->items, symbols->mapped_bytes);
	*symbols = (struct tkp_symbols){ 0 };
}

/* An indirect function's symbol is at its resolver, which is how a PLT stub refers to it. */
static bool is_function(const Elf64_Sym *symbol)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF;
}

static bool load(struct tkp_symbols *symbols, const struct tkp_image *image, uint64_t table,
		 uint64_t count, size_t budget)
{
	Elf64_Sym batch[BATCH] = { 0 };

	if (count == 0 || count > budget / sizeof(struct tkp_symbol))
		return false;
	symbols->items = tkp_map_uninherited(count * sizeof(struct tkp_symbol));
	if (!symbols->items)
		return false;
	symbols->mapped_bytes = count * sizeof(struct tkp_symbol);
	for (uint64_t done = 0, got = BATCH; done < count && got == BATCH; done += got) {
		got = image->read(image, table + done * sizeof *batch, batch,
				  tkp_min(count - done, BATCH) * sizeof *batch) /
		      sizeof *batch;
		for (const Elf64_Sym *symbol = batch; symbol < batch + got; symbol++) {
			if (is_function(symbol))
				symbols->items[symbols->count++] = (struct tkp_symbol){
					symbol->st_value, (uint32_t)symbol->st_size, symbol->st_name
				};
		}
	}
	return true;
}

static bool find_section(const struct tkp_image *file, const Elf64_Ehdr *header, uint32_t type,
			 Elf64_Shdr *section)
{
	Elf64_Shdr batch[SECTION_BATCH] = { 0 };

	for (size_t done = 0, got = SECTION_BATCH; done < header->e_shnum && got == SECTION_BATCH;
	     done += got) {
		got = file->read(file, header->e_shoff + done * sizeof *batch, batch,
				 tkp_min(header->e_shnum - done, SECTION_BATCH) * sizeof *batch) /
		      sizeof *batch;
		for (size_t at = 0; at < got; at++) {
			if (batch[at].sh_type == type) {
				*section = batch[at];
				return true;
			}
		}
	}
	return false;
}

static bool load_section(struct tkp_symbols *symbols, const struct tkp_image *file,
			 const Elf64_Ehdr *header, uint32_t type, size_t budget)
{
	Elf64_Shdr section = { 0 };
	Elf64_Shdr names = { 0 };

	if (!find_section(file, header, type, &section) ||
	    !TKP_IMAGE_READ(file, header->e_shoff + section.sh_link * sizeof names, &names))
		return false;
	symbols->names = names.sh_offset;
	symbols->names_size = names.sh_size;
	return load(symbols, file, section.sh_offset, section.sh_size / sizeof(Elf64_Sym), budget);
}

bool tkp_symbols_from_file(struct tkp_symbols *symbols, const struct tkp_image *file, size_t budget)
{
	Elf64_Ehdr header = { 0 };

	return TKP_IMAGE_READ(file, 0, &header) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       (load_section(symbols, file, &header, SHT_SYMTAB, budget) ||
		load_section(symbols, file, &header, SHT_DYNSYM, budget));
}

bool tkp_symbols_from_memory(struct tkp_symbols *symbols, const struct tkp_image *memory,
			     uint64_t dynamic_section, uint64_t bias, size_t budget)
{
	struct tkp_dynamic dynamic = tkp_dynamic_read(memory, dynamic_section, bias);
	uint64_t count = tkp_dynamic_symbol_count(memory, &dynamic);

	symbols->names = dynamic.names;
	symbols->names_size = dynamic.names_size;
	return dynamic.symbols && load(symbols, memory, dynamic.symbols, count, budget);
}

/* Reads the text at `offset` in a table of names, less any version. One that does not fit ends in a
 * hash of the whole, so that it stays apart from others that begin alike. */
static bool read_text(const struct tkp_image *image, uint64_t names, uint64_t names_size,
		      uint64_t offset, char *name, size_t size)
{
	char piece[NAME_PIECE + 1];
	size_t got = NAME_PIECE;
	uint64_t hash = 0;
	size_t length = 0;

	for (; got == NAME_PIECE && length < HASHED_NAME_MAX; length += got) {
		size_t wanted = tkp_min(NAME_PIECE, tkp_sat_sub(names_size, offset + length));

		piece[tkp_image_read(image, piece, names + offset + length, wanted)] = '\0';
		got = strcspn(piece, "@");
		hash = tkp_hash(hash, piece, got);
		if (length < size)
			memcpy(name + length, piece, tkp_min(got, size - length));
	}
	if (length < size)
		name[length] = '\0';
	else
		snprintf(name + tkp_text_fit(name, size - DIGEST_SIZE), DIGEST_SIZE, DIGEST_FORMAT,
			 hash);
	return length > 0;
}

static bool read_name(const struct tkp_symbols *symbols, const struct tkp_image *image,
		      const struct tkp_symbol *symbol, char *name, size_t size)
{
	return read_text(image, symbols->names, symbols->names_size, symbol->name, name, size);
}

bool tkp_dynamic_symbol_name(const struct tkp_image *memory, const struct tkp_dynamic *dynamic,
			     uint64_t index, char *name, size_t size)
{
	Elf64_Sym symbol = { 0 };

	return TKP_IMAGE_READ(memory, dynamic->symbols + index * sizeof symbol, &symbol) &&
	       read_text(memory, dynamic->names, dynamic->names_size, symbol.st_name, name, size);
}

/* Each of these two gives the highest symbols that start at or below the address, from the top
 * down, and returns their number. */
static size_t search_nearest(const struct tkp_symbols *symbols, uint64_t address,
			     const struct tkp_symbol *nearest[ALIASES_MAX])
{
	size_t count = 0;
	size_t end = 0;

	for (size_t high = symbols->count; end < high;) {
		size_t middle = end + (high - end) / 2;

		if (symbols->items[middle].start <= address)
			end = middle + 1;
		else
			high = middle;
	}
	while (end > 0 && count < ALIASES_MAX)
		nearest[count++] = &symbols->items[--end];
	return count;
}

static size_t scan_nearest(const struct tkp_symbols *symbols, uint64_t address,
			   const struct tkp_symbol *nearest[ALIASES_MAX])
{
	uint64_t lowest = 0;
	size_t count = 0;

	/* Backwards, since tables tend to rise, and then few symbols displace another. */
	for (size_t index = symbols->count; index-- > 0;) {
		const struct tkp_symbol *symbol = &symbols->items[index];
		size_t at;

		if (symbol->start - lowest > address - lowest ||
		    (count == ALIASES_MAX && !is_lower(nearest[count - 1], symbol)))
			continue;
		count += count < ALIASES_MAX;
		for (at = count - 1; at > 0 && is_lower(nearest[at - 1], symbol); at--)
			nearest[at] = nearest[at - 1];
		nearest[at] = symbol;
		if (count == ALIASES_MAX)
			lowest = nearest[count - 1]->start;
	}
	return count;
}

static size_t find_nearest(struct tkp_symbols *symbols, uint64_t address,
			   const struct tkp_symbol *nearest[ALIASES_MAX])
{
	if (symbols->scans == SCANS_BEFORE_SORT)
		return search_nearest(symbols, address, nearest);
	if (++symbols->scans < SCANS_BEFORE_SORT)
		return scan_nearest(symbols, address, nearest);
	tkp_sort(symbols->items, symbols->count, sizeof *symbols->items, is_lower);
	return search_nearest(symbols, address, nearest);
}

bool tkp_symbols_name(struct tkp_symbols *symbols, const struct tkp_image *image, uint64_t address,
		      uint64_t *start, char *name, size_t size)
{
	const struct tkp_symbol *nearest[ALIASES_MAX];
	size_t count = find_nearest(symbols, address, nearest);
	const struct tkp_symbol *best = NULL;
	const struct tkp_symbol *in_name = NULL;
	size_t best_rank = SIZE_MAX;

	/* Of a function's aliases, people know the one with the fewest underscores and letters. */
	for (size_t at = 0; at < count; at++) {
		const struct tkp_symbol *symbol = nearest[at];
		size_t rank;

		if (best && symbol->start != best->start)
			break;
		if (symbol->size ? address - symbol->start >= symbol->size
				 : symbol->start != *start)
			continue;
		in_name = symbol;
		if (!read_name(symbols, image, symbol, name, size))
			continue;
		rank = strspn(name, "_") * size + strlen(name);
		if (rank <= best_rank) {
			best = symbol;
			best_rank = rank;
		}
	}
	if (!best || (best != in_name && !read_name(symbols, image, best, name, size)))
		return false;
	*start = best->start;
	return true;
}
