#include "record/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fail.h"

#define POLL_NS 10000000

static int await_end(pid_t child, const sigset_t *signals, const struct child_watcher *watcher)
{
	for (;;) {
		siginfo_t info;
		int status;
		int number = sigtimedwait(signals, &info,
					  watcher ? &(struct timespec){ 0, POLL_NS } : NULL);

		if (watcher)
			watcher->poll();
		if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		/* What the terminal sends has reached the whole process group already. */
		if (number > 0 && number != SIGCHLD && info.si_code <= 0 && info.si_pid != child)
			kill(child, number);
	}
}

int run_child(char *const *argv, const struct child_watcher *watcher, bool *started)
{
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	sigset_t inherited;
	sigset_t signals;
	int failure[2];
	int leave[2];
	int error = 0;
	pid_t child;
	int status;

	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &inherited);
	if (watcher)
		watcher->prepare();
	child = pipe2(failure, O_CLOEXEC) == 0 && pipe2(leave, O_CLOEXEC) == 0 ? fork() : -1;
	if (child < 0)
		fail("cannot start %s: %s", argv[0], strerror(errno));
	if (child == 0) {
		close(leave[1]);
		if (read(leave[0], &error, 1) != 1)
			_exit(126);
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &inherited, NULL);
		execvp(argv[0], argv);
		error = errno;
		_exit(write(failure[1], &error, sizeof error) > 0 && error == ENOENT ? 127 : 126);
	}
	if (watcher)
		watcher->follow(child);
	if (write(leave[1], "", 1) != 1)
		fail("cannot start %s: %s", argv[0], strerror(errno));
	close(leave[0]);
	close(leave[1]);
	close(failure[1]);
	*started = read(failure[0], &error, sizeof error) <= 0;
	close(failure[0]);
	status = await_end(child, &signals, watcher);
	if (!*started)
		notice("cannot run %s: %s", argv[0], strerror(error));
	return status;
}
