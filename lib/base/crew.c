#include "base/crew.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/bell.h"
#include "base/procfs.h"

#define STACK_MIN (512 * TKP_KIB)
#define DEPARTURE_POLL_NS (20 * TKP_US)

struct post {
	const char *name;
	void (*work)(void *argument); /* these two are fixed while the thread exists */
	void *argument;
	_Atomic pid_t tid; /* these two are stored by the thread */
	_Atomic pid_t last_tid;
};

/* All atomics here are sequentially consistent. */
static struct {
	struct post posts[TKP_ROLES];
	atomic_int expected;  /* hired, and yet to store a tid */
	atomic_uint turnover; /* moves on after each change of a tid */
	struct tkp_bell arrival;
	atomic_bool main_has_left;
} crew = { .posts = { [TKP_COURIER].name = "tickprof",
		      [TKP_TIMER].name = "tickprof-timer",
		      [TKP_FLUSHER].name = "tickprof-flush",
		      [TKP_KEEPER].name = "tickprof-keeper",
		      [TKP_PORTER].name = "tickprof-porter",
		      [TKP_LISTENER].name = TKP_LISTENER_NAME } };

static __thread bool on_own_thread __attribute__((tls_model("initial-exec")));

void tkp_crew_expect(int change)
{
	atomic_fetch_add(&crew.expected, change);
	tkp_bell_ring(&crew.arrival);
}

static void *serve(void *argument)
{
	struct post *post = argument;
	pid_t tid = tkp_gettid();

	on_own_thread = true;
	TKP_SYS(SYS_prctl, PR_SET_NAME, post->name);
	atomic_store(&post->last_tid, tid);
	atomic_store(&post->tid, tid);
	atomic_fetch_add(&crew.turnover, 1);
	tkp_crew_expect(-1);
	post->work(post->argument);
	/* Its successor may be here already. */
	atomic_compare_exchange_strong(&post->tid, &tid, 0);
	atomic_fetch_add(&crew.turnover, 1);
	return NULL;
}

int tkp_crew_hire(enum tkp_role role, void (*work)(void *argument), void *argument,
		  pthread_t *thread)
{
	struct post *post = &crew.posts[role];
	pthread_attr_t attributes;
	size_t stack_size = 0;
	sigset_t host_mask;
	sigset_t all;
	int error;

	post->work = work;
	post->argument = argument;
	atomic_store(&post->last_tid, 0);
	atomic_fetch_add(&crew.expected, 1);
	pthread_attr_init(&attributes);
	pthread_attr_getstacksize(&attributes, &stack_size);
	pthread_attr_setstacksize(&attributes, tkp_max(stack_size, STACK_MIN));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &host_mask);
	error = pthread_create(thread, &attributes, serve, post);
	pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
	pthread_attr_destroy(&attributes);
	if (error)
		tkp_crew_expect(-1);
	return -error;
}

void tkp_crew_await_arrivals(void)
{
	for (;;) {
		unsigned read = tkp_bell_read(&crew.arrival);

		if (atomic_load(&crew.expected) == 0)
			return;
		tkp_bell_wait(&crew.arrival, read, TKP_NEVER);
	}
}

void tkp_crew_await_departure(enum tkp_role role, uint64_t deadline_ns)
{
	pid_t tid = atomic_exchange(&crew.posts[role].last_tid, 0);
	struct tkp_bell silent = { 0 };
	uint64_t cpu_ns;

	while (tid && tkp_thread_cpu_ns(tid, &cpu_ns) && tkp_now_ns() < deadline_ns)
		tkp_bell_wait(&silent, 0, tkp_now_ns() + DEPARTURE_POLL_NS);
}

pid_t tkp_crew_tid(enum tkp_role role)
{
	return atomic_load(&crew.posts[role].tid);
}

bool tkp_crew_includes(pid_t tid)
{
	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		if (tkp_crew_tid(role) == tid)
			return true;
	}
	return false;
}

bool tkp_crew_includes_caller(void)
{
	return on_own_thread;
}

uint64_t tkp_crew_cpu_ns(enum tkp_role except)
{
	uint64_t total_ns = 0;

	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		pid_t tid = tkp_crew_tid(role);
		uint64_t cpu_ns;

		if (tid && role != except && tkp_thread_cpu_ns(tid, &cpu_ns))
			total_ns += cpu_ns;
	}
	return total_ns;
}

void tkp_main_thread_left(void)
{
	atomic_store(&crew.main_has_left, true);
}

bool tkp_main_thread_has_left(void)
{
	return atomic_load(&crew.main_has_left);
}

/* A thread of ours that is just coming or going passes for the host's, until the next look. */
enum tkp_host_state tkp_host_state(void)
{
	unsigned turnover = atomic_load(&crew.turnover);
	const char *threads = NULL;
	char stat[1024];
	long ours = 0;

	for (enum tkp_role role = 0; role < TKP_ROLES; role++)
		ours += tkp_crew_tid(role) != 0;
	if (tkp_task_read(tkp_getpid(), "stat", stat, sizeof stat) > 0)
		threads = tkp_stat_field(stat, 20);
	if (!threads)
		return tkp_main_thread_has_left() ? TKP_HOST_IS_HIDDEN : TKP_HOST_IS_HERE;
	if (*tkp_stat_field(stat, 3) == 'Z' && strtol(threads, NULL, 10) == 1 + ours &&
	    atomic_load(&crew.turnover) == turnover)
		return TKP_HOST_IS_GONE;
	return TKP_HOST_IS_HERE;
}

void tkp_crew_after_fork(void)
{
	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		atomic_store(&crew.posts[role].tid, 0);
		atomic_store(&crew.posts[role].last_tid, 0);
	}
	atomic_store(&crew.expected, 0);
	atomic_store(&crew.main_has_left, false);
}
