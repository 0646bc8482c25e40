#include "ctl/call.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/containers.h"
#include "common/fail.h"
#include "os/sys.h"
#include "runtime/workers.h"

#define TIMEOUT_S 5
#define RETRY_US 20000

struct proc_path {
	char text[64];
};

static struct proc_path in_proc(pid_t pid, const char *file)
{
	struct proc_path path;

	snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, file);
	return path;
}

/* A process in a container knows itself by another PID. */
static pid_t pid_in_own_namespace(pid_t pid)
{
	char status[8192];
	char *ids;

	if (tkp_read_file(in_proc(pid, "status").text, status, sizeof status) <= 0)
		fail("there is no process %d", pid);
	ids = strstr(status, "\nNSpid:\t");
	if (!ids)
		return pid;
	*strchrnul(ids + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(ids, '\t'), NULL, 10);
}

static void note_if_listener(void *listener, const char *task)
{
	pid_t thread = (pid_t)strtol(task, NULL, 10);
	char name[32];

	tkp_read_file(in_proc(thread, "comm").text, name, sizeof name);
	if (strcmp(name, TKP_LISTENER_NAME "\n") == 0)
		*(pid_t *)listener = thread;
}

/* The main thread may have left, or moved to another network namespace. */
static pid_t find_listener(pid_t pid)
{
	int tasks = tkp_open_at(AT_FDCWD, in_proc(pid, "task").text, O_RDONLY | O_DIRECTORY);
	pid_t listener = pid;

	tkp_list_directory(tasks, note_if_listener, &listener);
	tkp_close(tasks);
	return listener;
}

/* Abstract names belong to a network namespace. Returns the error if we stay outside. */
static int join_network(pid_t thread)
{
	int fd = open(in_proc(thread, "ns/net").text, O_RDONLY | O_CLOEXEC);
	struct stat theirs;
	struct stat ours;
	int error = 0;

	if (fd >= 0 && fstat(fd, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
	    theirs.st_ino != ours.st_ino && setns(fd, CLONE_NEWNET) != 0)
		error = errno;
	tkp_close(fd);
	return error;
}

/* Any process can bind an abstract name, so the listener's credentials are checked. */
static int connect_to(const char *name, pid_t pid)
{
	const struct timeval patience = { .tv_sec = TIMEOUT_S };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = tkp_min(strcspn(name, "\n"), sizeof address.sun_path - 1);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct ucred peer = { 0 };
	socklen_t size = sizeof peer;

	memcpy(address.sun_path + 1, name, length);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	if (connect(fd, (struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid)
		return fd;
	tkp_close(fd);
	return -1;
}

static int connect_to_process(pid_t pid)
{
	char *prefix = format_text(" @" TKP_CONTROL_PREFIX, pid_in_own_namespace(pid));
	pid_t listener = find_listener(pid);
	int outside = join_network(listener);
	FILE *sockets = fopen(in_proc(listener, "net/unix").text, "re");
	char line[512];
	int fd = -1;

	while (fd < 0 && sockets && fgets(line, sizeof line, sockets)) {
		const char *name = strstr(line, prefix);

		if (name)
			fd = connect_to(name + strlen(" @"), pid);
	}
	if (sockets)
		fclose(sockets);
	free(prefix);
	if (fd < 0 && outside)
		fail("cannot enter the network namespace of process %d: %s; run tickprof ctl inside it, or as root",
		     pid, strerror(outside));
	if (fd < 0)
		fail("process %d takes no orders: it must run with TICKPROF=standby, or TICKPROF=1 and TICKPROF_CONTROL=1",
		     pid);
	return fd;
}

static void exchange(pid_t pid, const struct tkp_order *order, struct tkp_answer *answer)
{
	int fd = connect_to_process(pid);
	ssize_t size;

	*answer = (struct tkp_answer){ 0 };
	send(fd, order, sizeof *order, MSG_NOSIGNAL);
	/* A process that refuses leaves the order unread, so ECONNRESET comes before its answer. */
	do
		size = recv(fd, answer, sizeof *answer, 0);
	while (size < 0 && errno == ECONNRESET);
	if (size < (ssize_t)sizeof answer->result)
		fail("process %d does not answer: it is stopped, or is ending", pid);
	close(fd);
	answer->service[sizeof answer->service - 1] = '\0';
	answer->out[sizeof answer->out - 1] = '\0';
}

void call_process(pid_t pid, const struct tkp_order *order, struct tkp_answer *answer)
{
	uint64_t deadline_ns = tkp_now_ns() + TIMEOUT_S * TKP_SECOND;

	exchange(pid, order, answer);
	while (answer->result == -EAGAIN && tkp_now_ns() < deadline_ns) {
		usleep(RETRY_US);
		exchange(pid, order, answer);
	}
}
