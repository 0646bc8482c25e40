#include "unwind/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/peek.h"
#include "base/sys.h"

#define DELETED " (deleted)"

bool tkp_module_still_there(const struct tkp_module *module)
{
	struct tkp_image memory = tkp_memory_image();

	return tkp_image_has_fingerprint(&memory, module->facts.fingerprint_address,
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
		tkp_text_copy(path, size, facts->path);
	}
}

static bool open_file(struct tkp_module *module, const char *path)
{
	module->fd = tkp_open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	module->image = tkp_file_image(module->fd);
	if (tkp_image_has_fingerprint(&module->image, module->facts.fingerprint_offset,
				      &module->facts))
		return true;
	tkp_close(module->fd);
	module->fd = -1;
	return false;
}

/* The file is opened now, before an upgrade or a chroot can put it out of reach. */
static void introduce(struct tkp_module *module)
{
	static const char digits[] = "0123456789abcdef";
	const struct tkp_module_facts *facts = &module->facts;
	char build_id[2 * TKP_FINGERPRINT_MAX + 1] = "";
	char path[TKP_NAME_MAX + 1];

	find_path(facts, path, sizeof path);
	/* What procfs takes for the program may be the dynamic linker, or an emulator. */
	if (!open_file(module, facts->path[0] ? path : TKP_PROGRAM_LINK) && !facts->path[0] &&
	    open_file(module, program_invocation_name))
		tkp_text_copy(path, sizeof path, program_invocation_name);
	for (size_t at = 0; facts->has_build_id && at < facts->fingerprint_size; at++) {
		build_id[2 * at] = digits[facts->fingerprint[at] >> 4];
		build_id[2 * at + 1] = digits[facts->fingerprint[at] & 0xf];
	}
	module->identity = tkp_method_intern(&(struct tkp_method_key){
		.name = path, .file = build_id, .kind = TKP_KIND_MODULE });
}

static void add(struct tkp_modules *modules, const struct tkp_module_facts *facts, uint64_t from_ns)
{
	uint32_t slot = 0;

	while (slot < modules->count && modules->slots[slot].serial)
		slot++;
	if (slot == TKP_MODULE_SLOTS)
		return;
	modules->count = (uint32_t)tkp_max(modules->count, slot + 1);
	modules->slots[slot] = (struct tkp_module){ .facts = *facts,
						    .serial = ++modules->last_serial,
						    .from_ns = from_ns,
						    .until_ns = UINT64_MAX,
						    .listed = true };
	introduce(&modules->slots[slot]);
}

static struct tkp_module *find_loaded(struct tkp_modules *modules,
				      const struct tkp_module_facts *facts)
{
	for (struct tkp_module *module = modules->slots; module < modules->slots + modules->count;
	     module++) {
		if (module->serial && module->until_ns == UINT64_MAX &&
		    module->facts.code_start == facts->code_start &&
		    memcmp(&module->facts, facts, sizeof *facts) == 0)
			return module;
	}
	return NULL;
}

/* Ends the modules that the list lacks, and with `plugins` all that came after the first list.
 * Returns how many. */
static uint64_t retire(struct tkp_modules *modules, uint64_t until_ns, bool plugins)
{
	uint64_t count = 0;

	for (struct tkp_module *module = modules->slots; module < modules->slots + modules->count;
	     module++) {
		if (module->serial && module->until_ns == UINT64_MAX &&
		    (!module->listed || (plugins && module->from_ns > 0))) {
			module->until_ns = until_ns;
			count++;
		}
	}
	return count;
}

void tkp_modules_update(struct tkp_modules *modules, const struct tkp_module_list *list,
			uint64_t time_ns)
{
	for (uint32_t slot = 0; slot < modules->count; slot++)
		modules->slots[slot].listed = false;
	for (size_t at = 0; at < list->count; at++) {
		struct tkp_module *module = find_loaded(modules, &list->modules[at]);

		if (module)
			module->listed = true;
	}
	/* With unloads that the lists do not explain, any plugin may have been away meanwhile. */
	if (retire(modules, list->since_ns, false) < list->unloads)
		retire(modules, list->since_ns, true);
	for (size_t at = 0; at < list->count; at++) {
		if (!find_loaded(modules, &list->modules[at]))
			add(modules, &list->modules[at], list->unloads ? time_ns : list->since_ns);
	}
	modules->changes++;
}

void tkp_modules_forget(struct tkp_modules *modules, uint64_t before_ns)
{
	for (struct tkp_module *module = modules->slots; module < modules->slots + modules->count;
	     module++) {
		if (!module->serial || module->until_ns > before_ns)
			continue;
		modules->symbol_bytes -= module->symbols.mapped_bytes;
		tkp_symbols_free(&module->symbols);
		tkp_close(module->fd);
		module->serial = 0;
	}
}

struct tkp_module *tkp_module_at(struct tkp_modules *modules, uint64_t address, uint64_t time_ns)
{
	for (struct tkp_module *module = modules->slots; module < modules->slots + modules->count;
	     module++) {
		if (module->serial && module->facts.code_start <= address &&
		    address < module->facts.code_end && tkp_module_held(module, time_ns))
			return module;
	}
	return NULL;
}

static void load_symbols(struct tkp_modules *modules, struct tkp_module *module)
{
	size_t budget = TKP_SYMBOL_BUDGET - modules->symbol_bytes;

	module->symbols_tried = true;
	if (module->fd < 0 || !tkp_symbols_from_file(&module->symbols, &module->image, budget)) {
		tkp_close(module->fd);
		module->fd = -1;
		module->image = tkp_memory_image();
		tkp_symbols_from_memory(&module->symbols, &module->image, module->facts.dynamic,
					module->facts.bias, budget);
		if (!tkp_module_still_there(module))
			tkp_symbols_free(&module->symbols);
	}
	modules->symbol_bytes += module->symbols.mapped_bytes;
}

/* A file can be overwritten in place, and memory given to another module. */
static bool image_is_intact(const struct tkp_module *module)
{
	return module->fd < 0
		       ? tkp_module_still_there(module)
		       : tkp_image_has_fingerprint(&module->image, module->facts.fingerprint_offset,
						   &module->facts);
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
	if (!module->symbols_tried)
		load_symbols(modules, module);
	if (!tkp_symbols_name(&module->symbols, &module->image, address - bias, &key.address, name,
			      sizeof name) ||
	    !image_is_intact(module)) {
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
