#include "sink/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/sys.h"

#define SECONDS_A_DAY 86400

/* A symbolic link to the directory is followed only if this user or root owns it. */
static int open_existing(const char *path)
{
	struct stat status = { 0 };
	char name[PATH_MAX];
	int fd;

	/* Trailing slashes are removed, because they make the kernel follow a link. */
	tkp_text_copy(name, sizeof name, path);
	for (size_t length = strlen(name); length > 1 && name[length - 1] == '/'; length--)
		name[length - 1] = '\0';
	fd = tkp_open_at(AT_FDCWD, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	if ((fd != -ENOTDIR && fd != -ELOOP) ||
	    TKP_SYS(SYS_newfstatat, AT_FDCWD, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISLNK(status.st_mode))
		return fd;
	if (status.st_uid != 0 && status.st_uid != (uid_t)TKP_SYS(SYS_geteuid))
		return -EPERM;
	return tkp_open_at(AT_FDCWD, name, O_RDONLY | O_DIRECTORY);
}

int tkp_directory_open(const char *path)
{
	int fd = open_existing(path);
	char partial[PATH_MAX];
	long error = 0;

	if (fd != -ENOENT)
		return fd;
	tkp_text_copy(partial, sizeof partial, path);
	for (char *end = partial; *end;) {
		char kept;

		end = strchrnul(end + 1, '/');
		kept = *end;
		*end = '\0';
		if (!error || error == -EEXIST)
			error = TKP_SYS(SYS_mkdirat, AT_FDCWD, partial, 0700);
		*end = kept;
	}
	if (error && error != -EEXIST)
		return (int)error;
	return open_existing(path);
}

static bool is_stem_character(char c)
{
	return c && strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", c);
}

void tkp_file_stem(const char *service, char stem[static TKP_STEM_SIZE])
{
	size_t length = strnlen(service, TKP_STEM_SIZE - 10);
	bool faithful = length > 0 && !service[length];

	for (size_t at = 0; at < length; at++) {
		bool allowed = is_stem_character(service[at]) && (at > 0 || service[at] != '-');

		stem[at] = (char)(allowed ? service[at] : '_');
		faithful &= allowed;
	}
	stem[length] = '\0';
	if (!faithful)
		snprintf(stem + length, 10, "-%08x",
			 (unsigned)tkp_hash(0, service, strlen(service)));
}

static unsigned days_in_month(unsigned year, unsigned month)
{
	static const uint8_t days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

	return days[month] + (month == 1 && leap ? 1U : 0U);
}

/* gmtime_r takes the time zone lock, which a fork could leave held in the host's child. */
static void format_time(uint64_t real_ns, char *text, size_t size)
{
	unsigned seconds = (unsigned)(real_ns / TKP_SECOND % SECONDS_A_DAY);
	unsigned day = (unsigned)(real_ns / TKP_SECOND / SECONDS_A_DAY);
	unsigned months = 1970 * 12;

	for (; day >= days_in_month(months / 12, months % 12); months++)
		day -= days_in_month(months / 12, months % 12);
	snprintf(text, size, "%04u%02u%02uT%02u%02u%02uZ", months / 12, months % 12 + 1, day + 1,
		 seconds / 3600, seconds / 60 % 60, seconds % 60);
}

/* A reader that tests the lock of an empty file holds it for a moment. A file that cannot be
 * locked for that reason could be pruned while in use, so it is given up as if its name were taken.
 */
static int create_locked(int directory, const char *name)
{
	int fd = tkp_open_at(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW);

	if (fd < 0 || TKP_SYS(SYS_flock, fd, LOCK_EX | LOCK_NB) != -EWOULDBLOCK)
		return fd;
	TKP_SYS(SYS_unlinkat, directory, name, 0);
	tkp_close(fd);
	return -EEXIST;
}

int tkp_file_create(int directory, const char *service, pid_t pid, unsigned *serial,
		    struct tkp_file_name *name)
{
	char stem[TKP_STEM_SIZE];
	char time[48];
	int fd = -EEXIST;

	tkp_file_stem(service, stem);
	format_time(tkp_real_ns(), time, sizeof time);
	/* A program that execs or restarts the profiler keeps its PID, so the name may be taken. */
	for (unsigned step = 1; fd == -EEXIST && step <= 1000; step++) {
		snprintf(name->text, sizeof name->text, "%s.%s.%u.%04u.tprof", stem, time,
			 (unsigned)pid, *serial);
		*serial += step;
		fd = create_locked(directory, name->text);
	}
	return fd;
}

/* In the pattern, # is a run of digits. */
static bool has_our_ending(const char *text)
{
	for (const char *pattern = ".#T#Z.#.#.tprof"; *pattern; pattern++) {
		size_t length = *pattern == '#' ? strspn(text, "0123456789") : *text == *pattern;

		if (length == 0)
			return false;
		text += length;
	}
	return !*text;
}

bool tkp_file_name_matches(const char *name, const char *stem)
{
	size_t length = strcspn(name, ".");

	return has_our_ending(name + length) &&
	       (!*stem || (strlen(stem) == length && memcmp(name, stem, length) == 0));
}
