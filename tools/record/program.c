#include "record/program.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/fail.h"
#include "record/installed.h"
#include "util/elf_notes.h"

#define GO_NOTE "\4\0\0\0Go\0"
#define SONAME "libtickprof.so.0"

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

static const struct approach inside = { RECORD_INSIDE, NULL };

struct program_facts {
	bool is_dynamic;
	bool is_go;
	bool has_library;
};

static void read_notes(int fd, const Elf64_Phdr *segment, struct program_facts *facts)
{
	uint64_t notes[512];
	size_t size;

	if (segment->p_memsz > sizeof notes ||
	    pread(fd, notes, segment->p_memsz, (off_t)segment->p_offset) !=
		    (ssize_t)segment->p_memsz)
		return;
	facts->has_library |=
		tkp_note_find((const char *)notes, segment, "tickprof", 1, &size) != NULL;
	/* Go's linker pads the name of its note, whose type is that of a build ID. */
	facts->is_go |= memmem(notes, segment->p_memsz, GO_NOTE, sizeof GO_NOTE) != NULL;
}

static bool names_library(int fd, size_t size)
{
	void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	bool found = file != MAP_FAILED && memmem(file, size, SONAME, sizeof SONAME);

	if (file != MAP_FAILED)
		munmap(file, size);
	return found;
}

static struct approach check_elf(int fd, size_t size)
{
	struct program_facts facts = { 0 };
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return inside;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return (struct approach){ RECORD_FROM_OUTSIDE, "is a 32-bit program" };
	for (unsigned index = 0; index < header.e_phnum; index++) {
		off_t offset = (off_t)(header.e_phoff + index * sizeof segment);

		if (pread(fd, &segment, sizeof segment, offset) != sizeof segment)
			return inside;
		facts.is_dynamic |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_NOTE)
			read_notes(fd, &segment, &facts);
	}
	if (facts.has_library || (facts.is_dynamic && (!facts.is_go || names_library(fd, size))))
		return inside;
	return (struct approach){ RECORD_FROM_OUTSIDE,
				  facts.is_go ? "is a Go program" : "is linked statically" };
}

static struct approach check_file(const char *path)
{
	struct approach approach;
	struct stat status;
	int fd;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return inside;
	if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	    (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
	    (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0))
		return (struct approach){
			RECORD_NOT_AT_ALL,
			"is set-uid, set-gid or has capabilities, so it ignores LD_PRELOAD, and Linux ends perf events at its exec; run a plain copy of it as the user that it needs, or attach as root with record -p"
		};
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return inside;
	approach = check_elf(fd, (size_t)status.st_size);
	close(fd);
	return approach;
}

struct approach approach_to(const char *command)
{
	char *path = find_on_path(command);
	struct approach approach = path ? check_file(path) : inside;

	free(path);
	return approach;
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
