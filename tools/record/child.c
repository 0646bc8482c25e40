#include "record/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fail.h"
#include "os/sys.h"

#define POLL_MS 10

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * TKP_SECOND + (uint64_t)time.tv_usec * TKP_US;
}

/* False if the child has not ended. */
static bool reap(pid_t child, struct child_end *end)
{
	struct rusage usage;
	int status;

	if (wait4(child, &status, WNOHANG, &usage) != child)
		return false;
	end->signal = WIFEXITED(status) ? 0 : WTERMSIG(status);
	end->status = end->signal ? 128 + end->signal : WEXITSTATUS(status);
	end->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
	return true;
}

/* Waking up costs more than reading, so after a little input the next is left to gather. */
static void await_end(pid_t child, int signal_fd, int input_fd, const struct child_hooks *hooks,
		      struct child_end *end)
{
	for (bool gathers = false;;) {
		struct pollfd fds[] = { { signal_fd, POLLIN, 0 },
					{ gathers ? -1 : input_fd, POLLIN, 0 } };
		struct signalfd_siginfo info;

		poll(fds, TKP_COUNT(fds), gathers || hooks->poll ? POLL_MS : -1);
		if (hooks->poll)
			hooks->poll();
		if (fds[1].revents || gathers)
			gathers = hooks->read();
		if (read(signal_fd, &info, sizeof info) != sizeof info)
			continue;
		if (info.ssi_signo == SIGCHLD && reap(child, end))
			return;
		/* What the terminal sends has reached the whole process group already. Our own
		 * writes may raise SIGXFSZ or SIGPIPE. */
		if (info.ssi_signo != SIGCHLD && info.ssi_code <= 0 &&
		    (pid_t)info.ssi_pid != child && (pid_t)info.ssi_pid != getpid())
			kill(child, (int)info.ssi_signo);
	}
}

struct child_end run_child(char *const *argv, const struct child_hooks *hooks)
{
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	struct child_end end = { 0 };
	uint64_t start_ns;
	sigset_t inherited;
	sigset_t signals;
	int failure[2];
	int leave[2];
	int error = 0;
	int signal_fd;
	int input_fd;
	pid_t child;

	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &inherited);
	input_fd = hooks->prepare();
	signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	child = signal_fd >= 0 && pipe2(failure, O_CLOEXEC) == 0 && pipe2(leave, O_CLOEXEC) == 0
			? fork()
			: -1;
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
	if (hooks->follow)
		hooks->follow(child);
	start_ns = tkp_now_ns();
	if (write(leave[1], "", 1) != 1)
		fail("cannot start %s: %s", argv[0], strerror(errno));
	close(leave[0]);
	close(leave[1]);
	close(failure[1]);
	end.started = read(failure[0], &error, sizeof error) <= 0;
	close(failure[0]);
	await_end(child, signal_fd, input_fd, hooks, &end);
	end.elapsed_ns = tkp_now_ns() - start_ns;
	close(signal_fd);
	if (!end.started)
		notice("cannot run %s: %s", argv[0], strerror(error));
	return end;
}
