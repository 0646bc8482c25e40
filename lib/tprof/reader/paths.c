/* Expands the paths that a user names into the catalog's inputs. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "tprof/reader/catalog.h"

#define SPOOL_MAX (8 * TKP_GIB)
#define SPOOL_GAP_MAX (32 * TKP_MIB)
/* The time that a writer is given to lock the file that it has made. */
#define LOCKING_NS (100 * TKP_MS)

static int make_spool(struct tkp_catalog *catalog)
{
	const char *directory = secure_getenv("TMPDIR");
	char path[PATH_MAX];
	int error;
	int fd;

	snprintf(path, sizeof path, "%s/tickprof-XXXXXX",
		 directory && *directory ? directory : P_tmpdir);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0) {
		unlink(path);
		catalog->spool = fdopen(fd, "w+");
	}
	if (catalog->spool)
		return 0;
	error = errno;
	if (fd >= 0)
		close(fd);
	return tkp_catalog_fail(catalog, -error, "cannot make %s: %s (see TMPDIR)", path,
				strerror(error));
}

static int copy_to_spool(struct tkp_catalog *catalog, struct tkp_input_file *input, gzFile gz)
{
	char block[64 * TKP_KIB];
	uint64_t marker_at = 0;
	int status;
	int size;

	while ((size = gzread(gz, block, sizeof block)) > 0) {
		if (memmem(block, (size_t)size, TKP_MARKER, TKP_MARKER_SIZE))
			marker_at = input->size;
		if (input->size - marker_at > SPOOL_GAP_MAX)
			break;
		if (input->size > SPOOL_MAX)
			return tkp_catalog_fail(catalog, -EFBIG,
						"%s: more than 8 GiB; unpack it to a file first",
						input->name);
		if (fwrite(block, 1, (size_t)size, catalog->spool) != (size_t)size)
			break;
		input->size += (uint64_t)size;
	}
	if (ferror(catalog->spool) || fflush(catalog->spool) != 0)
		return tkp_catalog_fail(catalog, -errno, "%s: cannot make a temporary copy: %s",
					input->name, strerror(errno));
	gzerror(gz, &status);
	if (status != Z_OK || (size > 0 && marker_at > 0))
		tkp_catalog_warn(catalog, "%s: unreadable after %llu bytes; the rest is lost",
				 input->name, (unsigned long long)input->size);
	return 0;
}

static gzFile open_stream(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	gzFile gz = copy < 0 ? NULL : gzdopen(copy, "rb");

	if (!gz && copy >= 0)
		close(copy);
	return gz;
}

static int spool(struct tkp_catalog *catalog, struct tkp_input_file *input, int fd)
{
	int error = catalog->spool ? 0 : make_spool(catalog);
	gzFile gz;

	if (error)
		return error;
	gz = open_stream(fd);
	if (!gz)
		return tkp_catalog_fail(catalog, -errno, "%s: %s", input->name, strerror(errno));
	input->spooled = true;
	input->base = (uint64_t)ftello(catalog->spool);
	input->size = 0;
	error = copy_to_spool(catalog, input, gz);
	gzclose(gz);
	return error;
}

static bool is_gzipped(int fd)
{
	char start[2];

	return pread(fd, start, sizeof start, 0) == sizeof start &&
	       memcmp(start, "\x1f\x8b", 2) == 0;
}

static void wait_for_locking(const struct stat *status)
{
	struct timespec now = { 0 };
	uint64_t age_ns;

	clock_gettime(CLOCK_REALTIME, &now);
	age_ns = ((uint64_t)now.tv_sec - (uint64_t)status->st_mtim.tv_sec) * TKP_SECOND +
		 (uint64_t)(now.tv_nsec - status->st_mtim.tv_nsec);
	if (age_ns < LOCKING_NS)
		nanosleep(&(struct timespec){ .tv_nsec = (long)(LOCKING_NS - age_ns) }, NULL);
}

/* A writer holds its file's lock, so an empty file without one will never get its samples. */
static bool is_empty_and_abandoned(int fd)
{
	struct stat status;
	bool abandoned;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > 0)
		return false;
	wait_for_locking(&status);
	if (flock(fd, LOCK_SH | LOCK_NB) != 0)
		return false;
	abandoned = fstat(fd, &status) == 0 && status.st_size == 0 && status.st_nlink > 0;
	flock(fd, LOCK_UN);
	return abandoned;
}

static int add_input(struct tkp_catalog *catalog, const char *name, int fd, bool can_reopen)
{
	struct tkp_input_file input = { .name = strdup(name) };
	struct stat status;
	int error = 0;

	if (!input.name || tkp_array_grow(&catalog->inputs, catalog->input_count, sizeof input)) {
		free(input.name);
		return tkp_catalog_fail(catalog, -ENOMEM, "out of memory");
	}
	if (can_reopen && is_empty_and_abandoned(fd))
		tkp_catalog_warn(catalog, "%s: empty, and its writer is gone; its samples are lost",
				 name);
	if (can_reopen && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && !is_gzipped(fd))
		input.size = (uint64_t)status.st_size;
	else
		error = spool(catalog, &input, fd);
	catalog->inputs[catalog->input_count++] = input;
	return error ? error
		     : tkp_catalog_index(catalog, input.spooled ? fileno(catalog->spool) : fd);
}

static bool starts_like_profile(int fd)
{
	char start[TKP_MARKER_SIZE];
	gzFile gz = open_stream(fd);
	bool found = gz && gzread(gz, start, sizeof start) == sizeof start &&
		     memcmp(start, TKP_MARKER, sizeof start) == 0;

	if (gz)
		gzclose(gz);
	lseek(fd, 0, SEEK_SET);
	return found;
}

static bool is_named_like_profile(const char *name)
{
	const char *ending = strstr(name, ".tprof");

	return ending && (strcmp(ending, ".tprof") == 0 || strcmp(ending, ".tprof.gz") == 0);
}

static void pass_over_unopened(struct tkp_catalog *catalog, const FTSENT *entry, int error)
{
	/* A listed file may have been pruned by a writer since. */
	if (error == ENOENT)
		return;
	catalog->summary.unopened++;
	tkp_catalog_warn(catalog, "%s: %s", entry->fts_path, strerror(error));
}

/* In a directory, one bad file must not hide the others. */
static int add_entry(struct tkp_catalog *catalog, const FTSENT *entry)
{
	bool named = is_named_like_profile(entry->fts_name);
	int fd = open(entry->fts_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int error = 0;

	if (fd < 0) {
		if (named)
			pass_over_unopened(catalog, entry, errno);
		return 0;
	}
	if (named || starts_like_profile(fd))
		error = add_input(catalog, entry->fts_path, fd, true);
	close(fd);
	if (error != -EBADMSG)
		return error;
	tkp_catalog_warn(catalog, "%s: not a tickprof profile; passed over", entry->fts_path);
	return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int add_directory(struct tkp_catalog *catalog, const char *path)
{
	char *roots[] = { (char *)path, NULL };
	FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
	const FTSENT *entry;
	int error = 0;

	if (!walk)
		return tkp_catalog_fail(catalog, -errno, "%s: %s", path, strerror(errno));
	while (!error && (entry = fts_read(walk))) {
		if (entry->fts_info == FTS_F)
			error = add_entry(catalog, entry);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
			 entry->fts_info == FTS_NS)
			pass_over_unopened(catalog, entry, entry->fts_errno);
	}
	fts_close(walk);
	return error;
}

int tkp_catalog_add_path(struct tkp_catalog *catalog, const char *path)
{
	struct stat status;
	int error;

	if (strcmp(path, "-") == 0) {
		path = "standard input";
		error = add_input(catalog, path, STDIN_FILENO, false);
	} else {
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			return tkp_catalog_fail(catalog, -errno, "%s: %s", path, strerror(errno));
		error = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)
				? add_directory(catalog, path)
				: add_input(catalog, path, fd, true);
		close(fd);
	}
	if (error == -EBADMSG)
		tkp_catalog_fail(catalog, error, "%s: not a tickprof profile", path);
	return error;
}
