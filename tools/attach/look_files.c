#include "attach/look_files.h"

struct held_file {
	const struct attached_process *process; /* or NULL if none is held */
	pid_t tid;
	int fd;
};

static const char *const names[LOOK_FILES] = {
	[LOOK_SCHEDSTAT] = "schedstat",
	[LOOK_SYSCALL] = "syscall",
	[LOOK_STACK] = "stack",
};

static struct held_file held_files[LOOK_FILES_HELD];

static struct held_file *place_of(pid_t tid, enum look_file file)
{
	return &held_files[((size_t)tid * LOOK_FILES + file) % LOOK_FILES_HELD];
}

static void release(struct held_file *held)
{
	if (held->process)
		close(held->fd);
	held->process = NULL;
}

long look_file_read(const struct attached_process *process, pid_t tid, enum look_file file,
		    char *text, size_t size)
{
	struct held_file *held = place_of(tid, file);
	long length;

	if (held->process != process || held->tid != tid) {
		int fd;

		release(held);
		fd = process_open_thread_file(process, tid, names[file]);
		if (fd < 0) {
			*text = '\0';
			return fd;
		}
		*held = (struct held_file){ process, tid, fd };
	}
	length = tkp_read_text(held->fd, text, size);
	/* The file stays with a thread that has gone, though another may get its ID. */
	if (length <= 0)
		release(held);
	return length;
}

void look_files_close(const struct attached_process *process, pid_t tid)
{
	for (struct held_file *held = held_files; held < held_files + LOOK_FILES_HELD; held++) {
		if (held->process == process && (!tid || held->tid == tid))
			release(held);
	}
}
