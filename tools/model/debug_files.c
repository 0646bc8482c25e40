#include "model/debug_files.h"

#include <stdio.h>
#include <unistd.h>

#include "config.h"

#define BUILD_ID_DIGITS_MIN 4
#define BUILD_ID_DIGITS_MAX 128

struct search_root {
	bool has_matched;
	bool is_listed;
	size_t entries_seen;
	ARRAY(struct listed_file) files;
};

struct listed_file {
	char *path;
	char *build_id;
};

bool is_build_id(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdef");

	return !text[digits] && digits >= BUILD_ID_DIGITS_MIN && digits <= BUILD_ID_DIGITS_MAX;
}

bool debug_path_has_matched(const struct debug_files *files, size_t entry)
{
	return entry < files->roots.count && files->roots.items[entry].has_matched;
}

void debug_files_clear(struct debug_files *files)
{
	for (size_t at = 0; at < files->roots.count; at++) {
		struct search_root *root = &files->roots.items[at];

		for (size_t file = 0; file < root->files.count; file++) {
			free(root->files.items[file].path);
			free(root->files.items[file].build_id);
		}
		free(root->files.items);
	}
	free(files->roots.items);
	memset(&files->roots, 0, sizeof files->roots);
}

static void close_debug_file(const struct debug_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	if (file->shared_fd >= 0)
		close(file->shared_fd);
}

void debug_file_keep(struct debug_files *files, const char *path, const char *build_id)
{
	struct debug_file file;

	if (!files->cache_bytes || !is_build_id(build_id))
		return;
	file = debug_file_find(files, path, build_id);
	close_debug_file(&file);
}

#ifndef HAVE_DW

struct debug_file debug_file_find(struct debug_files *files, const char *path, const char *build_id)
{
	(void)files, (void)path, (void)build_id;
	return (struct debug_file){ -1, -1, DETAIL_NONE };
}

#else

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "model/debug_cache.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
/* A --debug-path is read this far for files of any name. */
#define LISTED_ENTRIES_MAX 20000
#define LISTED_DEPTH_MAX 8

struct search {
	struct debug_files *files;
	const char *path;
	const char *build_id;
	bool is_for_shared_file;
	char *link;	/* the name in the binary's .gnu_debuglink */
	size_t matches; /* files with the build ID */
	struct debug_file best;
};

static struct debug_file find(struct search *search);

/* Paths are untrusted, and may name a device or a pipe. */
static int open_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode)
		       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		       : -1;
}

static char *hexadecimal(const unsigned char *bytes, size_t size)
{
	char *text = allocate(2 * size + 1, 1);

	for (size_t at = 0; at < size; at++)
		snprintf(text + 2 * at, 3, "%02x", bytes[at]);
	return text;
}

/* Empty if it has none. The caller frees it. */
static char *build_id_of(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	return hexadecimal(bytes, size > 0 ? (size_t)size : 0);
}

static Elf_Scn *find_section(Elf *elf, const char *wanted)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (name && strcmp(name, wanted) == 0)
			return section;
	}
	return NULL;
}

static char *directory_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? format_text("%.*s", (int)(slash - path), path) : format_text(".");
}

/* The section holds a path, which may be relative to the file at `fd`, and then a build ID. */
static int open_shared_file(struct debug_files *files, int fd, Elf_Scn *section)
{
	const Elf_Data *data = elf_getdata(section, NULL);
	const char *name = data ? data->d_buf : NULL;
	size_t length = name ? strnlen(name, data->d_size) : 0;
	struct search search = { .files = files, .is_for_shared_file = true };
	char *link;
	char *real;
	char *directory;
	char *path;
	char *build_id;
	int shared_fd = -1;

	if (!name || length == data->d_size)
		return -1;
	link = format_text("/proc/self/fd/%d", fd);
	real = realpath(link, NULL);
	directory = directory_of(real ? real : "");
	search.path = path = format_text("%s/%s", *name == '/' ? "" : directory, name);
	search.build_id = build_id =
		hexadecimal((const unsigned char *)name + length + 1, data->d_size - length - 1);
	if (is_build_id(build_id))
		shared_fd = find(&search).fd;
	free(build_id);
	free(path);
	free(directory);
	free(real);
	free(link);
	return shared_fd;
}

static void measure_detail(const struct search *search, Elf *elf, struct debug_file *file)
{
	Elf_Scn *shared = find_section(elf, ".gnu_debugaltlink");
	bool has_dwarf = find_section(elf, ".debug_info") || find_section(elf, ".zdebug_info");

	/* A shared file may hold nothing but strings. */
	if (search->is_for_shared_file) {
		has_dwarf |= find_section(elf, ".debug_str") != NULL;
	} else if (has_dwarf && shared) {
		file->shared_fd = open_shared_file(search->files, file->fd, shared);
		has_dwarf = file->shared_fd >= 0;
	}
	if (has_dwarf)
		file->detail = DETAIL_DWARF;
	else if (find_section(elf, ".symtab") || find_section(elf, ".gnu_debugdata"))
		file->detail = DETAIL_SYMBOLS;
}

/* Takes over `fd`, which may be -1. Returns the file's detail. Of equal files the first is kept. */
static enum detail try_descriptor(struct search *search, int fd)
{
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	char *build_id = build_id_of(elf);
	struct debug_file file = { fd, -1, DETAIL_NONE };
	GElf_Word checksum;

	if (strcmp(build_id, search->build_id) == 0) {
		const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

		search->matches++;
		if (link && !search->link)
			search->link = format_text("%s", link);
		measure_detail(search, elf, &file);
	}
	free(build_id);
	elf_end(elf);
	if (file.detail > search->best.detail) {
		close_debug_file(&search->best);
		search->best = file;
	} else {
		close_debug_file(&file);
	}
	return file.detail;
}

/* Frees `path`. */
static void try_file(struct search *search, char *path)
{
	try_descriptor(search, open_regular(path));
	free(path);
}

/* The places below a global debug directory in which gdb looks, and the same without the link. */
static void search_directory(struct search *search, const char *root)
{
	char *directory = directory_of(search->path);

	try_file(search, format_text("%s/.build-id/%.2s/%s.debug", root, search->build_id,
				     search->build_id + 2));
	try_file(search, format_text("%s/%s.debug", root, basename(search->path)));
	try_file(search, format_text("%s/%s", root, basename(search->path)));
	try_file(search, format_text("%s/%s.debug", root, search->path));
	try_file(search, format_text("%s/%s", root, search->path));
	if (search->link)
		try_file(search, format_text("%s/%s/%s", root, directory, search->link));
	free(directory);
}

static void search_beside_binary(struct search *search)
{
	char *directory = directory_of(search->path);

	if (search->link) {
		try_file(search, format_text("%s/%s", directory, search->link));
		try_file(search, format_text("%s/.debug/%s", directory, search->link));
	}
	try_file(search, format_text("%s.debug", search->path));
	try_file(search, format_text("%s/.debug/%s.debug", directory, basename(search->path)));
	free(directory);
}

/* Links to directories are not followed, except for the root itself. */
static void list_files(struct search_root *root, const char *path, int depth)
{
	struct stat status;
	int fd = open_regular(path);
	DIR *listing;

	if (fd >= 0) {
		Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

		if (elf_kind(elf) == ELF_K_ELF)
			ARRAY_PUSH(&root->files) =
				(struct listed_file){ format_text("%s", path), build_id_of(elf) };
		elf_end(elf);
		close(fd);
		return;
	}
	if (depth > LISTED_DEPTH_MAX ||
	    (depth > 0 && (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))))
		return;
	listing = opendir(path);
	if (!listing)
		return;
	for (const struct dirent *entry;
	     root->entries_seen++ < LISTED_ENTRIES_MAX && (entry = readdir(listing));) {
		char *child = format_text("%s/%s", path, entry->d_name);

		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			list_files(root, child, depth + 1);
		free(child);
	}
	closedir(listing);
}

static void search_debug_path(struct search *search, size_t entry)
{
	const char *path = search->files->search_path.items[entry];
	struct search_root *root = &search->files->roots.items[entry];
	size_t matches = search->matches;

	search_directory(search, path);
	if (search->best.detail < DETAIL_DWARF ||
	    (search->matches == matches && !root->has_matched)) {
		if (!root->is_listed)
			list_files(root, path, 0);
		root->is_listed = true;
		for (size_t at = 0; at < root->files.count; at++) {
			if (strcmp(root->files.items[at].build_id, search->build_id) == 0)
				try_descriptor(search, open_regular(root->files.items[at].path));
		}
	}
	root->has_matched |= search->matches > matches;
}

/* Given no file name and no directories, libdw's standard search only asks debuginfod. */
static int download(const char *build_id)
{
	static char nowhere[] = "";
	static char *directories = nowhere;
	static const Dwfl_Callbacks callbacks = { .debuginfo_path = &directories };
	const char *servers = getenv("DEBUGINFOD_URLS");
	unsigned char bytes[BUILD_ID_DIGITS_MAX / 2];
	size_t size = strlen(build_id) / 2;
	Dwfl *session = servers && *servers ? dwfl_begin(&callbacks) : NULL;
	Dwfl_Module *module = session ? dwfl_report_module(session, build_id, 0, 1) : NULL;
	char *found = NULL;
	int fd = -1;

	for (size_t at = 0; at < size; at++)
		bytes[at] = (unsigned char)strtoul(
			(char[]){ build_id[2 * at], build_id[2 * at + 1], '\0' }, NULL, 16);
	if (module && dwfl_module_report_build_id(module, bytes, size, 0) == 0)
		fd = dwfl_standard_find_debuginfo(module, NULL, build_id, 0, NULL, NULL, 0, &found);
	free(found);
	dwfl_end(session);
	return fd;
}

/* The cache comes after the originals, beside which libdw looks for split DWARF. A download is not
 * copied to it, since debuginfod's client has a cache of its own. */
static struct debug_file find(struct search *search)
{
	const struct debug_files *files = search->files;

	search->best = (struct debug_file){ -1, -1, DETAIL_NONE };
	try_descriptor(search, open_regular(search->path));
	for (size_t at = 0; at < files->search_path.count; at++)
		search_debug_path(search, at);
	if (search->best.detail < DETAIL_DWARF)
		search_beside_binary(search);
	if (search->best.detail < DETAIL_DWARF)
		search_directory(search, SYSTEM_DEBUG_DIRECTORY);
	if (files->cache_bytes) {
		enum detail cached = try_descriptor(search, debug_cache_open(search->build_id));

		if (cached < search->best.detail)
			debug_cache_add(search->build_id, search->best.fd, files->cache_bytes);
	}
	if (search->best.detail < DETAIL_DWARF && files->may_download)
		try_descriptor(search, download(search->build_id));
	free(search->link);
	return search->best;
}

struct debug_file debug_file_find(struct debug_files *files, const char *path, const char *build_id)
{
	elf_version(EV_CURRENT);
	if (files->search_path.count > 0)
		(void)ARRAY_AT(&files->roots, files->search_path.count - 1);
	return find(&(struct search){ .files = files, .path = path, .build_id = build_id });
}

#endif
