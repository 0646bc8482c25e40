/* Scenarios about signals. */
#include <limits.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "host.h"

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

SCENARIO(short_sleeps)
{
	struct timeval timeout = { .tv_usec = 100 };
	struct epoll_event event;
	int poller = epoll_create1(0);
	int sockets[2];
	char byte;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
	CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
	for (int round = 0; round < 3000; round++) {
		spin_in("burst", 100 * TKP_US);
		rest(20 * TKP_US);
		if (round % 30 == 0)
			CHECK(poll(NULL, 0, 1) == 0);
		if (round % 30 == 10)
			CHECK(epoll_wait(poller, &event, 1, 1) == 0);
		if (round % 100 == 20)
			CHECK(recv(sockets[0], &byte, 1, 0) < 0 && errno == EAGAIN);
	}
}

/* With every signal blocked, one that we sent would be read here. */
SCENARIO(reads_signals)
{
	struct signalfd_siginfo info;
	sigset_t all;
	int fd;

	sigfillset(&all);
	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	if (*argument)
		CHECK(tickprof_start(NULL) == 0);
	fd = signalfd(-1, &all, 0);
	for (int round = 0; round < 400; round++) {
		CHECK(kill(getpid(), SIGTERM) == 0);
		spin_in("masked", TKP_MS);
		CHECK(read(fd, &info, sizeof info) == sizeof info && info.ssi_signo == SIGTERM);
	}
	CHECK(sigpending(&all) == 0 && (!*argument || sigisemptyset(&all)));
}

static atomic_uint own_signals;
static atomic_uint foreign_signals;

static void count_signal(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)context;
	if (info->si_code == SI_TIMER)
		foreign_signals++;
	else
		own_signals++;
}

SCENARIO(owns_sigprof)
{
	struct sigaction action = { .sa_sigaction = count_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	struct itimerval often = { { 0, 1000 }, { 0, 1000 } };
	struct sigaction current;
	unsigned foreign;

	if (strcmp(argument, "after") == 0) {
		CHECK(tickprof_start(NULL) == 0);
		work_visibly("before_handler");
	}
	CHECK(sigaction(SIGPROF, &action, NULL) == 0 && setitimer(ITIMER_PROF, &often, NULL) == 0);
	tickprof_start(NULL);
	do {
		foreign = foreign_signals;
		spin_in("with_handler", 150 * TKP_MS);
	} while (foreign != foreign_signals);
	CHECK(own_signals > 5 && (foreign == 0 || strcmp(argument, "after") == 0));
	CHECK(tickprof_stop() == 0);
	CHECK(sigaction(SIGPROF, NULL, &current) == 0 && current.sa_sigaction == count_signal);
}

static void work_in_handler(int number)
{
	(void)number;
	spin(20 * TKP_US);
	own_signals++;
}

static void *work_at_stack_end(void *unused)
{
	pthread_attr_t attributes;
	size_t size;
	void *low;

	CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
	CHECK(pthread_attr_getstack(&attributes, &low, &size) == 0);
	pthread_attr_destroy(&attributes);
	spin_in("warm_up", TKP_MS);
	*(volatile char *)__builtin_alloca((size_t)((char *)&size - (char *)low) - 2 * TKP_KIB) = 0;
	spin_in("at_the_end", 300 * TKP_MS);
	return unused;
}

SCENARIO(small_stack)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	CHECK(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN) == 0);
	CHECK(pthread_create(&thread, &attributes, work_at_stack_end, NULL) == 0);
	pthread_join(thread, NULL);
}

/* The alternate stack has room for the host's own handler and nothing else. */
SCENARIO(small_alternate_stack)
{
	size_t size = tkp_max(getauxval(AT_MINSIGSTKSZ), 2048) + 512;
	stack_t alternate = { .ss_sp = malloc(size), .ss_size = size };
	struct sigaction action = { .sa_handler = work_in_handler, .sa_flags = SA_ONSTACK };

	spin(TKP_US);
	CHECK(sigaltstack(&alternate, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	spin_in("outside_handler", 100 * TKP_MS);
	while (own_signals < 3000)
		raise(SIGUSR1);
	CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
	free(alternate.ss_sp);
}

static sigjmp_buf out_of_handler;

static void push_in_handler(int number)
{
	TICKPROF_SCOPE("handler");

	(void)number;
	tickprof_push(tickprof_method_register("in_handler", NULL, own_signals % 512));
	tickprof_label_set("handler", NULL);
	tickprof_pop();
	if (++own_signals % 16 == 0 && *argument)
		siglongjmp(out_of_handler, 1);
}

SCENARIO(pushes_in_handler)
{
	TICKPROF_SCOPE("root");
	struct itimerval often = { { 0, 50 }, { 0, 50 } };
	const tickprof_method_id inner = tickprof_method_register("inner", NULL, 0);

	if (!sigsetjmp(out_of_handler, 1)) {
		CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = push_in_handler },
				NULL) == 0);
		CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
	}
	tickprof_pop_to(1);
	while (own_signals < 6000) {
		tickprof_push(inner);
		CHECK(tickprof_depth() == 2 && (uint32_t)tickprof_abi_self->frames[1] == inner);
		tickprof_label_set("key", "value");
		tickprof_pop();
	}
	signal(SIGALRM, SIG_IGN);
	tickprof_pop_to(1);
	work_visibly("afterwards");
	work_visibly("afterwards");
}
