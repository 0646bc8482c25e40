/* The procfs files that each look reads. Opening one costs more than reading it, so those of a few
 * threads stay open. */
#ifndef TOOL_ATTACH_LOOK_FILES_H
#define TOOL_ATTACH_LOOK_FILES_H

#include "attach/process.h"

enum look_file {
	LOOK_SCHEDSTAT,
	LOOK_SYSCALL,
	LOOK_STACK,
	LOOK_FILES
};

#define LOOK_FILES_HELD ((size_t)8 * LOOK_FILES)

/* As process_read_thread_file(). */
long look_file_read(const struct attached_process *process, pid_t tid, enum look_file file,
		    char *text, size_t size);
/* Those of all its threads if `tid` is 0. */
void look_files_close(const struct attached_process *process, pid_t tid);

#endif
