#include "model/debug_info.h"

#include "config.h"

#ifndef HAVE_DW

struct debug_info *debug_info_for(struct symbolizer *symbolizer, const char *path,
				  const char *build_id)
{
	(void)path;
	(void)build_id;
	if (symbolizer->files.search_path.count > 0)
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

string_id debug_info_variable_at(struct debug_info *info, uint64_t address)
{
	(void)info;
	(void)address;
	return 0;
}

bool debug_info_code_start(struct debug_info *info, uint64_t *address)
{
	(void)info;
	*address = 0;
	return false;
}

void symbolizer_clear(struct symbolizer *symbolizer)
{
	(void)symbolizer;
}

#else

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include "model/demangle.h"
#include "model/dwarf_index.h"

struct debug_info {
	Dwfl *session; /* keeps the module alive */
	Dwfl_Module *module;
	bool has_dwarf;
	Dwarf *shared; /* what dwz moved out of the file */
	int shared_fd;
	struct dwarf_index index;
	struct map numbers;
	ARRAY(struct source_places) results;
};

/* Keeps libdw from searching again, with no check of what kind of file it opens. */
static int find_no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)crc;
	*found = NULL;
	return -1;
}

/* Without its shared file the DWARF is not used, since libdw would take any file of that name. */
static bool open_dwarf(struct debug_info *info, const struct debug_file *file)
{
	Dwarf_Addr bias;
	Dwarf *dwarf = file->detail == DETAIL_DWARF && info->module
			       ? dwfl_module_getdwarf(info->module, &bias)
			       : NULL;

	if (!dwarf || file->shared_fd < 0)
		return dwarf != NULL;
	info->shared = dwarf_begin(file->shared_fd, DWARF_C_READ);
	if (info->shared)
		dwarf_setalt(dwarf, info->shared);
	return info->shared != NULL;
}

static struct debug_info *open_info(struct debug_files *files, const char *path,
				    const char *build_id)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_no_debug_file,
						  .section_address = dwfl_offline_section_address };
	struct debug_file file = debug_file_find(files, path, build_id);
	struct debug_info *info;

	if (file.fd < 0)
		return NULL;
	info = allocate(1, sizeof *info);
	info->session = dwfl_begin(&callbacks);
	info->module = dwfl_report_elf(info->session, path, path, file.fd, 0, true);
	dwfl_report_end(info->session, NULL, NULL);
	if (!info->module)
		close(file.fd);
	info->index.module = info->module;
	info->shared_fd = file.shared_fd;
	info->has_dwarf = open_dwarf(info, &file);
	return info;
}

struct debug_info *debug_info_for(struct symbolizer *symbolizer, const char *path,
				  const char *build_id)
{
	uint32_t *is_searched;
	uint32_t number;

	if (symbolizer->no_debug_info || !is_build_id(build_id))
		return NULL;
	number = intern(&symbolizer->build_ids, build_id, strlen(build_id));
	if (ARRAY_AT(&symbolizer->infos, number))
		return symbolizer->infos.items[number];
	/* One build may have run from several paths, of which only some still hold it. */
	is_searched = map_at(&symbolizer->searched, tkp_hash(number, path, strlen(path)));
	if (!*is_searched)
		symbolizer->infos.items[number] = open_info(&symbolizer->files, path, build_id);
	*is_searched = true;
	return symbolizer->infos.items[number];
}

bool debug_info_code_start(struct debug_info *info, uint64_t *address)
{
	GElf_Addr bias;
	Elf *elf = info->module ? dwfl_module_getelf(info->module, &bias) : NULL;
	GElf_Phdr header;

	for (int at = 0; elf && gelf_getphdr(elf, at, &header); at++) {
		*address = header.p_vaddr;
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			return true;
	}
	return false;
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
		dwarf_index_free(&info->index);
		dwfl_end(info->session);
		dwarf_end(info->shared);
		if (info->shared_fd >= 0)
			close(info->shared_fd);
		free(info);
	}
	free(symbolizer->infos.items);
	memset(&symbolizer->infos, 0, sizeof symbolizer->infos);
	interner_free(&symbolizer->build_ids);
	map_free(&symbolizer->searched);
	debug_files_clear(&symbolizer->files);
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

/* With split DWARF the binary has only lines, and the entries are in a .dwo or .dwp file, which
 * libdw finds and checks by the unit's ID. False if it is missing. */
static bool find_entries(Dwarf_Die *unit, Dwarf_Die *entries)
{
	uint8_t type = 0;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, entries, NULL, NULL, NULL) != 0)
		return false;
	if (type != DW_UT_skeleton)
		*entries = *unit;
	return entries->addr != NULL;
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

/* Replaces `die` with its child that holds the address. */
static bool descend(Dwarf_Die *die, uint64_t address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, address) > 0) {
			*die = child;
			return true;
		}
	}
	return false;
}

static struct source_places describe(struct debug_info *info, uint64_t address)
{
	ARRAY(struct source_place) places = { 0 };
	GElf_Off offset = 0;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(info->module, address, &offset, &symbol, NULL, NULL, NULL);
	Dwarf_Die *unit = info->has_dwarf ? find_unit(info->module, address) : NULL;
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	Dwarf_Die entries = { 0 };
	bool has_entries = unit && find_entries(unit, &entries);
	Dwarf_Die scope;
	int number = 0;

	ARRAY_PUSH(&places).name = name && offset < symbol.st_size ? readable_name(name) : 0;
	if (has_entries && dwarf_index_function(&info->index, &entries, address, &scope)) {
		if (!places.items[0].name)
			places.items[0].name = dwarf_index_name(&info->index, &scope);
		while (descend(&scope, address)) {
			string_id inlined;

			if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
				continue;
			note_call(unit, &scope, &places.items[places.count - 1]);
			inlined = dwarf_index_name(&info->index, &scope);
			ARRAY_PUSH(&places).name = inlined ? inlined : string_from("[inlined]");
		}
	}
	if (file) {
		dwarf_lineno(line, &number);
		places.items[places.count - 1].file = string_from(file);
		places.items[places.count - 1].line = (uint32_t)number;
	}
	return (struct source_places){ places.items, places.count, has_entries };
}

struct source_places debug_info_look_up(struct debug_info *info, uint64_t address)
{
	uint32_t *number = map_at(&info->numbers, address);

	if (!*number) {
		ARRAY_PUSH(&info->results) =
			info->module ? describe(info, address) : (struct source_places){ 0 };
		*number = (uint32_t)info->results.count;
	}
	return info->results.items[*number - 1];
}

string_id debug_info_variable_at(struct debug_info *info, uint64_t address)
{
	GElf_Off offset = 0;
	GElf_Sym symbol;
	const char *name = info->module ? dwfl_module_addrinfo(info->module, address, &offset,
							       &symbol, NULL, NULL, NULL)
					: NULL;
	string_id whole;
	char *text;

	if (!name || offset >= symbol.st_size)
		return 0;
	if (!offset)
		return readable_name(name);
	text = format_text("%s+%#llx", string_text(readable_name(name)),
			   (unsigned long long)offset);
	whole = string_from(text);
	free(text);
	return whole;
}

#endif
