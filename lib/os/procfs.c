#include "os/procfs.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/descriptors.h"
#include "os/sys.h"

#define TASKS "/proc/self/task"

/* This thread's descriptor for /proc/self/task, plus one so that zero means none. */
static __thread int held_tasks __attribute__((tls_model("initial-exec")));

#define FOREIGN_IDS 1024

/* In a PID namespace that has kept its parent's procfs, threads are listed under other IDs than
 * their own. Any thread stores these; relaxed, since each word stands alone. */
static struct {
	_Atomic uint64_t verdict;	   /* twice the process's ID, plus one if that is so */
	_Atomic uint64_t ids[FOREIGN_IDS]; /* a thread's own above the listed one */
} foreign;

#define LIMITS_SIZE 2048

enum limits_state {
	LIMITS_UNREAD,
	LIMITS_BEING_KEPT,
	LIMITS_KEPT,
};

/* The thread that leaves UNREAD writes the text; `state` publishes it, sequentially consistent. */
static struct {
	_Atomic enum limits_state state;
	char text[LIMITS_SIZE];
} kept_limits;

static bool is_foreign(void)
{
	uint64_t pid = (uint64_t)tkp_getpid();
	uint64_t verdict = atomic_load_explicit(&foreign.verdict, memory_order_relaxed);
	char listed[16] = "";

	if (verdict / 2 == pid)
		return verdict % 2;
	verdict = 2 * pid +
		  (TKP_SYS(SYS_readlinkat, AT_FDCWD, "/proc/self", listed, sizeof listed - 1) > 0 &&
		   strtoull(listed, NULL, 10) != pid);
	for (size_t at = 0; verdict % 2 && at < FOREIGN_IDS; at++)
		atomic_store_explicit(&foreign.ids[at], 0, memory_order_relaxed);
	atomic_store_explicit(&foreign.verdict, verdict, memory_order_relaxed);
	return verdict % 2;
}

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

static int open_listed(pid_t listed, const char *file)
{
	char path[64];

	snprintf(path, sizeof path, "%s%d/%s", held_tasks ? "" : TASKS "/", listed, file);
	return tkp_open_at(held_tasks ? held_tasks - 1 : AT_FDCWD, path, O_RDONLY);
}

/* The last number on the line is the ID in the thread's own namespace. 0 if it is gone. */
static pid_t own_id_of(pid_t listed)
{
	static const char key[] = "\nNSpid:";
	char status[8192];
	char *at = tkp_read_and_close(open_listed(listed, "status"), status, sizeof status) > 0
			   ? strstr(status, key)
			   : NULL;
	pid_t tid = 0;

	for (at = at ? at + strlen(key) : NULL; at && *at == '\t';)
		tid = (pid_t)strtol(at, &at, 10);
	atomic_store_explicit(&foreign.ids[(uint32_t)tid % FOREIGN_IDS],
			      (uint64_t)tid << 32 | (uint32_t)listed, memory_order_relaxed);
	return tid;
}

static void learn_id(void *unused, const char *name)
{
	(void)unused;
	if (*name != '.')
		own_id_of((pid_t)strtol(name, NULL, 10));
}

/* 0 if it is not known. */
static pid_t cached_listed_id(pid_t tid)
{
	uint64_t pair = atomic_load_explicit(&foreign.ids[(uint32_t)tid % FOREIGN_IDS],
					     memory_order_relaxed);

	return (pid_t)(pair >> 32) == tid ? (pid_t)pair : 0;
}

static pid_t listed_id_of(pid_t tid)
{
	int fd;

	if (!is_foreign())
		return tid;
	if (cached_listed_id(tid))
		return cached_listed_id(tid);
	/* The held descriptor may be in the middle of a listing. */
	fd = held_tasks ? tkp_open_at(held_tasks - 1, ".", O_RDONLY | O_DIRECTORY) : open_tasks();
	if (fd >= 0)
		tkp_list_directory(fd, learn_id, NULL);
	tkp_close(fd);
	return cached_listed_id(tid);
}

int tkp_task_open(pid_t tid, const char *file)
{
	return open_listed(listed_id_of(tid), file);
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
	bool translates;
};

static void visit_task(void *context, const char *name)
{
	const struct task_visitor *visitor = context;
	long tid = strtol(name, NULL, 10);

	if (tid > 0 && visitor->translates)
		tid = own_id_of((pid_t)tid);
	if (tid > 0)
		visitor->visit(visitor->context, (pid_t)tid);
}

int tkp_task_list(void (*visit)(void *context, pid_t tid), void *context)
{
	struct task_visitor visitor = { visit, context, is_foreign() };
	int fd = held_tasks ? held_tasks - 1 : open_tasks();
	int error = fd < 0 ? fd : tkp_list_directory(fd, visit_task, &visitor);

	if (!held_tasks)
		tkp_close(fd);
	return error;
}

bool tkp_name_of_comm(const char *text, long length, char name[static TKP_THREAD_NAME_SIZE])
{
	size_t kept;

	if (length <= 0)
		return false;
	kept = tkp_min((size_t)length, TKP_THREAD_NAME_SIZE) - 1;
	memcpy(name, text, kept);
	name[kept] = '\0';
	return true;
}

const char *tkp_stat_field(const char *stat, int number)
{
	/* Field 2 is the thread's name, which may hold anything. */
	const char *at = strrchr(stat, ')');

	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : NULL;
}

uint64_t tkp_stat_start_ns(const char *stat)
{
	const char *ticks = tkp_stat_field(stat, 22);
	struct timespec uptime = { 0 };

	if (!ticks || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
		return 0;
	return tkp_real_ns() - (uint64_t)uptime.tv_sec * TKP_SECOND - (uint64_t)uptime.tv_nsec +
	       tkp_mul_div(strtoull(ticks, NULL, 10), TKP_SECOND, (uint64_t)sysconf(_SC_CLK_TCK));
}

bool tkp_status_switches(const char *status, uint64_t *voluntary, uint64_t *preemptions)
{
	const char *first = strstr(status, "\nvoluntary_ctxt_switches:");
	const char *second = first ? strstr(first, "\nnonvoluntary_ctxt_switches:") : NULL;

	if (!second)
		return false;
	*voluntary = strtoull(strchr(first, ':') + 1, NULL, 10);
	*preemptions = strtoull(strchr(second, ':') + 1, NULL, 10);
	return true;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
bool tkp_parse_code_mapping(const char *line, struct tkp_code_mapping *mapping)
{
	unsigned major;
	char *at;

	mapping->start = strtoull(line, &at, 16);
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 5) < 5 || at[3] != 'x')
		return false;
	mapping->offset = strtoull(at + 5, &at, 16);
	major = (unsigned)strtoul(at, &at, 16);
	mapping->device = makedev(major, (unsigned)strtoul(at + (*at == ':'), &at, 16));
	mapping->inode = strtoull(at, &at, 10);
	mapping->path = at + strspn(at, " ");
	return true;
}

bool tkp_strip_deleted(char *path)
{
	static const char suffix[] = " (deleted)";
	size_t kept = tkp_sat_sub(strlen(path), strlen(suffix));
	bool is_deleted = kept > 0 && strcmp(path + kept, suffix) == 0;

	if (is_deleted)
		path[kept] = '\0';
	return is_deleted;
}

void tkp_limits_forget(void)
{
	atomic_store(&kept_limits.state, LIMITS_UNREAD);
}

/* Returns the kept text, or `text` filled. It is empty without procfs. */
static const char *read_limits(char text[static LIMITS_SIZE])
{
	enum limits_state state = LIMITS_UNREAD;

	if (atomic_load(&kept_limits.state) == LIMITS_KEPT)
		return kept_limits.text;
	if (tkp_read_file("/proc/self/limits", text, LIMITS_SIZE) > 0 &&
	    atomic_compare_exchange_strong(&kept_limits.state, &state, LIMITS_BEING_KEPT)) {
		tkp_text_copy(kept_limits.text, LIMITS_SIZE, text);
		atomic_store(&kept_limits.state, LIMITS_KEPT);
	}
	return text;
}

uint64_t tkp_soft_limit(const char *label, uint64_t fallback)
{
	char text[LIMITS_SIZE];
	const char *line = strstr(read_limits(text), label);
	uint64_t limit;
	char *end;

	if (!line)
		return fallback;
	limit = strtoull(line + strlen(label), &end, 10);
	return end == line + strlen(label) ? UINT64_MAX : limit;
}

bool tkp_may_be_filtered(void)
{
	char status[8192];

	tkp_read_file("/proc/thread-self/status", status, sizeof status);
	return !strstr(status, "\nSeccomp:\t0");
}
