/* plt_stubs ADDRESS...: for addresses in its own file, in hex, prints how many bytes the PLT stub
 * there has pushed, and whom it calls. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "symbol/plt.h"

static size_t read_memory(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	(void)image;
	memcpy(to, (const void *)address, size);
	return size;
}

static int read_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
	(void)size;
	*(uint64_t *)bias = program->dlpi_addr;
	return 1;
}

int main(int argc, char **argv)
{
	const struct tkp_image memory = { read_memory, -1 };
	struct tkp_dynamic dynamic;
	uint64_t bias = 0;

	dl_iterate_phdr(read_bias, &bias);
	dynamic = tkp_dynamic_read(&memory, (uint64_t)_DYNAMIC, bias);
	for (int at = 1; at < argc; at++) {
		const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic.symbols;
		struct tkp_plt_stub stub;
		Elf64_Rela relocation;

		if (!tkp_plt_stub_at(&memory, strtoull(argv[at], NULL, 16) + bias, &stub))
			puts("none");
		else if (!tkp_plt_relocation(&memory, &dynamic, stub.slot - bias, &relocation))
			printf("%u -\n", stub.pushed);
		else
			printf("%u %s\n", stub.pushed,
			       (const char *)dynamic.names +
				       symbols[ELF64_R_SYM(relocation.r_info)].st_name);
	}
	return 0;
}
