#include "attach/address_space.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

#include "attach/log.h"

#define HEADERS_MAX 64
#define NOTES_MAX 4096

long address_space_read(const struct address_space *space, void *to, uint64_t address, size_t size)
{
	struct iovec local = { to, size };
	struct iovec remote = { (void *)address, size };

	return space->tid ? TKP_SYS(SYS_process_vm_readv, space->tid, &local, 1, &remote, 1, 0)
			  : -ESRCH;
}

static size_t read_memory(const struct address_space *space, uint64_t address, void *to,
			  size_t size)
{
	long got = address_space_read(space, to, address, size);

	return got > 0 ? (size_t)got : 0;
}

static size_t read_segment(const struct address_space *space, const struct loaded_module *module,
			   const ElfW(Phdr) * segment, uint64_t address, void *to, size_t size)
{
	uint64_t at = address - module->facts.bias - segment->p_vaddr;
	struct tkp_image file = tkp_file_image(module->fd);
	size_t got = segment->p_flags & PF_W ? read_memory(space, address, to, size) : 0;

	return got ? got
		   : tkp_image_read(&file, to, segment->p_offset + at,
				    tkp_min(size, segment->p_filesz - at));
}

static size_t read_image(const struct tkp_image *image, uint64_t address, void *to, size_t size)
{
	const struct address_space *space = (const struct address_space *)image;

	for (size_t at = 0; at < space->loaded.count; at++) {
		const struct loaded_module *module = &space->loaded.items[at];

		for (size_t index = 0; module->fd >= 0 && index < module->segment_count; index++) {
			const ElfW(Phdr) *segment = &module->segments[index];

			if (address - module->facts.bias - segment->p_vaddr < segment->p_filesz)
				return read_segment(space, module, segment, address, to, size);
		}
	}
	return read_memory(space, address, to, size);
}

static int open_module_file(const struct tkp_module *module)
{
	const struct address_space *space = (const struct address_space *)module->memory;

	for (size_t at = 0; at < space->loaded.count; at++) {
		if (space->loaded.items[at].facts.code_start == module->facts.code_start)
			return fcntl(space->loaded.items[at].fd, F_DUPFD_CLOEXEC, 0);
	}
	return -1;
}

void address_space_open(struct address_space *space, pid_t pid, struct tkp_modules *modules,
			const struct address_space *parent)
{
	char path[32];

	*space = (struct address_space){ .image = { read_image, -1 },
					 .tid = pid,
					 .modules = modules };
	snprintf(path, sizeof path, "/proc/%d", pid);
	space->routes.proc_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	space->routes.root_fd = openat(space->routes.proc_fd, "root", O_PATH | O_CLOEXEC);
	/* A brief child may be gone already. */
	if (space->routes.root_fd < 0 && parent)
		space->routes.root_fd = fcntl(parent->routes.root_fd, F_DUPFD_CLOEXEC, 0);
	modules->memory = &space->image;
	modules->open_file = open_module_file;
	modules->open_files_max = 1;
}

void address_space_inherit(struct address_space *space, const struct address_space *parent)
{
	for (size_t at = 0; at < parent->loaded.count; at++) {
		ARRAY_PUSH(&space->loaded) = parent->loaded.items[at];
		object_file_hold(parent->loaded.items[at].fd);
	}
}

/* The first bytes of a module whose file is out of reach: linkers keep code at its offset from
 * them, or a few pages further. */
struct header_image {
	struct tkp_image image;
	const struct address_space *space;
	uint64_t start;
};

static size_t read_header(const struct tkp_image *image, uint64_t offset, void *to, size_t size)
{
	const struct header_image *header = (const struct header_image *)image;

	return read_memory(header->space, header->start + offset, to, size);
}

static bool has_elf_header(const struct tkp_image *image, ElfW(Ehdr) * header)
{
	return TKP_IMAGE_READ(image, 0, header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static bool holds_offset(const ElfW(Phdr) * segment, uint64_t offset)
{
	uint64_t page = (uint64_t)getpagesize();

	return segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
	       offset >= segment->p_offset / page * page &&
	       offset < segment->p_offset + segment->p_filesz;
}

static void add_segment(struct loaded_module *module, const struct tkp_image *file,
			const ElfW(Phdr) * segment)
{
	uint64_t notes[NOTES_MAX / sizeof(uint64_t)];

	tkp_module_add_segment(&module->facts, segment);
	if (segment->p_type == PT_LOAD && module->segment_count < SEGMENTS_MAX)
		module->segments[module->segment_count++] = *segment;
	if (segment->p_type == PT_NOTE && segment->p_memsz <= sizeof notes &&
	    tkp_image_read(file, notes, segment->p_offset, segment->p_memsz) == segment->p_memsz)
		tkp_module_find_build_id(&module->facts, segment, (const char *)notes);
}

/* False unless the mapping is the code of a 64-bit ELF file. */
static bool describe(struct loaded_module *module, const struct tkp_image *file,
		     const struct tkp_code_mapping *mapping)
{
	ElfW(Phdr) segments[HEADERS_MAX];
	const ElfW(Phdr) *code = NULL;
	ElfW(Ehdr) header;

	if (!has_elf_header(file, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_phnum > HEADERS_MAX ||
	    tkp_image_read(file, segments, header.e_phoff, header.e_phnum * sizeof *segments) !=
		    header.e_phnum * sizeof *segments)
		return false;
	for (size_t at = 0; at < header.e_phnum && !code; at++)
		code = holds_offset(&segments[at], mapping->offset) ? &segments[at] : NULL;
	if (!code)
		return false;
	module->facts.bias = mapping->start - mapping->offset + code->p_offset - code->p_vaddr;
	for (size_t at = 0; at < header.e_phnum; at++)
		add_segment(module, file, &segments[at]);
	return true;
}

static bool describe_from_memory(const struct address_space *space, struct loaded_module *module,
				 const struct tkp_code_mapping *mapping)
{
	struct header_image image = { { read_header, -1 },
				      space,
				      mapping->start - mapping->offset };
	ElfW(Ehdr) header;

	for (int pages = 0; pages < 4 && !has_elf_header(&image.image, &header); pages++)
		image.start -= (uint64_t)getpagesize();
	return describe(module, &image.image, mapping);
}

static void drop_overlapped(struct address_space *space, uint64_t start, uint64_t end)
{
	size_t known = space->known;
	size_t kept = 0;

	for (size_t at = 0; at < space->loaded.count; at++) {
		const struct loaded_module *module = &space->loaded.items[at];

		if (module->facts.code_end <= start || end <= module->facts.code_start) {
			space->loaded.items[kept++] = *module;
			continue;
		}
		object_file_release(module->fd);
		if (at < known) {
			tkp_modules_unload(space->modules, module->facts.code_start);
			space->known--;
		}
	}
	space->loaded.count = kept;
}

/* A change of protection is told as a mapping too. */
static bool is_loaded_already(const struct address_space *space,
			      const struct tkp_code_mapping *mapping)
{
	for (size_t at = 0; at < space->loaded.count; at++) {
		const struct loaded_module *module = &space->loaded.items[at];

		if (module->inode == mapping->inode && mapping->start < module->facts.end &&
		    module->facts.code_start - module->facts.code_offset ==
			    mapping->start - mapping->offset)
			return module->stamp == object_file_stamp(module->fd);
	}
	return false;
}

/* False if it is not of a file. */
static bool copy_path(char *path, size_t size, const struct tkp_code_mapping *mapping)
{
	if (strcmp(mapping->path, "[vdso]") == 0) {
		snprintf(path, size, "%s", VDSO_PATH);
		return mapping->start > UINT32_MAX;
	}
	tkp_text_copy(path, size, mapping->path);
	tkp_strip_deleted(path);
	return mapping->inode && *path == '/';
}

void address_space_map(struct address_space *space, const struct tkp_code_mapping *mapping)
{
	struct loaded_module module = { .inode = mapping->inode };
	struct tkp_module_facts *facts = &module.facts;
	char path[PATH_MAX];
	struct tkp_image file;
	bool is_file = copy_path(path, sizeof path, mapping);

	if (is_file && is_loaded_already(space, mapping))
		return;
	drop_overlapped(space, mapping->start, mapping->end);
	if (!is_file)
		return;
	module.fd = object_file_open(&space->routes, mapping, path);
	module.stamp = object_file_stamp(module.fd);
	file = tkp_file_image(module.fd);
	if (module.fd >= 0 ? !describe(&module, &file, mapping)
			   : !describe_from_memory(space, &module, mapping)) {
		object_file_release(module.fd);
		return;
	}
	if (module.fd < 0)
		tkp_log("%.300s was deleted or replaced, so only its exported functions have names; root can still open it",
			path);
	tkp_text_copy(facts->path, sizeof facts->path, path);
	drop_overlapped(space, facts->code_start, facts->code_end);
	ARRAY_PUSH(&space->loaded) = module;
	facts = &space->loaded.items[space->loaded.count - 1].facts;
	read_image(&space->image, facts->fingerprint_address, facts->fingerprint,
		   facts->fingerprint_size);
}

static void take_line(void *space, const char *line)
{
	struct tkp_code_mapping mapping;

	if (tkp_parse_code_mapping(line, &mapping))
		address_space_map(space, &mapping);
}

void address_space_list(struct address_space *space)
{
	char path[40];
	int fd;

	/* The process's own list is empty once its first thread has left. */
	snprintf(path, sizeof path, "task/%d/maps", space->tid);
	fd = openat(space->routes.proc_fd, path, O_RDONLY | O_CLOEXEC);
	tkp_read_lines(fd, take_line, space);
	tkp_close(fd);
}

void address_space_publish(struct address_space *space)
{
	while (space->known < space->loaded.count)
		tkp_modules_load(space->modules, &space->loaded.items[space->known++].facts);
}

void address_space_close(struct address_space *space)
{
	for (uint32_t slot = 0; slot < space->modules->count; slot++) {
		const struct tkp_module *module = &space->modules->slots[slot];

		for (size_t at = 0; module->symbols_tried && at < space->loaded.count; at++) {
			if (space->loaded.items[at].facts.code_start == module->facts.code_start)
				object_file_note_use(space->loaded.items[at].fd,
						     tkp_method_get(module->identity)->key.file);
		}
	}
	for (size_t at = 0; at < space->loaded.count; at++)
		object_file_release(space->loaded.items[at].fd);
	tkp_close(space->routes.proc_fd);
	tkp_close(space->routes.root_fd);
	free(space->loaded.items);
}
