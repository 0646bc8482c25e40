#include "common/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/fail.h"
#include "tprof/format.h"

#define STANDARD_OUTPUT "standard output"

static const char *final_path = STANDARD_OUTPUT;
static char *draft_path;

static void remove_draft(void)
{
	if (draft_path)
		unlink(draft_path);
}

/* "export -o *.tprof" would otherwise destroy the first profile. */
static bool holds_profile(const char *path)
{
	char start[TKP_MARKER_SIZE];
	FILE *file = fopen(path, "rbe");
	bool found = file && fread(start, sizeof start, 1, file) == 1 &&
		     memcmp(start, TKP_MARKER, sizeof start) == 0;

	if (file)
		fclose(file);
	return found;
}

static FILE *open_draft(const char *path, mode_t mode)
{
	int fd;

	draft_path = format_text("%s.XXXXXX", path);
	fd = mkostemp(draft_path, O_CLOEXEC);
	if (fd < 0)
		return NULL;
	atexit(remove_draft);
	fchmod(fd, mode);
	return fdopen(fd, "w");
}

FILE *output_open(const char *path)
{
	mode_t mask = umask(0);
	struct stat status;
	FILE *out;

	umask(mask);
	if (!path || strcmp(path, "-") == 0)
		return stdout;
	final_path = path;
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && holds_profile(path))
		fail("%s is a profile; not overwriting it", path);
	if (lstat(path, &status) != 0)
		out = open_draft(path, 0666 & ~mask);
	else if (S_ISREG(status.st_mode))
		out = open_draft(path, status.st_mode & 0777);
	else
		out = fopen(path, "we");
	if (!out)
		fail("cannot write %s: %s", path, strerror(errno));
	return out;
}

void output_check(const char *path)
{
	struct stat status;

	/* Opening a pipe or a link has side effects, so they are not checked. */
	if (!path || strcmp(path, "-") == 0 ||
	    (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)))
		return;
	fclose(output_open(path));
	remove_draft();
	free(draft_path);
	draft_path = NULL;
	final_path = STANDARD_OUTPUT;
}

void output_close(FILE *out)
{
	if (fflush(out) != 0 || ferror(out) || (out != stdout && fclose(out) != 0) ||
	    (draft_path && rename(draft_path, final_path) != 0))
		fail("cannot write %s: %s", final_path, strerror(errno));
	free(draft_path);
	draft_path = NULL;
	final_path = STANDARD_OUTPUT;
}
