/* What procfs says of this process. Each call fails softly where procfs is absent. */
#ifndef TKP_OS_PROCFS_H
#define TKP_OS_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include <sys/prctl.h>

#include "os/sys.h"

#define TKP_THREAD_NAME_SIZE 16

/* Async-signal-safe. On failure `name` is left as it was. */
static inline void tkp_own_thread_name(char name[TKP_THREAD_NAME_SIZE])
{
	TKP_SYS(SYS_prctl, PR_GET_NAME, name);
}

/* For a thread with a private descriptor table: opens /proc/self/task now, so that it stays
 * readable after the host changes its root. */
void tkp_tasks_hold(void);
long tkp_task_count(void);
int tkp_task_open(pid_t tid, const char *file);
long tkp_task_read(pid_t tid, const char *file, char *text, size_t size);
/* The letter that ps shows, or 0. */
char tkp_task_state(pid_t tid);
int tkp_task_list(void (*visit)(void *context, pid_t tid), void *context);

/* For what a read of a comm file gave. If that failed, it is false and `name` is left as it was. */
bool tkp_name_of_comm(const char *text, long length, char name[static TKP_THREAD_NAME_SIZE]);

/* A field of a stat file, numbered as in proc(5) and at least 3, or NULL. */
const char *tkp_stat_field(const char *stat, int number);
/* When its process started, on the real-time clock; 0 if that is not known. */
uint64_t tkp_stat_start_ns(const char *stat);

/* How often a thread has blocked and been preempted, from its status file. False if it lacks them.
 */
bool tkp_status_switches(const char *status, uint64_t *voluntary, uint64_t *preemptions);

struct tkp_code_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode; /* 0 without a file */
	const char *path;
};

/* For a line of a maps file, into which `path` then points. False unless it is executable. */
bool tkp_parse_code_mapping(const char *line, struct tkp_code_mapping *mapping);
/* Cuts off the words that procfs adds to a deleted file's path. Returns whether they were there. */
bool tkp_strip_deleted(char *path);

/* The limit on the line of /proc/self/limits with that label. Seccomp filters may forbid prlimit.
 * The file is read once, until the next function is called. */
uint64_t tkp_soft_limit(const char *label, uint64_t fallback);
/* Only while no other thread can ask for a limit. */
void tkp_limits_forget(void);

/* True if a seccomp filter is in force on the calling thread, or that cannot be ruled out. */
bool tkp_may_be_filtered(void);

#endif
