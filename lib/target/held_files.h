/* Threads' files in procfs that stay open between reads, since opening costs more than reading. */
#ifndef TKP_TARGET_HELD_FILES_H
#define TKP_TARGET_HELD_FILES_H

#include "target/target.h"

/* Zeroed, it holds none. One thread uses it. */
struct tkp_held_files {
	unsigned count;
};

/* As tkp_target_read_text(). `held_fd` is the file's descriptor plus one, or 0 if it is not held.
 */
long tkp_held_file_read(struct tkp_held_files *files, const struct tkp_target *target, pid_t tid,
			const char *name, int *held_fd, char *text, size_t size);
void tkp_held_file_close(struct tkp_held_files *files, int *held_fd);

#endif
