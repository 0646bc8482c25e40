#include "attach/object_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* So many that only we can still reach are kept for the cache, after their processes have gone. */
#define KEPT_MAX 32

struct object_file {
	char *path; /* NULL if the descriptor is not ours */
	uint64_t key;
	uint64_t inode;
	size_t holders;
	char *build_id; /* NULL until it is used */
	bool is_kept;
};

static ARRAY(struct object_file) files; /* by descriptor */
static size_t kept_count;

/* Linux gives every 64-bit process the same. */
static int copy_own_vdso(void)
{
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0)
		tkp_write_all(fd, header,
			      header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	return fd;
}

/* Devices are not compared: a mapping has that of the file system below an overlay. */
static bool leads_to(int directory, const char *path, uint64_t inode)
{
	struct stat status;

	return fstatat(directory, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
	       status.st_ino == inode;
}

/* The process chooses its paths, so nothing but a regular file is ever opened. */
static int open_regular(int directory, const char *path, uint64_t inode)
{
	int place = openat(directory, path, O_PATH | O_CLOEXEC);
	char link[32];
	int fd;

	snprintf(link, sizeof link, "/proc/self/fd/%d", place);
	fd = place >= 0 && leads_to(AT_FDCWD, link, inode)
		     ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		     : -1;
	tkp_close(place);
	return fd;
}

static int find(const struct file_routes *routes, const struct tkp_code_mapping *mapping,
		const char *path)
{
	char link[64];
	int fd;

	if (strcmp(path, VDSO_PATH) == 0)
		return copy_own_vdso();
	snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	fd = open_regular(routes->root_fd, path + 1, mapping->inode);
	/* A path is from our root if the process's root lies below ours, as after chroot. */
	if (fd < 0)
		fd = open_regular(AT_FDCWD, path, mapping->inode);
	if (fd < 0)
		fd = open_regular(routes->proc_fd, "exe", mapping->inode);
	/* With CAP_SYS_ADMIN this opens even a deleted library. */
	if (fd < 0)
		fd = open_regular(routes->proc_fd, link, mapping->inode);
	return fd;
}

/* An open file's inode is not given to another. */
int object_file_open(const struct file_routes *routes, const struct tkp_code_mapping *mapping,
		     const char *path)
{
	uint64_t key = tkp_hash(mapping->device, &mapping->inode, sizeof mapping->inode);
	int fd;

	for (fd = 0; (size_t)fd < files.count; fd++) {
		if (files.items[fd].path && files.items[fd].key == key) {
			object_file_hold(fd);
			return fd;
		}
	}
	fd = find(routes, mapping, path);
	if (fd >= 0)
		ARRAY_AT(&files, (size_t)fd) =
			(struct object_file){ .path = format_text("%s", path),
					      .key = key,
					      .inode = mapping->inode,
					      .holders = 1 };
	return fd;
}

void object_file_hold(int fd)
{
	if (fd >= 0)
		files.items[fd].holders++;
}

static void close_file(int fd)
{
	free(files.items[fd].path);
	free(files.items[fd].build_id);
	files.items[fd] = (struct object_file){ 0 };
	close(fd);
}

void object_file_release(int fd)
{
	struct object_file *file = fd >= 0 ? &files.items[fd] : NULL;

	if (!file || --file->holders > 0 || file->is_kept)
		return;
	file->is_kept = file->build_id && file->inode && kept_count < KEPT_MAX &&
			!leads_to(AT_FDCWD, file->path, file->inode);
	kept_count += file->is_kept;
	if (!file->is_kept)
		close_file(fd);
}

uint64_t object_file_stamp(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return tkp_hash((uint64_t)status.st_size, &status.st_mtim, sizeof status.st_mtim);
}

void object_file_note_use(int fd, const char *build_id)
{
	if (fd >= 0 && !files.items[fd].build_id)
		files.items[fd].build_id = format_text("%s", build_id);
}

void object_files_close(void (*keep)(const char *path, const char *build_id))
{
	for (int fd = 0; (size_t)fd < files.count; fd++) {
		char link[32];

		snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
		if (keep && files.items[fd].is_kept)
			keep(link, files.items[fd].build_id);
		if (files.items[fd].path)
			close_file(fd);
	}
	free(files.items);
	memset(&files, 0, sizeof files);
	kept_count = 0;
}
