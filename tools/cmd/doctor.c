/* tickprof doctor: which modes this machine allows to this user, and why not the others. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "common/fail.h"
#include "common/terminal.h"
#include "common/text.h"
#include "doctor/checks.h"

#define NAME_COLUMNS 40
#define REASON_MAX 1024

/* A seccomp filter may kill the process for the call that is being checked. */
static void check_in_child(const struct check *check, char reason[static REASON_MAX])
{
	ssize_t size;
	int ends[2];
	int status;
	pid_t child;

	fflush(stdout);
	if (pipe(ends) != 0 || (child = fork()) < 0)
		fail("cannot start a process: %s", strerror(errno));
	if (child == 0) {
		const char *obstacle = check->obstacle();

		_exit(obstacle && write(ends[1], obstacle, strlen(obstacle)) < 0);
	}
	close(ends[1]);
	size = read(ends[0], reason, REASON_MAX - 1);
	reason[size > 0 ? size : 0] = '\0';
	close(ends[0]);
	if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
		snprintf(reason, REASON_MAX, "%s",
			 WTERMSIG(status) == SIGSYS
				 ? "a seccomp filter kills for the call that it needs"
				 : strsignal(WTERMSIG(status)));
}

static int run(const struct words *operands)
{
	if (operands->count > 0)
		fail_usage("doctor takes no arguments");
	signal(SIGCHLD, SIG_DFL);
	for (const struct check *check = checks; check->name; check++) {
		char reason[REASON_MAX];

		check_in_child(check, reason);
		printf("%-*s %s%s%s\n", NAME_COLUMNS, check->name,
		       style(*reason ? STYLE_RED : STYLE_GREEN), *reason ? "no" : "yes",
		       style(STYLE_PLAIN));
		if (!*reason)
			continue;
		fputs("    ", stdout);
		print_text(stdout, reason);
		putchar('\n');
		if (check->instead)
			printf("    instead: %s\n", check->instead);
	}
	return STATUS_OK;
}

const struct command doctor_command = {
	.name = "doctor",
	.arguments = "",
	.summary = "which modes this machine allows, and why not the others",
	.details = "Run it as the service's user, and inside its container or unit.",
	.run = run,
};
