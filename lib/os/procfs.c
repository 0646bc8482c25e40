#include "os/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "os/descriptors.h"
#include "os/sys.h"

#define TASKS "/proc/self/task"

/* This thread's descriptor for /proc/self/task, plus one so that zero means none. */
static __thread int held_tasks __attribute__((tls_model("initial-exec")));

static int open_tasks(void)
{
	return tkp_open_at(AT_FDCWD, TASKS, O_RDONLY | O_DIRECTORY);
}

void tkp_tasks_hold(void)
{
	int fd = tkp_has_own_descriptors() ? open_tasks() : -1;

	held_tasks = fd < 0 ? 0 : fd + 1;
}

long tkp_task_count(void)
{
	struct stat status = { 0 };
	long error = held_tasks ? TKP_SYS(SYS_fstat, held_tasks - 1, &status)
				: TKP_SYS(SYS_newfstatat, AT_FDCWD, TASKS, &status, 0);

	return error ? error : (long)status.st_nlink - 2;
}

int tkp_task_open(pid_t tid, const char *file)
{
	char path[64];

	snprintf(path, sizeof path, "%s%d/%s", held_tasks ? "" : TASKS "/", tid, file);
	return tkp_open_at(held_tasks ? held_tasks - 1 : AT_FDCWD, path, O_RDONLY);
}

long tkp_task_read(pid_t tid, const char *file, char *text, size_t size)
{
	return tkp_read_and_close(tkp_task_open(tid, file), text, size);
}

char tkp_task_state(pid_t tid)
{
	char stat[1024];
	const char *state =
		tkp_task_read(tid, "stat", stat, sizeof stat) > 0 ? tkp_stat_field(stat, 3) : NULL;

	return (char)(state ? *state : 0);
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
	int fd = held_tasks ? held_tasks - 1 : open_tasks();
	int error = fd < 0 ? fd : tkp_list_directory(fd, visit_task, &visitor);

	if (!held_tasks)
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
