#include "control/socket.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "os/sys.h"

#define BACKLOG 16
#define ORDER_TIMEOUT_NS TKP_SECOND
/* The UID that the kernel reports for any user not mapped in our user namespace. */
#define OVERFLOW_USER 65534

int tkp_ctl_socket_open(struct tkp_ctl_socket *listener)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
			      TKP_CONTROL_PREFIX "%016llx", tkp_getpid(),
			      (unsigned long long)tkp_random());
	char users[128];
	long result;

	tkp_read_file("/proc/thread-self/uid_map", users, sizeof users);
	listener->knows_all_users = strstr(users, " 4294967295\n");
	result = listener->socket = (int)TKP_SYS(SYS_socket, AF_UNIX, SOCK_SEQPACKET, 0);
	if (result >= 0)
		result = TKP_SYS(SYS_bind, listener->socket, &address,
				 offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	if (result >= 0)
		result = TKP_SYS(SYS_listen, listener->socket, BACKLOG);
	return (int)result;
}

/* The peer must be root or match all three UIDs, so that a process that has dropped its privileges
 * temporarily cannot be controlled by the unprivileged user. */
static bool is_authorized(const struct tkp_ctl_socket *listener, int caller)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof peer;
	uid_t real = 0;
	uid_t effective = 0;
	uid_t saved = 0;

	TKP_SYS(SYS_getsockopt, caller, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	TKP_SYS(SYS_getresuid, &real, &effective, &saved);
	if (peer.uid == OVERFLOW_USER && !listener->knows_all_users)
		return false;
	return peer.uid == 0 || (peer.uid == real && peer.uid == effective && peer.uid == saved);
}

static void serve(const struct tkp_ctl_socket *listener, int caller,
		  const struct tkp_answer *(*answer)(const struct tkp_order *order))
{
	struct pollfd fds[] = { { caller, POLLIN, 0 }, { listener->socket, POLLRDHUP, 0 } };
	struct timespec timeout = tkp_timespec(ORDER_TIMEOUT_NS);
	const struct tkp_answer *reply = NULL;
	struct tkp_order order = { 0 };
	int32_t refusal = -EPERM;

	if (!is_authorized(listener, caller)) {
		TKP_SYS(SYS_sendto, caller, &refusal, sizeof refusal, MSG_NOSIGNAL);
		return;
	}
	TKP_SYS(SYS_ppoll, fds, TKP_COUNT(fds), &timeout);
	if (TKP_SYS(SYS_recvfrom, caller, &order, sizeof order) >=
	    (long)offsetof(struct tkp_order, native))
		reply = answer(&order);
	if (reply)
		TKP_SYS(SYS_sendto, caller, reply, sizeof *reply, MSG_NOSIGNAL);
}

bool tkp_ctl_socket_serve_one(const struct tkp_ctl_socket *listener,
			      const struct tkp_answer *(*answer)(const struct tkp_order *order))
{
	int caller = (int)TKP_SYS(SYS_accept4, listener->socket, NULL, NULL, SOCK_NONBLOCK);

	if (caller < 0)
		return false;
	serve(listener, caller, answer);
	tkp_close(caller);
	return true;
}

void tkp_ctl_socket_shut(const struct tkp_ctl_socket *listener)
{
	TKP_SYS(SYS_shutdown, listener->socket, SHUT_RDWR);
}
