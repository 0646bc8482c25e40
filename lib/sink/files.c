#include "sink/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/sys.h"
#include "format/format.h"

#define STEM_SIZE 64
#define CANDIDATES 32
#define SECONDS_A_DAY 86400

/* The directory may be a link of the user's or of root's making, but not a stranger's. */
static int open_existing(const char *path)
{
	struct stat status = { 0 };
	char name[PATH_MAX];
	int fd;

	/* A slash at the end would have the link followed. */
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

/* The service's part of a name. Where that cannot be the service's own name, a hash keeps it
 * apart from its look-alikes. */
static void make_stem(const char *service, char stem[static STEM_SIZE])
{
	size_t length = strnlen(service, STEM_SIZE - 10);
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

int tkp_file_create(int directory, const char *service, pid_t pid, unsigned *serial,
		    struct tkp_file_name *name)
{
	char stem[STEM_SIZE];
	char time[48];
	int fd = -EEXIST;

	make_stem(service, stem);
	format_time(tkp_real_ns(), time, sizeof time);
	/* A program that execs, or stops and starts, has been here before under the same ID. */
	for (unsigned step = 1; fd == -EEXIST && step <= 1000; step++) {
		snprintf(name->text, sizeof name->text, "%s.%s.%u.%04u.tprof", stem, time,
			 (unsigned)pid, *serial);
		*serial += step;
		fd = tkp_open_at(directory, name->text, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW);
	}
	if (fd >= 0)
		TKP_SYS(SYS_flock, fd, LOCK_EX | LOCK_NB);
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

struct candidate {
	struct tkp_file_name name;
	uint64_t modified_ns;
	uint64_t size;
};

/* One pass over the directory finds the total and the oldest few files after `floor`. */
struct survey {
	int directory;
	uid_t user;
	char stem[STEM_SIZE];
	uint64_t total;
	struct candidate floor;
	size_t count;
	struct candidate oldest[CANDIDATES];
};

static bool is_older(const struct candidate *a, const struct candidate *b)
{
	return a->modified_ns != b->modified_ns ? a->modified_ns < b->modified_ns
						: strverscmp(a->name.text, b->name.text) < 0;
}

static void survey_file(void *context, const char *name)
{
	struct survey *survey = context;
	size_t stem_length = strcspn(name, ".");
	struct candidate file;
	struct stat status;
	size_t at;

	if (!has_our_ending(name + stem_length) ||
	    (*survey->stem &&
	     (strlen(survey->stem) != stem_length || memcmp(name, survey->stem, stem_length) != 0)))
		return;
	if (TKP_SYS(SYS_newfstatat, survey->directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode) || status.st_uid != survey->user)
		return;
	tkp_text_copy(file.name.text, sizeof file.name.text, name);
	file.modified_ns =
		(uint64_t)status.st_mtim.tv_sec * TKP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
	file.size = (uint64_t)status.st_size;
	survey->total += file.size;
	if (!is_older(&survey->floor, &file))
		return;
	for (at = survey->count; at > 0 && is_older(&file, &survey->oldest[at - 1]); at--) {
		if (at < CANDIDATES)
			survey->oldest[at] = survey->oldest[at - 1];
	}
	if (at < CANDIDATES)
		survey->oldest[at] = file;
	survey->count = tkp_min(survey->count + 1, CANDIDATES);
}

static bool remove_if_finished(int directory, const char *name)
{
	int fd = tkp_open_at(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	char start[TKP_MARKER_SIZE + 1];
	bool removed = fd >= 0 && tkp_read_text(fd, start, sizeof start) == TKP_MARKER_SIZE &&
		       memcmp(start, TKP_MARKER, TKP_MARKER_SIZE) == 0 &&
		       TKP_SYS(SYS_flock, fd, LOCK_SH | LOCK_NB) != -EWOULDBLOCK &&
		       TKP_SYS(SYS_unlinkat, directory, name, 0) == 0;

	tkp_close(fd);
	return removed;
}

void tkp_files_prune(int directory, const char *service, uint64_t keep_bytes)
{
	struct survey survey = { .directory = directory, .user = (uid_t)TKP_SYS(SYS_geteuid) };

	if (service)
		make_stem(service, survey.stem);
	do {
		survey.total = 0;
		survey.count = 0;
		tkp_list_directory(directory, survey_file, &survey);
		for (size_t at = 0; at < survey.count && survey.total > keep_bytes; at++) {
			survey.floor = survey.oldest[at];
			if (remove_if_finished(directory, survey.floor.name.text))
				survey.total -= survey.floor.size;
		}
	} while (survey.total > keep_bytes && survey.count == CANDIDATES);
}
