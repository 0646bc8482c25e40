/* Scenarios about what belongs to the host: its descriptor 2, and its limits. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host.h"

/* Draws notices of every kind, and none may land in the file that has taken descriptor 2. */
SCENARIO(reuses_stderr)
{
	struct tickprof_opts bad = { sizeof bad, .hz = UINT32_MAX };
	struct stat status;
	sigset_t all;

	close(STDERR_FILENO);
	CHECK(open("data", O_RDWR | O_CREAT, 0600) == STDERR_FILENO);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	spin_in("work", 400 * TKP_MS);
	tickprof_flush();
	tickprof_stop();
	CHECK(tickprof_start(&bad) == -EINVAL);
	CHECK(fstat(STDERR_FILENO, &status) == 0);
	tell("data_bytes", (uint64_t)status.st_size);
}

SCENARIO(blocks_signals)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (int round = 0; round < 4; round++) {
		spin(150 * TKP_MS);
		tickprof_flush();
	}
}

SCENARIO(spawns)
{
	while (thread_cpu_ns() < 300 * TKP_MS) {
		pid_t child;

		CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){ "true", NULL },
				  (char *[]){ NULL }) == 0);
		CHECK(wait_for(child) == 0);
	}
}

SCENARIO(footprint)
{
	for (int round = 0; round < 5; round++) {
		work_visibly("work");
		tickprof_flush();
	}
	tell("mapped_kib", status_field("VmSize"));
	tell("threads", status_field("Threads"));
}

/* Reaching the limit ends nothing but the sampling. */
SCENARIO(no_more_threads)
{
	CHECK(getuid() != 0 || setuid(65534) == 0);
	CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0 }) == 0);
	CHECK(tickprof_start(NULL) == -EAGAIN && status_field("Threads") == 1);
}

SCENARIO(workers_end_together)
{
	unsigned count = (unsigned)strtoul(argument, NULL, 10);
	int release[2];
	char byte;

	CHECK(pipe(release) == 0);
	for (unsigned worker = 0; worker < count; worker++) {
		if (fork() != 0)
			continue;
		close(release[1]);
		{
			TICKPROF_SCOPE("job");

			/* Long enough to be sure of a look, which comes once in 50 ms. */
			rest(110 * TKP_MS);
			CHECK(read(release[0], &byte, 1) == 0);
		}
		exit(0);
	}
	close(release[1]);
	for (int status; count > 0; count--)
		CHECK(wait(&status) > 0 && status == 0);
}

/* The only report of the loss is in a chunk that the first peer never takes. */
SCENARIO(loses_once)
{
	spin_in("work", 5 * TKP_MS);
	CHECK(tickprof_flush() == 0);
	/* More than the socket holds, and less than the backlog. */
	while (stats().bytes < 400 * TKP_KIB) {
		for (uint64_t round = 0; round < 200; round++) {
			char text[32];

			snprintf(text, sizeof text, "%llx", (unsigned long long)tkp_mix(now_ns()));
			tickprof_label_set("request", text);
			tickprof_label_set("more", text);
			spin_in(text, 100 * TKP_US);
		}
		tickprof_flush();
	}
	tickprof_pop();
	CHECK(tickprof_flush() == 0);
	tell("queued", 1);
	CHECK(getchar() == EOF);
	work_visibly("later");
	CHECK(tickprof_stop() == 0);
}
