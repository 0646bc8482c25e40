#include "model/debug_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/containers.h"

/* One file may take this fraction of the cap, so that two releases never evict each other. */
#define FILES_THAT_FIT_MIN 4
/* A copy may take this fraction of the disk's free space. */
#define FREE_SPACE_DIVISOR 10
#define PARTIAL_SUFFIX ".partial"

/* Closes `parent`. Nothing is made in another user's directory, as under sudo with their HOME. */
static int enter(int parent, const char *name, bool may_create)
{
	struct stat status;
	int fd;

	if (parent < 0)
		return -1;
	if (may_create && fstat(parent, &status) == 0 &&
	    (status.st_uid == geteuid() || status.st_mode & S_ISVTX))
		mkdirat(parent, name, 0700);
	fd = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	close(parent);
	return fd;
}

/* Returns -1 unless the directory is this user's alone. */
static int open_directory(bool may_create)
{
	const char *base = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");
	bool has_base = base && *base == '/';
	struct stat status;
	int directory = -1;
	char *path;
	char *rest;
	int fd;

	if (!has_base && !(home && *home == '/' && access(home, F_OK) == 0))
		return -1;
	path = format_text("%s%s/tickprof/build-id", has_base ? base : home,
			   has_base ? "" : "/.cache");
	fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest))
		fd = enter(fd, name, may_create);
	free(path);
	if (fd < 0)
		return -1;
	if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 077))
		directory = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	close(fd);
	return directory;
}

int debug_cache_open(const char *build_id)
{
	int directory = open_directory(false);
	int fd;

	if (directory < 0)
		return -1;
	fd = openat(directory, build_id, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd >= 0)
		futimens(fd, NULL);
	close(directory);
	return fd;
}

struct copy {
	char *name;
	uint64_t used_ns;
	uint64_t bytes;
};

static uint64_t modified_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * TKP_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

static int latest_first(const void *left, const void *right)
{
	return compare_descending(((const struct copy *)left)->used_ns,
				  ((const struct copy *)right)->used_ns);
}

/* A partial copy that a killed command left behind counts, and ages, like any other. */
static void trim(int directory, uint64_t cap_bytes)
{
	int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	ARRAY(struct copy) copies = { 0 };
	uint64_t bytes = 0;
	struct stat status;

	if (!listing) {
		if (fd >= 0)
			close(fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode))
			ARRAY_PUSH(&copies) =
				(struct copy){ format_text("%s", entry->d_name),
					       modified_ns(&status), (uint64_t)status.st_size };
	}
	closedir(listing);
	ARRAY_SORT(&copies, latest_first);
	for (size_t at = 0; at < copies.count; at++) {
		bytes += copies.items[at].bytes;
		if (bytes > cap_bytes)
			unlinkat(directory, copies.items[at].name, 0);
		free(copies.items[at].name);
	}
	free(copies.items);
}

/* A write past the limit on file size would raise SIGXFSZ. */
static bool has_room(int directory, uint64_t bytes)
{
	struct statvfs disk;
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur &&
	       fstatvfs(directory, &disk) == 0 &&
	       bytes <= (uint64_t)disk.f_bavail * disk.f_frsize / FREE_SPACE_DIVISOR;
}

/* False too if the source was written to meanwhile. */
static bool copy_bytes(int to, int from, const struct stat *before)
{
	struct stat after;

	for (off_t done = 0; done < before->st_size;) {
		if (sendfile(to, from, &done, (size_t)(before->st_size - done)) <= 0)
			return false;
	}
	return fstat(from, &after) == 0 && modified_ns(&after) == modified_ns(before);
}

static void store(int directory, const char *build_id, int from, const struct stat *source)
{
	char *partial = format_text("%s.%d" PARTIAL_SUFFIX, build_id, (int)getpid());
	int to = openat(directory, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (to >= 0) {
		bool is_whole = copy_bytes(to, from, source);

		if (close(to) != 0 || !is_whole ||
		    renameat(directory, partial, directory, build_id) != 0)
			unlinkat(directory, partial, 0);
	}
	free(partial);
}

void debug_cache_add(const char *build_id, int fd, uint64_t cap_bytes)
{
	struct stat source;
	int directory;

	if (fstat(fd, &source) != 0 || (uint64_t)source.st_size > cap_bytes / FILES_THAT_FIT_MIN)
		return;
	directory = open_directory(true);
	if (directory < 0)
		return;
	if (has_room(directory, (uint64_t)source.st_size))
		store(directory, build_id, fd, &source);
	trim(directory, cap_bytes);
	close(directory);
}
