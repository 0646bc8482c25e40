#include "attach/refusals.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "attach/log.h"
#include "os/procfs.h"

#define PF_KTHREAD 0x200000

__attribute__((format(printf, 1, 2))) static const char *say(const char *format, ...)
{
	static char text[400];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	return text;
}

static long read_number(const char *path)
{
	char text[32];

	return tkp_read_file(path, text, sizeof text) > 0 ? strtol(text, NULL, 10) : 0;
}

static long read_of(pid_t pid, const char *name, char *text, size_t size)
{
	char path[48];

	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	return tkp_read_file(path, text, size);
}

static long first_number(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtol(line + strlen(label), NULL, 10) : -1;
}

const char *refusal_of_process(pid_t pid)
{
	char status[4096];
	char text[1024];
	long user;

	if (read_of(pid, "status", status, sizeof status) <= 0 ||
	    read_of(pid, "stat", text, sizeof text) <= 0) {
		if (kill(pid, 0) != 0 && errno == ESRCH)
			return "there is no such process; for one in a container, give the ID that it has outside";
		return "/proc does not show it; mount /proc for this PID namespace and without hidepid, or run as root";
	}
	if (first_number(status, "\nTgid:") != pid)
		return say("it is a thread; give its process, %ld, and then report --thread %d",
			   first_number(status, "\nTgid:"), pid);
	if (pid == getpid())
		return "it is this recorder";
	if (strtoul(tkp_stat_field(text, 9), NULL, 10) & PF_KTHREAD)
		return "it is a thread of the kernel, which has no program";
	if (*tkp_stat_field(text, 3) == 'Z' && first_number(status, "\nThreads:") <= 1)
		return "it has ended";
	if (read_of(pid, "schedstat", text, sizeof text) <= 0)
		return "this kernel has no /proc/PID/schedstat, which needs CONFIG_SCHED_INFO";
	if (read_of(pid, "maps", text, sizeof text) >= 0)
		return NULL;
	user = first_number(status, "\nUid:");
	if (user != getuid())
		return say(
			"it belongs to another user (ID %ld); run as that user, or as root with CAP_SYS_PTRACE",
			user);
	return "it is not dumpable, as after a change of user, or has privileges that we lack; run as root";
}

const char *refusal_of_events(long error, int level_needed)
{
	long level = read_number("/proc/sys/kernel/perf_event_paranoid");

	if (error == -ENOMEM)
		return "its buffers are over the limit on locked memory; raise ulimit -l or kernel.perf_event_mlock_kb";
	if (error == -EMFILE || error == -ENFILE)
		return "it takes a descriptor for each thread and CPU; raise ulimit -n";
	if (error == -EACCES && level > level_needed)
		return say(
			"kernel.perf_event_paranoid is %ld; set it to %d, or run as root or with CAP_PERFMON",
			level, level_needed);
	if (tkp_may_be_filtered())
		return "a seccomp filter refuses perf_event_open; allow it (in Docker, with --cap-add PERFMON), or record from outside the container";
	return say(
		"perf_event_open: %s; a security policy, or a kernel without perf events, may be the cause",
		strerror((int)-error));
}

const char *refusal_of_waits(long error)
{
	long scope;

	if (error != -EPERM && error != -EACCES && error != -ENOSYS)
		return NULL;
	scope = read_number("/proc/sys/kernel/yama/ptrace_scope");
	if (scope > 0)
		return say("Yama's kernel.yama.ptrace_scope is %ld; set it to 0, or run as root",
			   scope);
	if (tkp_may_be_filtered())
		return "a seccomp filter refuses process_vm_readv; allow it (in Docker, with --cap-add SYS_PTRACE)";
	return "the process is not dumpable, or a security policy protects it; run as root";
}

void refusal_note_hidden_waits(long error)
{
	static bool is_given;

	if (is_given || !refusal_of_waits(error))
		return;
	is_given = true;
	tkp_log("waits have no stacks: %s", refusal_of_waits(error));
}

/* A child makes the calls, with arguments that fail, since a filter may kill for them. */
const char *refusal_by_seccomp(void)
{
	void (*on_child)(int);
	int status = 0;
	pid_t child;

	if (!tkp_may_be_filtered())
		return NULL;
	on_child = signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child == 0) {
		TKP_SYS(SYS_perf_event_open, NULL, 0, 0, -1, 0);
		TKP_SYS(SYS_process_vm_readv, 0);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	signal(SIGCHLD, on_child);
	return WIFSIGNALED(status)
		       ? "a seccomp filter kills for perf_event_open or process_vm_readv; allow both, or record from outside the container"
		       : NULL;
}
