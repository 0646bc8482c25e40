/* Reads addresses in hex, and prints for each the row of an ELF file's unwind tables: the CFA and
 * then every column, as readelf writes them but with registers by number. */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "unwind/cfa_program.h"
#include "unwind/fde_index.h"

static Elf64_Phdr segments[64];

/* A block may start before its segment does, but then the file is mapped there too. */
static size_t read_as_loaded(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	for (const Elf64_Phdr *at = segments; at < segments + TKP_COUNT(segments); at++) {
		if (at->p_type == PT_LOAD && address + size > at->p_vaddr &&
		    address < at->p_vaddr + at->p_filesz) {
			ssize_t got = pread(image->fd, to, size,
					    (off_t)(address - at->p_vaddr + at->p_offset));

			return got > 0 ? (size_t)got : 0;
		}
	}
	return 0;
}

static void print_row(const struct tkp_row_rules *rules)
{
	static const char *const words[] = {
		[TKP_COLUMN_SAME] = "u",
		[TKP_COLUMN_UNDEFINED] = "u",
		[TKP_COLUMN_OFFSET] = "c",
		[TKP_COLUMN_VAL_OFFSET] = "v",
		[TKP_COLUMN_REGISTER] = "r",
		[TKP_COLUMN_EXPRESSION] = "exp",
		[TKP_COLUMN_VAL_EXPRESSION] = "vexp",
	};

	if (rules->cfa_expression.kind == TKP_COLUMN_VAL_EXPRESSION)
		printf("exp");
	else
		printf("r%" PRIu64 "%+" PRId64, rules->cfa_register, (int64_t)rules->cfa_offset);
	for (const struct tkp_column *at = rules->columns; at < rules->columns + TKP_REGISTERS;
	     at++) {
		printf(" %s", words[at->kind]);
		if (at->kind == TKP_COLUMN_OFFSET || at->kind == TKP_COLUMN_VAL_OFFSET)
			printf("%+" PRId64, (int64_t)at->operand);
		else if (at->kind == TKP_COLUMN_REGISTER)
			printf("%" PRIu64, at->operand);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	static struct tkp_block_cache cache;
	struct tkp_image file = { read_as_loaded, argc == 2 ? open(argv[1], O_RDONLY) : -1 };
	struct tkp_tables tables = { &cache, &file, 1 };
	uint64_t header = 0;
	Elf64_Ehdr elf;
	char line[32];

	if (file.fd < 0 || read(file.fd, &elf, sizeof elf) != sizeof elf ||
	    pread(file.fd, segments, tkp_min(sizeof segments, elf.e_phnum * sizeof *segments),
		  (off_t)elf.e_phoff) <= 0)
		return 1;
	for (size_t at = 0; at < TKP_COUNT(segments); at++) {
		if (segments[at].p_type == PT_GNU_EH_FRAME)
			header = segments[at].p_vaddr;
	}
	while (fgets(line, sizeof line, stdin)) {
		uint64_t address = strtoull(line, NULL, 16);
		struct tkp_fde fde;
		struct tkp_row row;

		if (tkp_fde_find(&tables, header, address, &fde) &&
		    tkp_row_find(&fde, address, &row))
			print_row(&row.rules);
		else
			puts("none");
	}
	return 0;
}
