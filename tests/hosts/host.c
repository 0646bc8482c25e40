#include "host.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>

static struct {
	const char *name;
	void (*run)(void);
} scenarios[128];
static size_t scenario_count;

const char *argument = "";
char **more_arguments;

void enlist_scenario(const char *name, void (*run)(void))
{
	scenarios[scenario_count].name = name;
	scenarios[scenario_count++].run = run;
}

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: failed: %s (errno %d)\n", file, line, condition, errno);
	_exit(70);
}

void tell(const char *key, uint64_t value)
{
	printf("%s %" PRIu64 "\n", key, value);
	fflush(stdout);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * TKP_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

__attribute__((noinline)) void spin(uint64_t ns)
{
	for (uint64_t end_ns = thread_cpu_ns() + ns; thread_cpu_ns() < end_ns;) {
		for (int round = 0; round < 30000; round++)
			__asm__ volatile("");
	}
}

__attribute__((noinline)) void rest(uint64_t ns)
{
	struct timespec time = { (time_t)(ns / TKP_SECOND), (long)(ns % TKP_SECOND) };

	CHECK(nanosleep(&time, NULL) == 0);
}

void spin_in(const char *name, uint64_t ns)
{
	tickprof_push(tickprof_method_register(name, NULL, 0));
	spin(ns);
	tickprof_pop();
}

pthread_t start_thread(void *(*run)(void *), void *parameter)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, parameter) == 0);
	return thread;
}

static struct {
	atomic_bool over;
	unsigned count;
	pthread_t threads[8];
} load;

static void *make_load(void *unused)
{
	for (unsigned round = 0; !load.over; round++) {
		TICKPROF_SCOPE("load");

		tickprof_label_set("round", round % 2 ? "odd" : NULL);
		tickprof_push(tickprof_method_register("load_step", NULL, round % 64));
		tickprof_pop();
		if (round % 1024 == 0)
			usleep(50);
	}
	return unused;
}

void start_load(unsigned threads)
{
	while (load.count < threads)
		load.threads[load.count++] = start_thread(make_load, NULL);
}

void stop_load(void)
{
	load.over = true;
	while (load.count > 0)
		pthread_join(load.threads[--load.count], NULL);
}

void work_visibly(const char *name)
{
	tickprof_push(tickprof_method_register(name, NULL, 0));
	spin(40 * TKP_MS);
	rest(20 * TKP_MS);
	tickprof_pop();
}

int wait_for(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

struct tickprof_stats stats(void)
{
	struct tickprof_stats now = TICKPROF_STATS_INIT;

	CHECK(tickprof_stats_get(&now) == 0);
	return now;
}

unsigned count_descriptors(void)
{
	DIR *directory = opendir("/proc/thread-self/fd");
	unsigned count = 0;

	CHECK(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count - 3;
}

uint64_t status_field(const char *name)
{
	FILE *status = fopen("/proc/thread-self/status", "re");
	char line[256];

	CHECK(status);
	while (fgets(line, sizeof line, status) && strncmp(line, name, strlen(name)) != 0)
		continue;
	fclose(status);
	return strtoull(line + strlen(name) + 1, NULL, 10);
}

int main(int argc, char **argv)
{
	more_arguments = argv + (argc > 2 ? 3 : argc);
	if (argc > 2)
		argument = argv[2];
	for (size_t at = 0; argc > 1 && at < scenario_count; at++) {
		if (strcmp(argv[1], scenarios[at].name) == 0) {
			scenarios[at].run();
			return 0;
		}
	}
	fputs("usage: host SCENARIO [ARGUMENT]\n", stderr);
	return 2;
}
