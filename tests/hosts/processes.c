/* Scenarios about fork, exec and the ways in which a process ends. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "host.h"

#define STEP_NS (60 * TKP_MS)

SCENARIO(forks)
{
	TICKPROF_SCOPE("root");
	pid_t child;

	spin_in("before_fork", STEP_NS);
	child = fork();
	if (child == 0) {
		spin_in("in_child", STEP_NS);
		exit(0);
	}
	CHECK(wait_for(child) == 0);
	tell("child", (uint64_t)child);
	spin_in("after_fork", STEP_NS);
}

/* The daemon keeps standard output, so the test knows when it has ended. */
SCENARIO(daemon)
{
	spin_in("launcher", STEP_NS);
	if (fork() != 0)
		return;
	CHECK(setsid() > 0);
	if (fork() != 0)
		_exit(0);
	CHECK(chdir("/") == 0 && clearenv() == 0);
	spin_in("daemon", STEP_NS);
	tell("daemon", (uint64_t)getpid());
}

SCENARIO(fork_storm)
{
	start_load(2);
	for (int round = 0; round < 1000; round++) {
		pid_t child = fork();

		if (child == 0) {
			if (round % 100 == 0)
				work_visibly("storm_child");
			if (round % 10 == 1)
				execl("/bin/true", "true", NULL);
			if (round % 2)
				_exit(0);
			exit(0);
		}
		CHECK(wait_for(child) == 0);
		if (round % 4 == 0)
			tickprof_flush();
	}
	stop_load();
}

static void *vfork_and_push(void *unused)
{
	pid_t child =
		vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): the point of the test

	if (child == 0) {
		spin_in("in_vfork_child", TKP_US); // NOLINT(clang-analyzer-unix.Vfork)
		_exit(0);
	}
	CHECK(wait_for(child) == 0);
	work_visibly("after_vfork");
	return unused;
}

SCENARIO(vforks)
{
	TICKPROF_SCOPE("root");

	pthread_join(start_thread(vfork_and_push, NULL), NULL);
	CHECK(tickprof_depth() == 1);
}

SCENARIO(prefork)
{
	pid_t workers[2];

	work_visibly("master");
	for (size_t at = 0; at < TKP_COUNT(workers); at++) {
		workers[at] = fork();
		if (workers[at] != 0)
			continue;
		for (char **variable = environ; *variable; variable++)
			memset(*variable, 'x', strlen(*variable));
		for (int number = 1; number < NSIG; number++)
			signal(number, SIG_DFL);
		CHECK(getuid() != 0 || (setgid(65534) == 0 && setuid(65534) == 0));
		work_visibly("worker");
		work_visibly("worker");
		exit(0);
	}
	for (size_t at = 0; at < TKP_COUNT(workers); at++)
		CHECK(wait_for(workers[at]) == 0);
}

SCENARIO(exec_loop)
{
	unsigned long left = strtoul(argument, NULL, 10);
	char next[32];
	sigset_t signals;

	CHECK(sigprocmask(SIG_BLOCK, NULL, &signals) == 0 && sigisemptyset(&signals));
	CHECK(count_descriptors() == 3);
	spin_in("before_exec", left % 16 ? 200 * TKP_US : 6 * TKP_MS);
	snprintf(next, sizeof next, "%lu", left - 1);
	CHECK(left == 0 || execl("/proc/self/exe", "host", "exec_loop", next, NULL) == 0);
}

static void *outlive_main(void *unused)
{
	work_visibly("survivor");
	fputs("buffered 1\n", stdout);
	return unused;
}

SCENARIO(main_leaves)
{
	spin_in("in_main", TKP_MS);
	start_thread(outlive_main, NULL);
	pthread_exit(NULL);
}

static void in_exit_handler(void)
{
	work_visibly("exit_handler");
}

static void in_tls_destructor(void *key)
{
	static __thread int rounds;

	if (rounds++ == 0)
		work_visibly("tls_destructor");
	spin_in("late_tls_destructor", TKP_US);
	if (rounds < 3)
		pthread_setspecific(*(pthread_key_t *)key, key);
}

static void *leave_destructor(void *key)
{
	pthread_setspecific(*(pthread_key_t *)key, key);
	return NULL;
}

__attribute__((constructor)) static void in_constructor(void)
{
	if (getenv("PUSH_EARLY"))
		work_visibly("constructor");
}

SCENARIO(exit_race)
{
	static pthread_key_t key;

	CHECK(atexit(in_exit_handler) == 0 && pthread_key_create(&key, in_tls_destructor) == 0);
	pthread_join(start_thread(leave_destructor, &key), NULL);
	start_load(4);
	rest(20 * TKP_MS);
}

/* It needs no privilege, and succeeds only in a process with one thread. */
static bool can_unshare(void)
{
	return unshare(CLONE_THREAD) == 0;
}

SCENARIO(unshares)
{
	pid_t child;

	spin_in("early", TKP_MS);
	if (strcmp(argument, "suspend") == 0) {
		for (int round = 0; round < 100; round++) {
			CHECK(!can_unshare() && tickprof_suspend() == 0);
			CHECK(can_unshare() && tickprof_resume() == 0);
		}
		CHECK(tickprof_resume() == -ESRCH);
	} else if (strcmp(argument, "child") == 0) {
		child = fork();
		if (child == 0)
			_exit(!can_unshare());
		CHECK(wait_for(child) == 0);
	} else {
		CHECK(can_unshare());
	}
	UNTIL (!stats().running || status_field("Threads") > 1)
		spin_in("waiting", TKP_MS);
	work_visibly("afterwards");
}

SCENARIO(dies)
{
	work_visibly("early");
	UNTIL (stats().samples > 0 && stats().chunks > 2)
		spin_in("late", TKP_MS);
	tell("samples", stats().samples);
	if (strcmp(argument, "exit") == 0)
		_exit(9);
	if (strcmp(argument, "abort") == 0)
		abort();
	for (;;)
		spin_in("late", TKP_MS);
}

static void *work_then_park(void *barrier)
{
	spin(3 * TKP_MS);
	pthread_barrier_wait(barrier);
	pause();
	return NULL;
}

SCENARIO(resumes_beside_parked_threads)
{
	static pthread_barrier_t barrier;
	const unsigned threads = 16;

	CHECK(pthread_barrier_init(&barrier, NULL, threads + 1) == 0);
	for (unsigned at = 0; at < threads; at++)
		start_thread(work_then_park, &barrier);
	pthread_barrier_wait(&barrier);
	for (int turn = 0; turn < 8; turn++) {
		CHECK(tickprof_suspend() == 0 && tickprof_resume() == 0);
		rest(60 * TKP_MS);
	}
	tell("cpu_ns", (uint64_t)clock() * (TKP_SECOND / CLOCKS_PER_SEC));
}

/* As the first process of a PID namespace, it has the same ID as its child in a new one. */
SCENARIO(clones_with_its_own_id)
{
	long child;

	CHECK(getpid() == 1);
	work_visibly("parent");
	child = syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
	if (child == 0)
		_exit(7);
	CHECK(child > 0 && wait_for((pid_t)child) == 7);
}
