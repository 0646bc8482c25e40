#include "runtime/workers.h"

#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "os/eventcount.h"
#include "os/procfs.h"
#include "runtime/fork_hold.h"

/* The least stack size for threads that run the host's code: its callbacks and exit handlers. */
#define HOST_STACK_MIN (512 * TKP_KIB)
/* The stack size for our other threads. Stacks count against the host's limits on address space and
 * locked memory. */
#define OWN_STACK (192 * TKP_KIB)
#define EXIT_POLL_NS (20 * TKP_US)

struct worker {
	const char *name;
	void (*work)(void *argument); /* these two are fixed while the thread exists */
	void *argument;
	atomic_bool is_active; /* set by its creator, cleared by the thread */
	_Atomic pid_t tid;
	_Atomic pid_t last_tid; /* set by the thread, cleared after a wait for its exit */
};

/* All atomics here are sequentially consistent. */
static struct {
	struct worker by_role[TKP_ROLES];
	atomic_int expected;	       /* threads that have yet to store their tid */
	atomic_uint generation;	       /* incremented after each change of a tid */
	struct tkp_eventcount changed; /* signalled when `expected` or `is_active` changes */
	atomic_bool main_has_left;
	size_t tls_size; /* fixed at load */
} workers = { .by_role = { [TKP_CALLBACK_THREAD].name = "tickprof",
			   [TKP_TIMER].name = "tickprof-timer",
			   [TKP_FLUSHER].name = "tickprof-flush",
			   [TKP_CTL_WORKER].name = "tickprof-orders",
			   [TKP_CTL_WATCHDOG].name = "tickprof-watch",
			   [TKP_CTL_LISTENER].name = TKP_LISTENER_NAME } };

struct tkp_eventcount tkp_timer_wakeup;
struct tkp_eventcount tkp_flusher_wakeup;

static atomic_bool round_requested;
static __thread bool is_starting_worker __attribute__((tls_model("initial-exec")));
static __thread bool on_own_thread __attribute__((tls_model("initial-exec")));

static int add_tls_size(struct dl_phdr_info *object, size_t size, void *total)
{
	(void)size;
	for (size_t index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];

		if (segment->p_type == PT_TLS)
			*(size_t *)total += segment->p_memsz + 2 * segment->p_align;
	}
	return 0;
}

void tkp_workers_setup(void)
{
	dl_iterate_phdr(add_tls_size, &workers.tls_size);
}

/* glibc takes the host's thread-local variables out of each thread's stack. */
static size_t stack_size_for(enum tkp_role role, const pthread_attr_t *defaults)
{
	size_t size = 0;

	if (role != TKP_CALLBACK_THREAD && role != TKP_CTL_WORKER)
		return tkp_round_up(OWN_STACK + workers.tls_size, (size_t)getpagesize());
	pthread_attr_getstacksize(defaults, &size);
	return tkp_max(size, HOST_STACK_MIN + workers.tls_size);
}

void tkp_workers_expect(int change)
{
	atomic_fetch_add(&workers.expected, change);
	tkp_eventcount_signal(&workers.changed);
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;
	pid_t tid = tkp_gettid();

	on_own_thread = true;
	TKP_SYS(SYS_prctl, PR_SET_NAME, worker->name);
	atomic_store(&worker->tid, tid);
	atomic_store(&worker->last_tid, tid);
	atomic_fetch_add(&workers.generation, 1);
	tkp_workers_expect(-1);
	tkp_fork_release();
	tkp_msan_ignore(true);
	tkp_tsan_ignore(true);
	worker->work(worker->argument);
	tkp_tsan_ignore(false);
	/* No fork may be in progress as this thread exits. A later fork sees that it is exiting,
	 * and waits. */
	tkp_fork_hold(true);
	/* A new thread may have stored its own tid for this role already. */
	atomic_compare_exchange_strong(&worker->tid, &tid, 0);
	atomic_store(&worker->is_active, false);
	atomic_fetch_add(&workers.generation, 1);
	tkp_eventcount_signal(&workers.changed);
	tkp_fork_release();
	return NULL;
}

int tkp_worker_start(enum tkp_role role, void (*work)(void *argument), void *argument,
		     pthread_t *thread)
{
	struct worker *worker = &workers.by_role[role];
	pthread_attr_t attributes;
	pthread_t detached;
	sigset_t host_mask;
	sigset_t all;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &host_mask);
	worker->work = work;
	worker->argument = argument;
	atomic_store(&worker->last_tid, 0);
	atomic_store(&worker->is_active, true);
	atomic_fetch_add(&workers.expected, 1);
	tkp_fork_hold(on_own_thread);
	tkp_fork_hold(false); /* released by the new thread */
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_size_for(role, &attributes));
	if (!thread)
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	is_starting_worker = true;
	error = pthread_create(thread ? thread : &detached, &attributes, worker_main, worker);
	is_starting_worker = false;
	pthread_attr_destroy(&attributes);
	if (error) {
		tkp_workers_expect(-1);
		tkp_fork_release();
	}
	tkp_fork_release();
	pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
	return -error;
}

bool tkp_worker_is_being_started(void)
{
	return is_starting_worker;
}

void tkp_request_round(void)
{
	atomic_store(&round_requested, true);
	tkp_eventcount_signal(&tkp_timer_wakeup);
}

bool tkp_take_round_request(void)
{
	return atomic_exchange(&round_requested, false);
}

void tkp_worker_join(enum tkp_role role, pthread_t thread)
{
	TKP_AWAIT(&workers.changed, !atomic_load(&workers.by_role[role].is_active), TKP_NEVER);
	tkp_fork_hold(on_own_thread);
	pthread_join(thread, NULL);
	tkp_fork_release();
}

bool tkp_workers_have_started(void)
{
	return !atomic_load(&workers.expected);
}

void tkp_workers_await_start(void)
{
	TKP_AWAIT(&workers.changed, tkp_workers_have_started(), TKP_NEVER);
}

void tkp_worker_await_exit(enum tkp_role role, uint64_t deadline_ns)
{
	pid_t tid = atomic_load(&workers.by_role[role].last_tid);
	uint64_t cpu_ns;

	while (tid && tkp_thread_cpu_ns(tid, &cpu_ns) && tkp_now_ns() < deadline_ns)
		tkp_sleep(EXIT_POLL_NS);
	atomic_compare_exchange_strong(&workers.by_role[role].last_tid, &tid, 0);
}

/* 0 while no thread has the role. */
static pid_t tid_of(enum tkp_role role)
{
	return atomic_load(&workers.by_role[role].tid);
}

bool tkp_worker_exists(enum tkp_role role)
{
	return tid_of(role) != 0;
}

bool tkp_worker_is_advancing(enum tkp_role role, uint64_t *cpu_ns)
{
	pid_t tid = tid_of(role);
	uint64_t before_ns = *cpu_ns;

	return tid && tkp_thread_cpu_ns(tid, cpu_ns) &&
	       (*cpu_ns != before_ns || tkp_task_state(tid) == 'R');
}

bool tkp_workers_includes(pid_t tid)
{
	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		if (tid_of(role) == tid)
			return true;
	}
	return false;
}

bool tkp_workers_includes_caller(void)
{
	return on_own_thread;
}

/* The caller's clock is read last, so that little of its own time falls before its next reading. */
uint64_t tkp_workers_cpu_ns(void)
{
	pid_t caller = on_own_thread ? tkp_gettid() : 0;
	uint64_t total_ns = 0;
	uint64_t cpu_ns;

	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		pid_t tid = tid_of(role);

		if (tid && tid != caller && tkp_thread_cpu_ns(tid, &cpu_ns))
			total_ns += cpu_ns;
	}
	return total_ns + (caller && tkp_thread_cpu_ns(0, &cpu_ns) ? cpu_ns : 0);
}

void tkp_main_thread_left(void)
{
	atomic_store(&workers.main_has_left, true);
}

bool tkp_main_thread_has_left(void)
{
	return atomic_load(&workers.main_has_left);
}

/* One of our threads that is just starting or exiting is counted as the host's, until the next
 * call. */
enum tkp_host_state tkp_host_state(void)
{
	unsigned generation = atomic_load(&workers.generation);
	const char *threads = NULL;
	char stat[1024];
	long ours = 0;

	for (enum tkp_role role = 0; role < TKP_ROLES; role++)
		ours += tid_of(role) != 0;
	if (tkp_task_read(tkp_getpid(), "stat", stat, sizeof stat) > 0)
		threads = tkp_stat_field(stat, 20);
	if (!threads)
		return tkp_main_thread_has_left() ? TKP_HOST_IS_HIDDEN : TKP_HOST_IS_HERE;
	if (*tkp_stat_field(stat, 3) == 'Z' && strtol(threads, NULL, 10) == 1 + ours &&
	    atomic_load(&workers.generation) == generation)
		return TKP_HOST_IS_GONE;
	return TKP_HOST_IS_HERE;
}

void tkp_workers_before_fork(uint64_t deadline_ns)
{
	tkp_fork_hold_prepare(deadline_ns);
	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		if (atomic_load(&workers.by_role[role].last_tid) && !tid_of(role))
			tkp_worker_await_exit(role, deadline_ns);
	}
}

void tkp_workers_after_fork(void)
{
	tkp_fork_hold_child();
	for (enum tkp_role role = 0; role < TKP_ROLES; role++) {
		atomic_store(&workers.by_role[role].tid, 0);
		atomic_store(&workers.by_role[role].last_tid, 0);
	}
	atomic_store(&workers.expected, 0);
	atomic_store(&workers.main_has_left, false);
	atomic_store(&round_requested, false);
}
