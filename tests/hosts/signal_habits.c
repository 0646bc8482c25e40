/* What programs commonly do with handlers and masks, done to the signal that we use. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>

#include "host.h"

static sighandler_t former;
static atomic_uint calls;

static void count_and_chain(int number)
{
	calls++;
	if (former != SIG_DFL && former != SIG_IGN)
		former(number);
}

__attribute__((noinline)) static void works_afterwards(void)
{
	spin(300 * TKP_MS);
	__asm__ volatile("");
}

SCENARIO(chains_to_the_former_handler)
{
	struct sigaction seen;

	spin(20 * TKP_MS);
	CHECK(sigaction(SIGURG, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
	former = signal(SIGURG, count_and_chain);
	CHECK(former == SIG_DFL && raise(SIGURG) == 0);
	spin(100 * TKP_MS);
	CHECK(calls == 1);
}

SCENARIO(saves_and_restores_the_handler)
{
	spin(20 * TKP_MS);
	signal(SIGURG, signal(SIGURG, SIG_IGN));
	works_afterwards();
}

SCENARIO(jumps_out_of_a_mask)
{
	sigjmp_buf place;
	sigset_t all;

	if (!sigsetjmp(place, 1)) {
		sigfillset(&all);
		pthread_sigmask(SIG_BLOCK, &all, NULL);
		siglongjmp(place, 1);
	}
	works_afterwards();
}

/* No wrapper starts it, and it sleeps until its timer is made, so it has no shadow stack. */
static int take_the_signal(void *unused)
{
	uint64_t ticks;

	(void)unused;
	rest(100 * TKP_MS);
	signal(SIGURG, count_and_chain);
	ticks = stats().ticks;
	UNTIL (stats().ticks > ticks + 20)
		rest(TKP_MS);
	calls = 0;
	spin(200 * TKP_MS);
	return 0;
}

SCENARIO(takes_the_signal_from_a_c11_thread)
{
	thrd_t thread;

	CHECK(thrd_create(&thread, take_the_signal, NULL) == thrd_success);
	CHECK(thrd_join(thread, NULL) == thrd_success);
	CHECK(calls == 0);
}

static void *fork_without_handlers(void *unused)
{
	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (child > 0)
		CHECK(wait_for(child) == 0);
	return unused;
}

SCENARIO(raw_child_ends_its_thread)
{
	CHECK(pthread_join(start_thread(fork_without_handlers, NULL), NULL) == 0);
}

static void *work_briefly(void *unused)
{
	spin(20 * TKP_MS);
	return unused;
}

SCENARIO(filters_its_own_calls)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_timer_create, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { TKP_COUNT(rules), rules };

	spin(20 * TKP_MS);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
	CHECK(pthread_join(start_thread(work_briefly, NULL), NULL) == 0);
	works_afterwards();
}

/* Linux numbers a process's timers in turn, so the ID tells how many have been made. */
SCENARIO(keeps_its_timer)
{
	struct sigevent event = { .sigev_notify = SIGEV_NONE };
	int timer;

	works_afterwards();
	CHECK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0);
	CHECK(timer < 6);
}
