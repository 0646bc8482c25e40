/* What LD_PRELOAD adds for a program that does not know of the profiler: it flushes before the
 * calls that would lose samples, and suspends our threads around the calls that extra threads would
 * break. */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <tickprof.h>

#include "preload/wrapper.h"
#include "source/preload_hooks.h"

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

#define TICKS_WORTH_A_FILE 4

void (*const tickprof_preload_target)(void) = tickprof_preload_before_filter;

struct capabilities {
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

/* Our threads' capabilities. They start as the host's, and follow its plain changes of user. */
static struct capabilities ours;

static struct capabilities read_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct capabilities found = { 0 };

	syscall(SYS_capget, &header, found.sets);
	return found;
}

/* Without memcmp, in which MemorySanitizer would take what the kernel wrote for uninitialised. */
static bool are_equal(const struct capabilities *a, const struct capabilities *b)
{
	for (int at = 0; at < _LINUX_CAPABILITY_U32S_3; at++) {
		if (a->sets[at].effective != b->sets[at].effective ||
		    a->sets[at].permitted != b->sets[at].permitted ||
		    a->sets[at].inheritable != b->sets[at].inheritable)
			return false;
	}
	return true;
}

__attribute__((constructor)) static void note_capabilities(void)
{
	int host_errno = errno;

	ours = read_capabilities();
	errno = host_errno;
}

/* The host threads that need ours suspended. The last one to finish resumes them. */
static atomic_uint suspenders;
static atomic_bool suspended;

enum precaution {
	NONE,
	FOLLOWING, /* our threads make the same change */
	SUSPENDED,
};

static enum precaution suspend_if(bool needed)
{
	if (!needed)
		return NONE;
	atomic_fetch_add(&suspenders, 1);
	if (tickprof_suspend() != -EALREADY)
		atomic_store(&suspended, true);
	return SUSPENDED;
}

/* glibc makes every thread change its IDs, and aborts if they do not all succeed or all fail. */
static enum precaution before_change_of_ids(void)
{
	static _Atomic pid_t flushed;
	int host_errno = errno;
	struct capabilities hosts = read_capabilities();
	bool alike = are_equal(&hosts, &ours) && prctl(PR_GET_SECUREBITS) <= 0;

	/* Afterwards it may be too late to make a file. */
	if (alike && geteuid() == 0 && atomic_exchange(&flushed, getpid()) != getpid())
		tickprof_flush();
	errno = host_errno;
	return alike ? FOLLOWING : suspend_if(true);
}

static int after_call(enum precaution precaution, int result)
{
	if (precaution == SUSPENDED && atomic_fetch_sub(&suspenders, 1) == 1 &&
	    atomic_exchange(&suspended, false))
		tickprof_resume();
	if (precaution != NONE)
		note_capabilities();
	return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` is a list in its own parentheses */
#define AROUND(name, parameters, arguments, before)                                                \
	WRAPPER(int, name, parameters)                                                             \
	{                                                                                          \
		enum precaution precaution = (tickprof_preload_finish_start(), before);            \
                                                                                                   \
		return after_call(precaution, NEXT(name) arguments);                               \
	}
#define ID_CHANGE(name, parameters, arguments)                                                     \
	AROUND(name, parameters, arguments, before_change_of_ids())

ID_CHANGE(setuid, (uid_t user), (user))
ID_CHANGE(seteuid, (uid_t user), (user))
ID_CHANGE(setreuid, (uid_t real, uid_t effective), (real, effective))
ID_CHANGE(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
ID_CHANGE(setgid, (gid_t group), (group))
ID_CHANGE(setegid, (gid_t group), (group))
ID_CHANGE(setregid, (gid_t real, gid_t effective), (real, effective))
ID_CHANGE(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
ID_CHANGE(setgroups, (size_t count, const gid_t *groups), (count, groups))
ID_CHANGE(initgroups, (const char *user, gid_t group), (user, group))

AROUND(unshare, (int flags), (flags),
       suspend_if(flags &(CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)))
AROUND(setns, (int fd, int type), (fd, type),
       suspend_if(type == 0 || type & (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME)))

AROUND(chroot, (const char *path), (path), NONE)
/* Modules must be listed before one goes, or its captures would be named after the next there. */
AROUND(dlclose, (void *handle), (handle), NONE)

/* A shell's child that only goes on to exec has nothing worth a file, and the next program counts
 * its CPU time. */
static void flush_before_exec(void)
{
	struct tickprof_stats stats = TICKPROF_STATS_INIT;
	struct timespec used = { 0 };

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	if (tickprof_stats_get(&stats) == 0 && stats.running &&
	    (used.tv_sec > 0 || used.tv_nsec >= TKP_START_UP_CPU_MAX_NS ||
	     stats.ticks > TICKS_WORTH_A_FILE))
		tickprof_flush();
}

#define EXEC(name, parameters, arguments)                                                          \
	WRAPPER(int, name, parameters)                                                             \
	{                                                                                          \
		flush_before_exec();                                                               \
		return NEXT(name) arguments;                                                       \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

EXEC(execv, (const char *path, char *const argv[]), (path, argv))
EXEC(execvp, (const char *file, char *const argv[]), (file, argv))
EXEC(execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp))
EXEC(execvpe, (const char *file, char *const argv[], char *const envp[]), (file, argv, envp))

WRAPPER(void, _exit, (int status))
{
	struct tickprof_stats stats = TICKPROF_STATS_INIT;

	if (!tickprof_preload_before_exit() && tickprof_stats_get(&stats) == 0 && stats.running &&
	    (stats.ticks > 0 || tickprof_preload_wants_threads()))
		tickprof_flush();
	NEXT(_exit)(status);
	__builtin_unreachable();
}
