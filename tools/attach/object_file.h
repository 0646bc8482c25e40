/* The files of other processes' programs and libraries. Each is open for as long as any of them
 * maps it, so that an upgrade or the end of a container cannot put it out of reach. */
#ifndef TOOL_ATTACH_OBJECT_FILE_H
#define TOOL_ATTACH_OBJECT_FILE_H

#include "attach/events.h"

#define VDSO_PATH "/[vdso]"

/* What a process's files are reached through. */
struct file_routes {
	int proc_fd; /* its directory in procfs, or -1 */
	int root_fd; /* or -1 */
};

/* A descriptor that the caller must release, or -1, which the other calls take too. `path` is the
 * mapping's, without a note that the file is deleted. */
int object_file_open(const struct file_routes *routes, const struct tkp_code_mapping *mapping,
		     const char *path);
void object_file_hold(int fd);
void object_file_release(int fd);
/* It changes when the file is overwritten in place. */
uint64_t object_file_stamp(int fd);
/* Says that a profile has stacks in it. */
void object_file_note_use(int fd, const char *build_id);
/* Calls `keep` for those in use that their paths do not lead to from here, and closes them all. */
void object_files_close(void (*keep)(const char *path, const char *build_id));

#endif
