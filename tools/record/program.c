#include "record/program.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/fail.h"
#include "record/installed.h"

/* As execvp() would find it, or NULL. */
static char *find_on_path(const char *command)
{
	const char *path = getenv("PATH");

	if (strchr(command, '/'))
		return format_text("%s", command);
	for (path = path ? path : "/bin:/usr/bin"; *path; path += *path == ':') {
		int length = (int)strcspn(path, ":");
		char *candidate =
			format_text("%.*s/%s", length ? length : 1, length ? path : ".", command);

		if (access(candidate, X_OK) == 0)
			return candidate;
		free(candidate);
		path += length;
	}
	return NULL;
}

static const char *check_elf(int fd)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit program, which tickprof cannot enter";
	for (unsigned index = 0; index < header.e_phnum; index++) {
		off_t offset = (off_t)(header.e_phoff + index * sizeof segment);

		if (pread(fd, &segment, sizeof segment, offset) != sizeof segment ||
		    segment.p_type == PT_INTERP)
			return NULL;
	}
	return "is linked statically, so nothing can be preloaded into it; link it with libtickprof instead";
}

static const char *check_file(const char *path)
{
	const char *obstacle;
	struct stat status;
	int fd;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;
	if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	    (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
	    (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0))
		return "is set-uid, set-gid or has capabilities, so it ignores LD_PRELOAD; run a plain copy of it as the user that it needs";
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	obstacle = check_elf(fd);
	close(fd);
	return obstacle;
}

const char *preload_obstacle(const char *command)
{
	char *path = find_on_path(command);
	const char *obstacle = path ? check_file(path) : NULL;

	free(path);
	return obstacle;
}

/* Beside the command comes first, for a build tree and for an installation that was moved. */
char *preload_library(void)
{
	char *library = find_preload_library();

	if (!library)
		fail("cannot find " PRELOAD_LIBRARY " in " LIBDIR
		     "; was tickprof built without shared libraries?");
	if (strpbrk(library, ": "))
		fail("LD_PRELOAD cannot name %s, which has a space or a colon in it", library);
	return library;
}
