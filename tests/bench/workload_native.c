/* Workloads whose shapes are hard on native sampling. Each alternates between frames, so that time
 * given to the wrong stack changes the shares. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PARKED_MAX 9000
#define PARKED_STACK_BYTES (256 * TKP_KIB)
#define DEEP_CALLS 1500 /* the highest depth limit is 1,024 */
#define ALTERNATE_STACK_BYTES (16 * TKP_KIB)

/* What a child process measured. It is short enough for one write to a pipe. */
struct child_truth {
	uint64_t wall_ns[FRAMES];
	uint64_t cpu_ns[FRAMES];
};

/* The main thread sets these before it starts the threads that read them. */
static int random_bytes;
static pthread_t parked[PARKED_MAX];
static unsigned parked_count;
static uint64_t start_up_ns;
static pthread_barrier_t release;

static void require(bool has_worked, const char *what)
{
	if (!has_worked) {
		fprintf(stderr, "workload: %s failed\n", what);
		_exit(1);
	}
}

/* The lengths vary, so that the frames cannot keep step with a timer. */
static uint64_t about(struct worker *worker, uint64_t mean_ns)
{
	return mean_ns * 3 / 4 + draw(worker, mean_ns / 2);
}

static void alternate(struct worker *worker)
{
	in_parse(worker, about(worker, 1200 * TKP_US));
	in_render(worker, about(worker, 600 * TKP_US));
	in_store(worker, about(worker, 200 * TKP_US));
}

/* ---- The kernel and waits ---- */

static void open_random(void)
{
	random_bytes = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	require(random_bytes >= 0, "open");
}

FRAME in_kernel(struct worker *worker)
{
	TICKPROF_FUNCTION();
	static char buffer[256 * TKP_KIB];

	require(read(random_bytes, buffer, sizeof buffer) > 0, "read");
	own_up(worker, KERNEL);
}

static void kernel(struct worker *worker)
{
	in_kernel(worker);
	in_parse(worker, about(worker, 200 * TKP_US));
	in_render(worker, about(worker, 100 * TKP_US));
}

FRAME in_reply(struct worker *worker)
{
	TICKPROF_FUNCTION();

	nanosleep(&(struct timespec){ .tv_nsec = 8 * TKP_MS }, NULL);
	own_up(worker, REPLY);
}

static void short_wait(struct worker *worker)
{
	in_rest(worker, worker->wall_ns + about(worker, 80 * TKP_MS));
	in_reply(worker);
	in_parse(worker, about(worker, 4 * TKP_MS));
	in_render(worker, about(worker, 2 * TKP_MS));
}

/* ---- Parked threads and blocked signals ---- */

FRAME in_parked(struct worker *worker)
{
	TICKPROF_FUNCTION();

	pthread_barrier_wait(&release);
	own_up(worker, PARKED);
}

static void *stay_parked(void *unused)
{
	struct worker worker = { 0 };

	read_clocks(&worker);
	if (start_up_ns)
		in_quiet(&worker, start_up_ns);
	in_parked(&worker);
	return unused;
}

static void park(unsigned count, useconds_t gap_us)
{
	pthread_attr_t attributes;

	pthread_barrier_init(&release, NULL, count + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PARKED_STACK_BYTES);
	for (; parked_count < count; parked_count++) {
		require(pthread_create(&parked[parked_count], &attributes, stay_parked, NULL) == 0,
			"pthread_create");
		if (gap_us)
			usleep(gap_us);
	}
	pthread_attr_destroy(&attributes);
	/* The profiler gets time to spend its resources on these threads before the busy one
	 * starts. */
	sleep(1);
}

static void release_parked(void)
{
	pthread_barrier_wait(&release);
	for (unsigned at = 0; at < parked_count; at++)
		pthread_join(parked[at], NULL);
}

static void block_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void start_daemon(void)
{
	block_signals();
	start_up_ns = 5 * TKP_MS;
	park(40, 10000);
}

static void park_thousands(void)
{
	park(PARKED_MAX, 0);
}

/* Each half of the pool has frames of its own, so a half that goes unsampled shows. */
static void pool(struct worker *worker)
{
	if (worker->index < 8) {
		in_parse(worker, about(worker, 1400 * TKP_US));
		in_render(worker, about(worker, 600 * TKP_US));
	} else {
		in_store(worker, about(worker, 1400 * TKP_US));
		in_quiet(worker, about(worker, 600 * TKP_US));
	}
}

/* ---- Short lives ---- */

static void *alternate_once(void *worker)
{
	read_clocks(worker);
	alternate(worker);
	return NULL;
}

static void short_threads(struct worker *worker)
{
	struct worker child = { .random = draw(worker, UINT64_MAX) };

	require(pthread_create(&child.thread, NULL, alternate_once, &child) == 0, "pthread_create");
	pthread_join(child.thread, NULL);
	read_clocks(worker);
}

static int work_as_child(void)
{
	struct worker worker = { .random = tkp_mix((uint64_t)getpid()) };
	struct child_truth truth;

	for (int frame = 0; frame < FRAMES; frame++)
		wall_truth[frame] = cpu_truth[frame] = 0;
	read_clocks(&worker);
	in_parse(&worker, about(&worker, 2400 * TKP_US));
	in_render(&worker, about(&worker, 1200 * TKP_US));
	in_store(&worker, about(&worker, 400 * TKP_US));
	for (int frame = 0; frame < FRAMES; frame++) {
		truth.wall_ns[frame] = wall_truth[frame];
		truth.cpu_ns[frame] = cpu_truth[frame];
	}
	return write(STDOUT_FILENO, &truth, sizeof truth) != sizeof truth;
}

int run_as_child(const char *speed)
{
	rounds_per_ns = strtod(speed, NULL);
	return work_as_child();
}

static void run_child(struct worker *worker, bool should_exec)
{
	struct child_truth truth;
	char speed[32];
	int ends[2];
	int status;
	pid_t child;

	snprintf(speed, sizeof speed, "%a", rounds_per_ns);
	require(pipe2(ends, O_CLOEXEC) == 0, "pipe");
	child = fork();
	require(child >= 0, "fork");
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		if (!should_exec)
			exit(work_as_child());
		execl("/proc/self/exe", "workload", "--child", speed, NULL);
		_exit(1);
	}
	close(ends[1]);
	require(waitpid(child, &status, 0) == child && status == 0, "a child");
	require(read(ends[0], &truth, sizeof truth) == sizeof truth, "read");
	close(ends[0]);
	for (int frame = 0; frame < FRAMES; frame++) {
		wall_truth[frame] += truth.wall_ns[frame];
		cpu_truth[frame] += truth.cpu_ns[frame];
	}
	read_clocks(worker);
}

static void forks(struct worker *worker)
{
	run_child(worker, false);
}

static void execs(struct worker *worker)
{
	run_child(worker, true);
}

/* ---- Stacks ---- */

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void descend(struct worker *worker, unsigned calls)
{
	if (calls > 0) {
		descend(worker, calls - 1);
	} else {
		in_parse(worker, about(worker, 3 * TKP_MS));
		in_render(worker, about(worker, TKP_MS));
	}
	__asm__ volatile(""); /* keeps the recursion from becoming a loop */
}

/* One frame is shallow, so that deep stacks which lose their leaves change the shares. */
static void deep(struct worker *worker)
{
	descend(worker, DEEP_CALLS);
	in_store(worker, about(worker, TKP_MS));
}

/* It has one worker, which never runs on the alternate stack. */
static void small_alternate_stack(struct worker *worker)
{
	static char memory[ALTERNATE_STACK_BYTES];
	static stack_t stack;

	if (!stack.ss_sp) {
		stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof memory };
		require(sigaltstack(&stack, NULL) == 0, "sigaltstack");
	}
	alternate(worker);
}

const struct workload native_workloads[] = {
	{ "kernel", kernel, 1, .set_up = open_random },
	{ "short_wait", short_wait, .threads = 1 },
	{ "busy64", alternate, .threads = 64 },
	{ "busy128", alternate, .threads = 128 },
	{ "masked_daemon", alternate, 1, start_daemon, release_parked },
	{ "masked_pool", pool, 16, .set_up = block_signals },
	{ "short_threads", short_threads, .threads = 1 },
	{ "forks", forks, .threads = 1 },
	{ "execs", execs, .threads = 1 },
	{ "deep", deep, .threads = 1 },
	{ "altstack", small_alternate_stack, .threads = 1 },
	{ "idle9000", alternate, 1, park_thousands, release_parked },
	/* The caller makes the namespace: a process that has the library's threads cannot. */
	{ "pid_namespace", alternate, .threads = 1 },
	{ 0 },
};
