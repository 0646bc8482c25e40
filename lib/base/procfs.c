#include "base/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sys.h"

int tkp_task_open(pid_t tid, const char *file)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, file);
	return tkp_open_at(AT_FDCWD, path, O_RDONLY);
}

long tkp_task_read(pid_t tid, const char *file, char *text, size_t size)
{
	int fd = tkp_task_open(tid, file);
	long length = fd < 0 ? fd : tkp_read_text(fd, text, size);

	tkp_close(fd);
	return length;
}

bool tkp_task_name(pid_t tid, char name[static TKP_THREAD_NAME_SIZE])
{
	char text[TKP_THREAD_NAME_SIZE + 1];
	long length = tkp_task_read(tid, "comm", text, sizeof text);

	if (length <= 0)
		return false;
	text[length - 1] = '\0';
	memcpy(name, text, (size_t)length);
	return true;
}

struct task_visitor {
	void (*visit)(void *context, pid_t tid);
	void *context;
};

static void visit_task(void *context, const char *name)
{
	const struct task_visitor *visitor = context;
	long tid = strtol(name, NULL, 10);

	if (tid > 0)
		visitor->visit(visitor->context, (pid_t)tid);
}

int tkp_task_list(void (*visit)(void *context, pid_t tid), void *context)
{
	struct task_visitor visitor = { visit, context };
	int fd = tkp_open_at(AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY);
	int error = fd < 0 ? fd : tkp_list_directory(fd, visit_task, &visitor);

	tkp_close(fd);
	return error;
}

const char *tkp_stat_field(const char *stat, int number)
{
	/* Field 2 is the thread's name, which may hold anything. */
	const char *at = strrchr(stat, ')');

	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : NULL;
}

bool tkp_may_be_filtered(void)
{
	char status[8192];

	tkp_read_file("/proc/thread-self/status", status, sizeof status);
	return !strstr(status, "\nSeccomp:\t0");
}
