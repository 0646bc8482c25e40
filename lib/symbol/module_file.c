#include "symbol/module_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "os/procfs.h"

#define DELETED " (deleted)"
#define OPEN_FILES_MAX 64
#define OPEN_FILES_SHARE 16 /* one in so many of RLIMIT_NOFILE */
#define OPEN_FILES_IF_UNKNOWN 128

bool tkp_module_still_there(const struct tkp_module *module)
{
	return tkp_image_has_fingerprint(module->memory, module->facts.fingerprint_address,
					 &module->facts);
}

static bool read_link(const char *link, char *path, size_t size)
{
	long length = TKP_SYS(SYS_readlinkat, AT_FDCWD, link, path, size - 1);

	if (length <= 0)
		return false;
	path[length] = '\0';
	if ((size_t)length > strlen(DELETED) &&
	    strcmp(path + length - strlen(DELETED), DELETED) == 0)
		path[(size_t)length - strlen(DELETED)] = '\0';
	return true;
}

static bool read_mapped_path(const struct tkp_module_facts *facts, char *path, size_t size)
{
	uint64_t page = (uint64_t)getpagesize();
	char link[80];

	snprintf(link, sizeof link, "/proc/self/map_files/%" PRIx64 "-%" PRIx64,
		 facts->code_start / page * page, (uint64_t)tkp_round_up(facts->code_end, page));
	return read_link(link, path, size);
}

/* The linker keeps a path as it was given, which may be relative to an earlier directory. */
static void find_path(const struct tkp_module_facts *facts, char *path, size_t size)
{
	if (!facts->path[0]) {
		if (!read_link(TKP_PROGRAM_LINK, path, size))
			tkp_text_copy(path, size, program_invocation_name);
	} else if (facts->path[0] == '/' || !read_mapped_path(facts, path, size)) {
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

static bool file_has_fingerprint(const struct tkp_module *module, int fd)
{
	struct tkp_image file = tkp_file_image(fd);

	return tkp_image_has_fingerprint(&file, module->facts.fingerprint_offset, &module->facts);
}

/* -1 unless the file has the module's fingerprint. */
static int open_file(const struct tkp_module *module, const char *path)
{
	int fd = tkp_open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);

	if (fd >= 0 && file_has_fingerprint(module, fd))
		return fd;
	tkp_close(fd);
	return -1;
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
	fd = open_file(module, facts->path[0] ? path : TKP_PROGRAM_LINK);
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

static bool name_from_file(struct tkp_modules *modules, struct tkp_module *module, int fd,
			   uint64_t address, uint64_t *start, char name[static TKP_NAME_MAX + 1])
{
	struct tkp_image file = tkp_file_image(fd);

	if (!module->symbols_tried) {
		module->symbols_tried = true;
		if (!tkp_symbols_from_file(&module->symbols, &file,
					   TKP_SYMBOL_BUDGET - modules->symbol_bytes)) {
			tkp_module_close(modules, module);
			return false;
		}
		modules->symbol_bytes += module->symbols.mapped_bytes;
	}
	/* A file can be overwritten in place. */
	return tkp_symbols_name(&module->symbols, &file, address, start, name, TKP_NAME_MAX + 1) &&
	       file_has_fingerprint(module, fd);
}

static bool name_from_memory(struct tkp_modules *modules, struct tkp_module *module,
			     uint64_t address, uint64_t *start, char name[static TKP_NAME_MAX + 1])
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
				TKP_NAME_MAX + 1) &&
	       tkp_module_still_there(module);
}

static bool find_name(struct tkp_modules *modules, struct tkp_module *module, uint64_t address,
		      uint64_t *start, char name[static TKP_NAME_MAX + 1])
{
	bool found = false;

	if (module->fd >= 0) {
		found = name_from_file(modules, module, module->fd, address, start, name);
	} else if (module->file_stamp) {
		int fd = open_file(module, tkp_method_get(module->identity)->key.name);

		if (fd >= 0 && stamp_of(fd) == module->file_stamp)
			found = name_from_file(modules, module, fd, address, start, name);
		else
			tkp_module_close(modules, module);
		tkp_close(fd);
	}
	return module->file_stamp ? found : name_from_memory(modules, module, address, start, name);
}

tickprof_method_id tkp_module_function(struct tkp_modules *modules, struct tkp_module *module,
				       uint64_t address, uint64_t *start)
{
	const char *path = tkp_method_get(module->identity)->key.name;
	const char *slash = strrchr(path, '/');
	uint64_t bias = module->facts.bias;
	uint64_t unwind_start = *start ? *start - bias : 0;
	char name[TKP_NAME_MAX + 1];
	struct tkp_method_key key = { .name = name,
				      .file = "",
				      .kind = TICKPROF_FUNCTION_NATIVE,
				      .module = module->identity,
				      .address = unwind_start };

	if (module->identity == TKP_MARKER_OVERFLOW)
		return TKP_MARKER_OVERFLOW;
	if (!find_name(modules, module, address - bias, &key.address, name)) {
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
