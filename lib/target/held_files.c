#include "target/held_files.h"

#include "os/descriptors.h"

#define FILES_MAX 256

long tkp_held_file_read(struct tkp_held_files *files, const struct tkp_target *target, pid_t tid,
			const char *name, int *held_fd, char *text, size_t size)
{
	if (!*held_fd && tkp_has_own_descriptors() && files->count < FILES_MAX) {
		int fd = target->open_thread_file(target, tid, name);

		if (fd < 0)
			return fd;
		*held_fd = fd + 1;
		files->count++;
	}
	return *held_fd ? tkp_read_text(*held_fd - 1, text, size)
			: tkp_target_read_text(target, tid, name, text, size);
}

void tkp_held_file_close(struct tkp_held_files *files, int *held_fd)
{
	if (!*held_fd)
		return;
	tkp_close(*held_fd - 1);
	*held_fd = 0;
	files->count--;
}
