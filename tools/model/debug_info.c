#include "model/debug_info.h"

#include "config.h"

#ifndef HAVE_DW

struct debug_info *debug_info_for(struct symbolizer *symbolizer, const char *path,
				  const char *build_id)
{
	(void)path;
	(void)build_id;
	if (symbolizer->search_path.count > 0)
		symbolizer->error =
			"--debug-path needs libdw, which this tickprof was built without (Debian: libdw-dev)";
	return NULL;
}

struct source_places debug_info_look_up(struct debug_info *info, uint64_t address)
{
	(void)info;
	(void)address;
	return (struct source_places){ 0 };
}

void symbolizer_clear(struct symbolizer *symbolizer)
{
	(void)symbolizer;
}

#else

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/demangle.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_info {
	Dwfl *session; /* keeps the module alive */
	Dwfl_Module *module;
	struct map numbers;
	ARRAY(struct source_places) results;
};

enum detail {
	DETAIL_NONE,
	DETAIL_SYMBOLS,
	DETAIL_LINES
};

static enum detail detail_of(Elf *elf, const char *build_id)
{
	const unsigned char *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, (const void **)&bytes);
	enum detail detail = DETAIL_NONE;
	size_t names;

	if (size <= 0 || strlen(build_id) != 2 * (size_t)size ||
	    elf_getshdrstrndx(elf, &names) != 0)
		return DETAIL_NONE;
	for (ssize_t at = 0; at < size; at++) {
		char digits[3];

		snprintf(digits, sizeof digits, "%02x", bytes[at]);
		if (memcmp(digits, build_id + 2 * at, 2) != 0)
			return DETAIL_NONE;
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (name && strcmp(name, ".debug_info") == 0)
			return DETAIL_LINES;
		if (name && (strcmp(name, ".symtab") == 0 || strcmp(name, ".gnu_debugdata") == 0))
			detail = DETAIL_SYMBOLS;
	}
	return detail;
}

struct search {
	const char *build_id;
	int fd;
	enum detail detail;
};

/* Frees `path`, which is untrusted and may name a device or a pipe. */
static void try_file(struct search *search, char *path)
{
	struct stat status;
	int fd =
		search->detail < DETAIL_LINES && stat(path, &status) == 0 && S_ISREG(status.st_mode)
			? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			: -1;
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	enum detail detail = elf ? detail_of(elf, search->build_id) : DETAIL_NONE;

	elf_end(elf);
	free(path);
	if (detail > search->detail) {
		int worse = search->fd;

		search->fd = fd;
		search->detail = detail;
		fd = worse;
	}
	if (fd >= 0)
		close(fd);
}

static void search_directory(struct search *search, const char *directory, const char *path)
{
	try_file(search, format_text("%s/.build-id/%.2s/%s.debug", directory, search->build_id,
				     search->build_id + 2));
	try_file(search, format_text("%s/%s.debug", directory, basename(path)));
	try_file(search, format_text("%s/%s", directory, basename(path)));
	try_file(search, format_text("%s/%s.debug", directory, path));
	try_file(search, format_text("%s/%s", directory, path));
}

/* Keeps libdw from searching again, which could fetch files from the network. */
static int find_no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)crc;
	*found = NULL;
	return -1;
}

static struct debug_info *open_info(const struct words *search_path, const char *path,
				    const char *build_id)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_no_debug_file,
						  .section_address = dwfl_offline_section_address };
	struct search search = { build_id, -1, DETAIL_NONE };
	struct debug_info *info;

	elf_version(EV_CURRENT);
	for (size_t at = 0; at < search_path->count; at++) {
		try_file(&search, format_text("%s", search_path->items[at]));
		search_directory(&search, search_path->items[at], path);
	}
	try_file(&search, format_text("%s", path));
	try_file(&search, format_text("%s.debug", path));
	search_directory(&search, SYSTEM_DEBUG_DIRECTORY, path);
	if (search.fd < 0)
		return NULL;
	info = allocate(1, sizeof *info);
	info->session = dwfl_begin(&callbacks);
	info->module = dwfl_report_elf(info->session, path, path, search.fd, 0, true);
	dwfl_report_end(info->session, NULL, NULL);
	return info;
}

struct debug_info *debug_info_for(struct symbolizer *symbolizer, const char *path,
				  const char *build_id)
{
	uint32_t number;

	if (symbolizer->no_debug_info || strlen(build_id) < 4 ||
	    build_id[strspn(build_id, "0123456789abcdef")])
		return NULL;
	number = intern(&symbolizer->build_ids, build_id, strlen(build_id));
	if (number == symbolizer->infos.count)
		ARRAY_PUSH(&symbolizer->infos) =
			open_info(&symbolizer->search_path, path, build_id);
	return symbolizer->infos.items[number];
}

void symbolizer_clear(struct symbolizer *symbolizer)
{
	for (size_t at = 0; at < symbolizer->infos.count; at++) {
		struct debug_info *info = symbolizer->infos.items[at];

		if (!info)
			continue;
		for (size_t result = 0; result < info->results.count; result++)
			free((void *)info->results.items[result].items);
		free(info->results.items);
		map_free(&info->numbers);
		dwfl_end(info->session);
		free(info);
	}
	free(symbolizer->infos.items);
	memset(&symbolizer->infos, 0, sizeof symbolizer->infos);
	interner_free(&symbolizer->build_ids);
}

/* Clang writes no index of addresses unless it is asked to. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);

	if (unit && dwarf_haspc(unit, address) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));) {
		if (dwarf_haspc(unit, address) > 0)
			break;
	}
	return unit;
}

static string_id name_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	if (!name || strncmp(name, "_Z", 2) != 0)
		name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
	return readable_name(name ? name : "[inlined]");
}

static void note_call(Dwarf_Die *unit, Dwarf_Die *call, struct source_place *caller)
{
	Dwarf_Attribute attribute;
	const char *file = NULL;
	Dwarf_Word number = 0;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		file = dwarf_filesrc(files, number, NULL, NULL);
	caller->file = string_from(file ? file : "");
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
		caller->line = (uint32_t)number;
}

/* Replaces `die` with its child that holds the address. Functions may stand inside namespaces. */
static bool descend(Dwarf_Die *die, uint64_t address, int levels_left)
{
	Dwarf_Die child;

	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		Dwarf_Die inner = child;

		if (dwarf_haspc(&child, address) > 0 ||
		    (dwarf_tag(&child) == DW_TAG_namespace && levels_left > 0 &&
		     descend(&inner, address, levels_left - 1))) {
			*die = inner;
			return true;
		}
	}
	return false;
}

static struct source_places describe(Dwfl_Module *module, uint64_t address)
{
	ARRAY(struct source_place) places = { 0 };
	GElf_Off offset = 0;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
	Dwarf_Die *unit = find_unit(module, address);
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	int number = 0;

	ARRAY_PUSH(&places).name = name && offset < symbol.st_size ? readable_name(name) : 0;
	if (!file)
		return (struct source_places){ places.items, places.count };
	for (Dwarf_Die scope = *unit; descend(&scope, address, 16);) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		note_call(unit, &scope, &places.items[places.count - 1]);
		ARRAY_PUSH(&places).name = name_of(&scope);
	}
	dwarf_lineno(line, &number);
	places.items[places.count - 1].file = string_from(file);
	places.items[places.count - 1].line = (uint32_t)number;
	return (struct source_places){ places.items, places.count };
}

struct source_places debug_info_look_up(struct debug_info *info, uint64_t address)
{
	uint32_t *number = map_at(&info->numbers, address);

	if (!*number) {
		ARRAY_PUSH(&info->results) = info->module ? describe(info->module, address)
							  : (struct source_places){ 0 };
		*number = (uint32_t)info->results.count;
	}
	return info->results.items[*number - 1];
}

#endif
