/* Scenarios in which the host takes descriptors, directories, privileges or memory away. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "host.h"

SCENARIO(closes_descriptors)
{
	struct stat status;

	work_visibly("before");
	CHECK(tickprof_flush() == 0);
	for (int fd = 3; fd < 256; fd++)
		close(fd);
	for (int fd = 3; fd < 64; fd++)
		CHECK(open("own", O_RDWR | O_CREAT | O_CLOEXEC, 0600) == fd);
	CHECK(pwrite(3, "mine", 4, 0) == 4);
	work_visibly("after");
	CHECK(tickprof_stop() == 0);
	for (int fd = 3; fd < 64; fd++)
		CHECK(fstat(fd, &status) == 0 && status.st_size == 4 &&
		      lseek(fd, 0, SEEK_CUR) == 0);
}

/* A pipe's reader sees its end only if we keep no copy of the other one. */
SCENARIO(closes_pipe)
{
	int ends[2];
	char byte;

	CHECK(pipe2(ends, O_NONBLOCK) == 0 && tickprof_start(NULL) == 0 && tickprof_flush() == 0);
	close(ends[1]);
	CHECK(read(ends[0], &byte, 1) == 0);
}

SCENARIO(drops_privileges)
{
	work_visibly("privileged");
	CHECK(tickprof_flush() == 0);
	CHECK(mkdir("jail", 0755) == 0 && chroot("jail") == 0 && chdir("/") == 0);
	CHECK(setgid(65534) == 0 && setuid(65534) == 0);
	for (int round = 0; round < 4; round++) {
		work_visibly("jailed");
		CHECK(tickprof_flush() == 0);
	}
	/* LeakSanitizer cannot do without procfs. */
	_exit(tickprof_stop());
}

/* "filtered ACTION:NUMBER,NUMBER... COMMAND..." runs the command under a seccomp filter. */
SCENARIO(filtered)
{
	struct sock_filter rules[64] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	uint32_t action = *argument == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
	struct sock_fprog program = { 1, rules };

	for (char *at = strchr(argument, ':'); *at;) {
		uint32_t number = (uint32_t)strtoul(at + 1, &at, 10);

		rules[program.len++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1);
		rules[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, action);
	}
	rules[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	CHECK(execvp(more_arguments[0], more_arguments) == 0);
}

SCENARIO(call_numbers)
{
	tell("perf_event_open", SYS_perf_event_open);
	tell("sched_setattr", SYS_sched_setattr);
	tell("sched_getattr", SYS_sched_getattr);
	tell("process_vm_readv", SYS_process_vm_readv);
	tell("close_range", SYS_close_range);
}

SCENARIO(undumpable)
{
	CHECK(getuid() != 0 || setuid(65534) == 0);
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0 && tickprof_start(NULL) == 0);
	work_visibly("work");
	rest(50 * TKP_MS);
	CHECK(prctl(PR_GET_DUMPABLE) == 0);
}

static void limit(int resource, rlim_t value, struct rlimit *before)
{
	CHECK(getrlimit((__rlimit_resource_t)resource, before) == 0);
	CHECK(setrlimit((__rlimit_resource_t)resource,
			&(struct rlimit){ value, before->rlim_max }) == 0);
}

SCENARIO(runs_out)
{
	int resource = strcmp(argument, "descriptors") == 0 ? RLIMIT_NOFILE : RLIMIT_FSIZE;
	struct rlimit before;

	limit(resource, 0, &before);
	work_visibly("starved");
	CHECK(tickprof_flush() == (resource == RLIMIT_NOFILE ? -EMFILE : -EFBIG));
	CHECK(setrlimit((__rlimit_resource_t)resource, &before) == 0);
	work_visibly("recovered");
	CHECK(tickprof_flush() == 0);
	tell("dropped", stats().dropped_samples);
}

static pthread_barrier_t no_memory;

static void *push_without_memory(void *unused)
{
	pthread_barrier_wait(&no_memory);
	spin_in("untracked", TKP_MS);
	return unused;
}

SCENARIO(out_of_memory)
{
	struct rlimit before;
	pthread_t thread;

	pthread_barrier_init(&no_memory, NULL, 2);
	spin_in("tracked", TKP_MS);
	thread = start_thread(push_without_memory, NULL);
	limit(RLIMIT_AS, 0, &before);
	pthread_barrier_wait(&no_memory);
	pthread_join(thread, NULL);
	work_visibly("without_memory");
	CHECK(tickprof_flush() == 0);
	CHECK(setrlimit(RLIMIT_AS, &before) == 0);
}
