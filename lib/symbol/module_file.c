#include "symbol/module_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "os/procfs.h"
#include "symbol/plt.h"

#define PLT_SUFFIX "@plt"
#define NAME_SIZE (TKP_SYMBOL_MAX + 1 - strlen(PLT_SUFFIX))
#define MAPPING_LINK_SIZE 80
#define OPEN_FILES_MAX 64
#define OPEN_FILES_SHARE 16 /* one in so many of RLIMIT_NOFILE */
#define OPEN_FILES_IF_UNKNOWN 128

bool tkp_module_still_there(const struct tkp_module *module)
{
	return tkp_image_has_fingerprint(module->memory, module->facts.fingerprint_address,
					 &module->facts);
}

enum link_state {
	LINK_UNREADABLE,
	LINK_TO_DELETED_FILE,
	LINK_TO_FILE,
};

static enum link_state read_link(const char *link, char *path, size_t size)
{
	long length = TKP_SYS(SYS_readlinkat, AT_FDCWD, link, path, size - 1);

	if (length <= 0)
		return LINK_UNREADABLE;
	path[length] = '\0';
	return tkp_strip_deleted(path) ? LINK_TO_DELETED_FILE : LINK_TO_FILE;
}

static const char *mapping_link(const struct tkp_module_facts *facts,
				char link[static MAPPING_LINK_SIZE])
{
	uint64_t page = (uint64_t)getpagesize();

	snprintf(link, MAPPING_LINK_SIZE, "/proc/self/map_files/%" PRIx64 "-%" PRIx64,
		 facts->code_start / page * page, (uint64_t)tkp_round_up(facts->code_end, page));
	return link;
}

static enum link_state read_mapped_path(const struct tkp_module_facts *facts, char *path,
					size_t size)
{
	char link[MAPPING_LINK_SIZE];

	return read_link(mapping_link(facts, link), path, size);
}

/* The linker keeps a path as it was given, which may be relative to an earlier directory. */
static void find_path(const struct tkp_module_facts *facts, char *path, size_t size)
{
	if (!facts->path[0]) {
		if (read_link(TKP_PROGRAM_LINK, path, size) == LINK_UNREADABLE)
			tkp_text_copy(path, size, program_invocation_name);
	} else if (facts->path[0] == '/' ||
		   read_mapped_path(facts, path, size) == LINK_UNREADABLE) {
		tkp_text_copy(path, tkp_min(size, sizeof facts->path), facts->path);
	}
}

static uint32_t open_files_max(void)
{
	uint64_t limit = tkp_soft_limit("Max open files", OPEN_FILES_IF_UNKNOWN);

	return (uint32_t)tkp_max(1, tkp_min(limit / OPEN_FILES_SHARE, OPEN_FILES_MAX));
}

/* A hash of the file's identity, size and modification time. The fingerprint alone would match a
 * stripped copy, whose names are at other offsets. */
static uint64_t stamp_of(int fd)
{
	struct stat status = { 0 };

	if (TKP_SYS(SYS_fstat, fd, &status) != 0)
		return 0;
	const uint64_t fields[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				    (uint64_t)status.st_mtim.tv_sec,
				    (uint64_t)status.st_mtim.tv_nsec };

	return tkp_hash(0, fields, sizeof fields) | 1;
}

bool tkp_module_file_unchanged(const struct tkp_module *module, int fd)
{
	struct tkp_image file = tkp_file_image(fd);

	return tkp_image_has_fingerprint(&file, module->facts.fingerprint_offset, &module->facts);
}

/* -1 unless the file has the module's fingerprint. */
static int open_file(const struct tkp_module *module, const char *path)
{
	int fd = tkp_open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);

	if (fd >= 0 && tkp_module_file_unchanged(module, fd))
		return fd;
	tkp_close(fd);
	return -1;
}

/* `path` may by now lead nowhere, or to another file. A build ID tells that file from the loaded
 * one, but a few bytes of code may not, so then the kernel's record of the mapping decides. It
 * knows a moved file's new path, and with CAP_SYS_ADMIN opens even a deleted one. */
static int open_library(const struct tkp_module *module, const char *path)
{
	char mapped_path[PATH_MAX];
	char link[MAPPING_LINK_SIZE];
	enum link_state state;
	int fd;

	if (module->table->open_file)
		return module->table->open_file(module);
	fd = open_file(module, path);
	if (fd >= 0 && module->facts.has_build_id)
		return fd;
	state = read_mapped_path(&module->facts, mapped_path, sizeof mapped_path);
	if (state == LINK_UNREADABLE)
		return fd;
	tkp_close(fd);
	fd = state == LINK_TO_FILE ? open_file(module, mapped_path) : -1;
	/* It may have been replaced just before it was opened. */
	if (fd >= 0 && read_mapped_path(&module->facts, mapped_path, sizeof mapped_path) !=
			       LINK_TO_DELETED_FILE)
		return fd;
	tkp_close(fd);
	return open_file(module, mapping_link(&module->facts, link));
}

static void keep_file_if_room(struct tkp_modules *modules, struct tkp_module *module, int fd)
{
	if (!modules->open_files_max)
		modules->open_files_max = open_files_max();
	module->file_stamp = fd >= 0 ? stamp_of(fd) : 0;
	if (module->file_stamp && modules->open_files < modules->open_files_max) {
		module->fd = fd;
		modules->open_files++;
	} else {
		module->fd = -1;
		tkp_close(fd);
	}
}

void tkp_module_open(struct tkp_modules *modules, struct tkp_module *module)
{
	static const char digits[] = "0123456789abcdef";
	const struct tkp_module_facts *facts = &module->facts;
	char build_id[2 * TKP_FINGERPRINT_MAX + 1] = "";
	char path[TKP_NAME_MAX + 1];
	int fd;

	find_path(facts, path, sizeof path);
	fd = facts->path[0] ? open_library(module, path) : open_file(module, TKP_PROGRAM_LINK);
	/* What procfs takes for the program may be the dynamic linker, or an emulator. */
	if (fd < 0 && !facts->path[0]) {
		fd = open_file(module, program_invocation_name);
		if (fd >= 0)
			tkp_text_copy(path, sizeof path, program_invocation_name);
	}
	keep_file_if_room(modules, module, fd);
	for (size_t at = 0; facts->has_build_id && at < facts->fingerprint_size; at++) {
		build_id[2 * at] = digits[facts->fingerprint[at] >> 4];
		build_id[2 * at + 1] = digits[facts->fingerprint[at] & 0xf];
	}
	module->identity = tkp_method_intern(&(struct tkp_method_key){
		.name = path, .file = build_id, .kind = TKP_KIND_MODULE });
}

/* After this, names come from the module's memory. */
void tkp_module_close(struct tkp_modules *modules, struct tkp_module *module)
{
	modules->symbol_bytes -= module->symbols.mapped_bytes;
	tkp_symbols_free(&module->symbols);
	module->symbols_tried = false;
	modules->open_files -= module->fd >= 0;
	tkp_close(module->fd);
	module->fd = -1;
	module->file_stamp = 0;
}

int tkp_module_borrow_file(struct tkp_module *module)
{
	int fd;

	if (module->fd >= 0 || !module->file_stamp)
		return module->fd;
	fd = open_library(module, tkp_method_get(module->identity)->key.name);
	if (fd >= 0 && stamp_of(fd) == module->file_stamp)
		return fd;
	tkp_close(fd);
	tkp_module_close(module->table, module);
	return -1;
}

void tkp_module_return_file(const struct tkp_module *module, int fd)
{
	if (fd != module->fd)
		tkp_close(fd);
}

static bool name_from_file(struct tkp_modules *modules, struct tkp_module *module, int fd,
			   uint64_t address, uint64_t *start, char name[static TKP_SYMBOL_MAX + 1])
{
	struct tkp_image file = tkp_file_image(fd);

	if (!module->symbols_tried) {
		module->file_lacks_symbols = !tkp_symbols_from_file(
			&module->symbols, &file, TKP_SYMBOL_BUDGET - modules->symbol_bytes);
		module->symbols_tried = !module->file_lacks_symbols;
		modules->symbol_bytes += module->symbols.mapped_bytes;
	}
	return tkp_symbols_name(&module->symbols, &file, address, start, name, NAME_SIZE) &&
	       tkp_module_file_unchanged(module, fd);
}

static bool name_from_memory(struct tkp_modules *modules, struct tkp_module *module,
			     uint64_t address, uint64_t *start,
			     char name[static TKP_SYMBOL_MAX + 1])
{
	if (!module->symbols_tried) {
		module->symbols_tried = true;
		tkp_symbols_from_memory(&module->symbols, module->memory, module->facts.dynamic,
					module->facts.bias,
					TKP_SYMBOL_BUDGET - modules->symbol_bytes);
		if (!tkp_module_still_there(module))
			tkp_symbols_free(&module->symbols);
		modules->symbol_bytes += module->symbols.mapped_bytes;
	}
	/* The memory can be given to another module. */
	return tkp_symbols_name(&module->symbols, module->memory, address, start, name,
				NAME_SIZE) &&
	       tkp_module_still_there(module);
}

static bool find_name(struct tkp_modules *modules, struct tkp_module *module, uint64_t address,
		      uint64_t *start, char name[static TKP_SYMBOL_MAX + 1])
{
	int fd = module->file_lacks_symbols ? -1 : tkp_module_borrow_file(module);
	bool found = fd >= 0 && name_from_file(modules, module, fd, address, start, name);

	tkp_module_return_file(module, fd);
	if (fd >= 0 && !module->file_lacks_symbols)
		return found;
	return name_from_memory(modules, module, address, start, name);
}

/* The relocation of an indirect function has its resolver in place of a symbol. A static program
 * has no dynamic section to find it by, but by now the slot holds what the resolver chose. */
static bool name_stub_target(struct tkp_modules *modules, struct tkp_module *module, uint64_t slot,
			     char name[static TKP_SYMBOL_MAX + 1])
{
	const struct tkp_module_facts *facts = &module->facts;
	struct tkp_dynamic dynamic = tkp_dynamic_read(module->memory, facts->dynamic, facts->bias);
	Elf64_Rela relocation;
	uint64_t target = 0;
	uint64_t start;

	if (tkp_plt_relocation(module->memory, &dynamic, slot - facts->bias, &relocation)) {
		if (ELF64_R_SYM(relocation.r_info) != STN_UNDEF)
			return tkp_dynamic_symbol_name(module->memory, &dynamic,
						       ELF64_R_SYM(relocation.r_info), name,
						       NAME_SIZE);
		target = (uint64_t)relocation.r_addend;
	} else if (!dynamic.symbols && TKP_IMAGE_READ(module->memory, slot, &target)) {
		target -= facts->bias;
	}
	start = target;
	return target && find_name(modules, module, target, &start, name) && start == target;
}

/* A tail call through the GOT can look like a stub. So if the unwind tables cover the address,
 * their range must begin with a stub too. `*start` is as for tkp_module_function(), less the bias.
 */
static bool name_stub(struct tkp_modules *modules, struct tkp_module *module, uint64_t address,
		      uint64_t *start, char name[static TKP_SYMBOL_MAX + 1])
{
	uint64_t bias = module->facts.bias;
	struct tkp_plt_stub first;
	struct tkp_plt_stub stub;

	if (!tkp_plt_stub_at(module->memory, address + bias, &stub) || !stub.slot ||
	    (*start && !tkp_plt_stub_at(module->memory, *start + bias, &first)) ||
	    !name_stub_target(modules, module, stub.slot, name) || !tkp_module_still_there(module))
		return false;
	memcpy(name + strlen(name), PLT_SUFFIX, sizeof PLT_SUFFIX);
	*start = stub.start - bias;
	return true;
}

static bool name_function(struct tkp_modules *modules, struct tkp_module *module, uint64_t address,
			  uint64_t *start, char name[static TKP_SYMBOL_MAX + 1])
{
	uint64_t unwind_start = *start;

	/* mold has symbols for its stubs, such as "labs$plt". They are named as others are. */
	if (find_name(modules, module, address, start, name) && !strstr(name, "$plt"))
		return true;
	*start = unwind_start;
	return name_stub(modules, module, address, start, name);
}

tickprof_method_id tkp_module_function(struct tkp_modules *modules, struct tkp_module *module,
				       uint64_t address, uint64_t *start)
{
	const char *path = tkp_method_get(module->identity)->key.name;
	const char *slash = strrchr(path, '/');
	uint64_t bias = module->facts.bias;
	uint64_t unwind_start = *start ? *start - bias : 0;
	char name[TKP_SYMBOL_MAX + 1];
	struct tkp_method_key key = { .name = name,
				      .file = "",
				      .kind = TICKPROF_FUNCTION_NATIVE,
				      .module = module->identity,
				      .address = unwind_start };

	if (module->identity == TKP_MARKER_OVERFLOW)
		return TKP_MARKER_OVERFLOW;
	if (!name_function(modules, module, address - bias, &key.address, name)) {
		key.kind = TICKPROF_FUNCTION_UNNAMED;
		key.address = unwind_start;
		if (unwind_start)
			snprintf(name, sizeof name, "%.900s+0x%" PRIx64, slash ? slash + 1 : path,
				 unwind_start);
		else
			snprintf(name, sizeof name, "%.900s+?", slash ? slash + 1 : path);
	}
	*start = key.address + bias;
	return tkp_method_intern(&key);
}
