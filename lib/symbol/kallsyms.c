#include "symbol/kallsyms.h"

#include <stdlib.h>

#include "os/sys.h"
#include "util/sort.h"

/* An address further than this from a symbol is in code that was loaded since. */
#define FUNCTION_SIZE_MAX (256 * TKP_KIB)

struct symbol {
	uint64_t address;
	uint32_t name;		   /* its offset */
	tickprof_method_id method; /* 0 until it is asked for */
};

/* A line is "ADDRESS TYPE NAME", and perhaps a tab and a module. */
static void add_line(void *context, const char *line)
{
	struct tkp_kallsyms *kallsyms = context;
	char *at;
	uint64_t address = strtoull(line, &at, 16);
	struct symbol *symbol;
	size_t length;

	if (!address || strnlen(at, 4) < 4 || !strchr("tTwW", at[1]))
		return;
	length = strcspn(at + 3, "\t");
	if (!tkp_reserve(&kallsyms->names, kallsyms->names_size + length + 1) ||
	    !(symbol = tkp_array_add(&kallsyms->symbols, sizeof *symbol)))
		return;
	*symbol = (struct symbol){ address, (uint32_t)kallsyms->names_size, 0 };
	memcpy((char *)kallsyms->names.base + kallsyms->names_size, at + 3, length);
	kallsyms->names_size += length + 1;
}

/* Of aliases, the last that is listed wins, as in perf. */
static bool is_lower(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;

	return a->address != b->address ? a->address < b->address : a->name < b->name;
}

bool tkp_kallsyms_read(struct tkp_kallsyms *kallsyms, int fd)
{
	tkp_read_lines(fd, add_line, kallsyms);
	tkp_sort(kallsyms->symbols.memory.base, kallsyms->symbols.count, sizeof(struct symbol),
		 is_lower);
	return kallsyms->symbols.count > 0;
}

tickprof_method_id tkp_kernel_method(const char *name, size_t length)
{
	const char *suffix = memchr(name, '.', length);
	char copy[TKP_NAME_MAX + 1];

	tkp_text_copy(copy, tkp_min(sizeof copy, (suffix ? (size_t)(suffix - name) : length) + 1),
		      name);
	return tkp_method_intern(&(struct tkp_method_key){
		.name = copy, .file = "", .kind = TICKPROF_FUNCTION_KERNEL });
}

static tickprof_method_id search(struct tkp_kallsyms *kallsyms, uint64_t address)
{
	struct symbol *symbols = kallsyms->symbols.memory.base;
	struct symbol *found;
	size_t low = 0;

	for (size_t high = kallsyms->symbols.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0 || address - symbols[low - 1].address >= FUNCTION_SIZE_MAX)
		return TKP_MARKER_KERNEL;
	found = &symbols[low - 1];
	if (!found->method) {
		const char *name = (const char *)kallsyms->names.base + found->name;

		found->method = tkp_kernel_method(name, strlen(name));
	}
	return found->method;
}

tickprof_method_id tkp_kallsyms_method(struct tkp_kallsyms *kallsyms, uint64_t address)
{
	struct tkp_kernel_address *entry =
		&kallsyms->cache[tkp_mix(address) % TKP_KALLSYMS_CACHE_SIZE];

	if (!entry->address || entry->address != address)
		*entry = (struct tkp_kernel_address){ address, search(kallsyms, address) };
	return entry->method;
}

void tkp_kallsyms_free(struct tkp_kallsyms *kallsyms)
{
	tkp_release(&kallsyms->symbols.memory);
	tkp_release(&kallsyms->names);
	memset(kallsyms, 0, sizeof *kallsyms);
}
