#include "attach/object_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Past these, names and unwind tables come from the process's memory. */
#define FILES_MAX 8192

struct object_file {
	int fd;
	bool is_out_of_reach;
	char *build_id; /* NULL until it is used */
};

static ARRAY(struct object_file) files;
static struct map by_inode; /* numbers, plus one. An open file's inode is not given to another. */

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

static int find(const struct file_routes *routes, const struct code_mapping *mapping,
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

int object_file_open(const struct file_routes *routes, const struct code_mapping *mapping,
		     const char *path)
{
	uint32_t *number = map_at(
		&by_inode, tkp_hash(mapping->device, &mapping->inode, sizeof mapping->inode));
	int fd;

	if (*number)
		return files.items[*number - 1].fd;
	fd = files.count < FILES_MAX ? find(routes, mapping, path) : -1;
	if (fd < 0)
		return -1;
	ARRAY_PUSH(&files) = (struct object_file){
		fd, mapping->inode && !leads_to(AT_FDCWD, path, mapping->inode), NULL
	};
	*number = (uint32_t)files.count;
	return fd;
}

void object_file_note_use(int fd, const char *build_id)
{
	for (size_t at = 0; at < files.count; at++) {
		if (files.items[at].fd == fd && !files.items[at].build_id)
			files.items[at].build_id = format_text("%s", build_id);
	}
}

void object_files_close(void (*keep)(const char *path, const char *build_id))
{
	for (size_t at = 0; at < files.count; at++) {
		const struct object_file *file = &files.items[at];
		char link[32];

		snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
		if (keep && file->is_out_of_reach && file->build_id)
			keep(link, file->build_id);
		free(file->build_id);
		close(file->fd);
	}
	free(files.items);
	memset(&files, 0, sizeof files);
	map_free(&by_inode);
}
