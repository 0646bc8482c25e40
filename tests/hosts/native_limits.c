/* Scenarios that leave native sampling short of timers, locked memory, signals, looks or a CPU. */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "host.h"

#define IDLE_THREADS 300
#define BUSY_THREADS 24
#define CROWD_THREADS 64
#define WAITS 36
#define BRIEF_WAIT_NS (5 * TKP_MS)

/* It reads its CPU clock, which enters the kernel, only every few milliseconds. */
__attribute__((noinline)) static void stays_busy(uint64_t ns)
{
	for (uint64_t end_ns = thread_cpu_ns() + ns; thread_cpu_ns() < end_ns;) {
		for (int round = 0; round < 5000000; round++)
			__asm__ volatile("");
	}
}

static void *be_busy(void *ns)
{
	stays_busy(*(const uint64_t *)ns);
	return NULL;
}

SCENARIO(busy_main_thread)
{
	stays_busy(400 * TKP_MS);
}

__attribute__((noinline)) static uint64_t waits_briefly(void)
{
	uint64_t start_ns = now_ns();

	rest(BRIEF_WAIT_NS);
	return now_ns() - start_ns;
}

SCENARIO(waits_long_then_briefly)
{
	uint64_t measured_ns = 0;

	for (uint64_t round = 0; round < WAITS; round++) {
		rest(75 * TKP_MS + tkp_mix(round) % (50 * TKP_MS));
		measured_ns += waits_briefly();
	}
	tell("waits", WAITS);
	tell("asked_ns", WAITS * BRIEF_WAIT_NS);
	tell("measured_ns", measured_ns);
}

static void *spin_until_told(void *is_over)
{
	while (!atomic_load((atomic_bool *)is_over))
		continue;
	return NULL;
}

/* "crowds_cpus MILLISECONDS" */
SCENARIO(crowds_cpus)
{
	pthread_t busy[CROWD_THREADS];
	atomic_bool is_over = false;

	for (size_t at = 0; at < CROWD_THREADS; at++)
		busy[at] = start_thread(spin_until_told, &is_over);
	rest(strtoull(argument, NULL, 10) * TKP_MS);
	is_over = true;
	for (size_t at = 0; at < CROWD_THREADS; at++)
		pthread_join(busy[at], NULL);
}

static void *be_idle(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

SCENARIO(busy_after_idle_threads)
{
	/* The limit is the user's, so other processes may hold some of it. */
	uint64_t held_by_others = status_field("SigQ");
	struct sigevent event = { .sigev_notify = SIGEV_NONE };
	uint64_t busy_ns = 800 * TKP_MS;
	pthread_t idle[IDLE_THREADS];
	timer_t timers[IDLE_THREADS];
	pthread_barrier_t release;
	unsigned count = 0;

	pthread_barrier_init(&release, NULL, IDLE_THREADS + 1);
	for (size_t at = 0; at < IDLE_THREADS; at++)
		idle[at] = start_thread(be_idle, &release);
	CHECK(tickprof_flush() == 0);
	while (count < IDLE_THREADS && timer_create(CLOCK_MONOTONIC, &event, &timers[count]) == 0)
		count++;
	tell("left_to_others", count + held_by_others);
	while (count > 0)
		CHECK(timer_delete(timers[--count]) == 0);
	pthread_join(start_thread(be_busy, &busy_ns), NULL);
	pthread_barrier_wait(&release);
	for (size_t at = 0; at < IDLE_THREADS; at++)
		pthread_join(idle[at], NULL);
}

static bool has_timer(void)
{
	FILE *timers = fopen("/proc/self/timers", "re");
	bool is_found = false;
	char wanted[64];
	char line[128];

	snprintf(wanted, sizeof wanted, "notify: signal/tid.%ld\n", syscall(SYS_gettid));
	CHECK(timers);
	while (fgets(line, sizeof line, timers))
		is_found |= strcmp(line, wanted) == 0;
	fclose(timers);
	return is_found;
}

static atomic_uint born_with_timers;
static sem_t is_born;

static void *count_timer_and_be_idle(void *barrier)
{
	born_with_timers += has_timer();
	sem_post(&is_born);
	return be_idle(barrier);
}

SCENARIO(starts_idle_threads_in_turn)
{
	pthread_t idle[IDLE_THREADS];
	pthread_barrier_t release;

	sem_init(&is_born, 0, 0);
	pthread_barrier_init(&release, NULL, IDLE_THREADS + 1);
	for (size_t at = 0; at < IDLE_THREADS; at++) {
		idle[at] = start_thread(count_timer_and_be_idle, &release);
		CHECK(sem_wait(&is_born) == 0);
	}
	tell("threads", IDLE_THREADS);
	tell("born_with_timers", born_with_timers);
	pthread_barrier_wait(&release);
	for (size_t at = 0; at < IDLE_THREADS; at++)
		pthread_join(idle[at], NULL);
}

static uint64_t ring_bytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uint64_t bytes = 0;
	char line[512];

	while (maps && fgets(line, sizeof line, maps)) {
		char *dash;
		uint64_t start = strtoull(line, &dash, 16);

		if (strstr(line, "[perf_event]"))
			bytes += strtoull(dash + 1, NULL, 16) - start;
	}
	CHECK(maps && fclose(maps) == 0);
	return bytes;
}

SCENARIO(wants_many_rings)
{
	uint64_t busy_ns = 50 * TKP_MS;
	pthread_t busy[BUSY_THREADS];
	uint64_t most = 0;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (size_t at = 0; at < BUSY_THREADS; at++)
		busy[at] = start_thread(be_busy, &busy_ns);
	for (size_t at = 0; at < BUSY_THREADS; at++) {
		UNTIL (pthread_tryjoin_np(busy[at], NULL) == 0) {
			most = tkp_max(most, ring_bytes());
			rest(10 * TKP_MS);
		}
	}
	tell("ring_bytes", most);
}

/* It asks the kernel, since the preloaded sigaction() hides our handler. */
static bool has_handler(int number)
{
	uint64_t action[4]; /* the handler comes first */

	CHECK(syscall(SYS_rt_sigaction, number, NULL, action, sizeof(uint64_t)) == 0);
	return action[0] != (uint64_t)SIG_DFL;
}

SCENARIO(blocks_sigurg)
{
	sigset_t set;

	CHECK(!has_handler(SIGWINCH));
	sigemptyset(&set);
	sigaddset(&set, SIGURG);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	stays_busy(400 * TKP_MS);
	CHECK(has_handler(SIGWINCH));
	CHECK(sigpending(&set) == 0 && !sigismember(&set, SIGURG));
}

/* 0 if there is none yet. */
static pid_t find_flusher(void)
{
	DIR *tasks = opendir("/proc/self/task");
	pid_t found = 0;

	CHECK(tasks);
	for (struct dirent *entry; (entry = readdir(tasks));) {
		char path[sizeof entry->d_name + sizeof "/comm"];
		char name[16] = "";
		int fd;

		snprintf(path, sizeof path, "%s/comm", entry->d_name);
		fd = openat(dirfd(tasks), path, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			continue;
		if (read(fd, name, sizeof name - 1) > 0 && strcmp(name, "tickprof-flush\n") == 0)
			found = (pid_t)strtol(entry->d_name, NULL, 10);
		close(fd);
	}
	closedir(tasks);
	return found;
}

/* The flusher shares this thread's CPU at the lowest priority, so it is held up in mid-flush. */
SCENARIO(slows_flusher)
{
	cpu_set_t all;
	cpu_set_t one;
	pid_t flusher;

	UNTIL ((flusher = find_flusher()) != 0)
		rest(TKP_MS);
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
	CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
	CHECK(sched_setaffinity(flusher, sizeof one, &one) == 0);
	CHECK(setpriority(PRIO_PROCESS, (id_t)flusher, 19) == 0);
	stays_busy(1200 * TKP_MS);
	CHECK(sched_setaffinity(flusher, sizeof all, &all) == 0);
}
