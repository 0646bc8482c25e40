#include "symbol/map_file.h"

#include <fcntl.h>

#include "os/sys.h"
#include "runtime/log.h"
#include "symbol/symbols.h"

#define DIGEST_BYTES 256

enum problem {
	NO_PROBLEM,
	NOT_OPENED,
	NOT_REGULAR,
	NOT_OWN,
	STALE,
	TOO_LARGE,
	UNREADABLE,
	BAD_ENTRIES,
	TOO_MANY_ENTRIES,
};

static void report(struct tkp_map_file *file, enum problem problem)
{
	static const char *const texts[] = {
		[NOT_OPENED] = "is ignored: it cannot be opened",
		[NOT_REGULAR] = "is ignored: it is a link, or not a regular file",
		[NOT_OWN] = "is ignored: another user owns it, or anyone may write to it",
		[STALE] = "is ignored until it changes: it is older than the process",
		[TOO_LARGE] = "is ignored: it is larger than 256 MiB",
		[UNREADABLE] = "is ignored: it is damaged, or is no jitdump file",
		[BAD_ENTRIES] = "has malformed entries, which are skipped",
		[TOO_MANY_ENTRIES] =
			"has more entries than are kept, so the oldest lose their names",
	};

	if (!(file->notices >> problem & 1))
		tkp_log("the map of generated code %s %s", file->path, texts[problem]);
	file->notices |= 1U << problem;
}

static uint64_t changed_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * TKP_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

/* Root's file is trusted, since the process may have made it before it changed its user. */
static enum problem check(const struct tkp_map_file *file, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
		return NOT_REGULAR;
	if ((status->st_uid != 0 && status->st_uid != file->other_user &&
	     status->st_uid != (uid_t)TKP_SYS(SYS_geteuid)) ||
	    status->st_mode & S_IWOTH)
		return NOT_OWN;
	if (changed_ns(status) < file->oldest_real_ns)
		return STALE;
	return (uint64_t)status->st_size > TKP_MAP_FILE_MAX ? TOO_LARGE : NO_PROBLEM;
}

void tkp_map_file_close(struct tkp_map_file *file)
{
	if (file->is_open)
		tkp_close(file->image.fd);
	file->is_open = false;
	file->status = (struct stat){ 0 };
	tkp_code_map_clear(&file->map);
}

/* The file is checked before it is opened, because opening a FIFO or a device has effects. */
static enum problem open_if_new(struct tkp_map_file *file)
{
	struct stat status = { 0 };
	enum problem problem;
	int fd;

	if (TKP_SYS(SYS_newfstatat, AT_FDCWD, file->path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (file->is_open && status.st_ino == file->status.st_ino &&
	     status.st_dev == file->status.st_dev))
		return NO_PROBLEM;
	problem = check(file, &status);
	if (problem)
		return problem;
	fd = tkp_open_at(AT_FDCWD, file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return NOT_OPENED;
	tkp_map_file_close(file);
	file->image = tkp_file_image(fd);
	file->is_open = true;
	return NO_PROBLEM;
}

static uint64_t digest(const struct tkp_map_file *file)
{
	size_t size = tkp_min(file->map.position, DIGEST_BYTES);
	char ends[2][DIGEST_BYTES] = { 0 };

	tkp_image_read(&file->image, ends[0], 0, size);
	tkp_image_read(&file->image, ends[1], file->map.position - size, size);
	return tkp_hash(0, ends, sizeof ends);
}

static enum problem parse(struct tkp_map_file *file, const struct stat *status)
{
	uint64_t end = (uint64_t)status->st_size;

	/* A JVM writes its whole map again each time. */
	if (status->st_size <= file->status.st_size || digest(file) != file->digest)
		tkp_code_map_clear(&file->map);
	file->status = *status;
	if (file->is_jitdump)
		tkp_jitdump_parse(&file->map, &file->image, end, tkp_now_ns());
	else
		tkp_perf_map_parse(&file->map, &file->image,
				   file->size_limit ? tkp_min(end, file->size_limit) : end);
	file->digest = digest(file);
	if (file->map.has_bad_entries)
		report(file, BAD_ENTRIES);
	if (file->map.has_dropped_entries)
		report(file, TOO_MANY_ENTRIES);
	return file->map.is_unreadable ? UNREADABLE : NO_PROBLEM;
}

bool tkp_map_file_update(struct tkp_map_file *file)
{
	struct stat status = { 0 };
	enum problem problem;

	/* A parent's map is read once, since its PID may pass to another process. */
	if (!*file->path || file->notices >> UNREADABLE & 1 || (file->size_limit && file->is_open))
		return false;
	problem = open_if_new(file);
	if (problem)
		report(file, problem);
	if (!file->is_open || TKP_SYS(SYS_fstat, file->image.fd, &status) < 0 ||
	    (status.st_size == file->status.st_size &&
	     changed_ns(&status) == changed_ns(&file->status)))
		return false;
	problem = check(file, &status);
	if (!problem)
		problem = parse(file, &status);
	/* Without its later entries, the earlier ones could give wrong names. */
	if (problem) {
		report(file, problem);
		tkp_map_file_close(file);
	}
	return true;
}

tickprof_method_id tkp_map_file_method(struct tkp_map_file *file, struct tkp_code_entry *entry)
{
	char name[TKP_NAME_MAX + 1];
	struct tkp_method_key key = { .name = name,
				      .file = "",
				      .kind = TICKPROF_FUNCTION_GENERATED };

	if (!entry->method && tkp_code_entry_read_name(entry, &file->image, name))
		entry->method = tkp_method_intern(&key);
	return entry->method;
}
