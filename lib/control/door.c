#include "control/door.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/bell.h"

/* No other thread can touch the listener's descriptors, so a signal must wake it. glibc keeps this
 * one for itself and aims it only at single threads: we cannot take one that was the host's. */
#define DISMISSAL 32
#define BACKLOG 16
#define ORDER_PATIENCE_NS TKP_SECOND
/* So that no caller can keep the listener busy. */
#define PAUSE_NS (5 * TKP_MS)

int tkp_door_open(struct tkp_door *door)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	uint64_t signals = UINT64_C(1) << (DISMISSAL - 1);
	int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
			      TKP_CONTROL_PREFIX "%016llx", tkp_getpid(),
			      (unsigned long long)tkp_random());
	long result = TKP_SYS(SYS_rt_sigprocmask, SIG_BLOCK, &signals, NULL, sizeof signals);

	if (result >= 0)
		result = door->dismissal =
			(int)TKP_SYS(SYS_signalfd4, -1, &signals, sizeof signals, SFD_NONBLOCK);
	if (result >= 0)
		result = door->socket =
			(int)TKP_SYS(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	if (result >= 0)
		result = TKP_SYS(SYS_bind, door->socket, &address,
				 offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	if (result >= 0)
		result = TKP_SYS(SYS_listen, door->socket, BACKLOG);
	return (int)result;
}

/* Waits for `fd`, if there is one, or the dismissal. Unlike poll, select works under any limit on
 * descriptors. */
static void await_input(const struct tkp_door *door, int fd, uint64_t wait_ns)
{
	struct timespec wait = tkp_timespec(wait_ns);
	unsigned long readable = 1UL << door->dismissal | (fd < 0 ? 0 : 1UL << fd);

	TKP_SYS(SYS_pselect6, CHAR_BIT * sizeof readable, &readable, NULL, NULL,
		wait_ns == TKP_NEVER ? NULL : &wait);
}

static bool is_dismissed(const struct tkp_door *door)
{
	struct signalfd_siginfo signal = { 0 };

	return TKP_SYS(SYS_read, door->dismissal, &signal, sizeof signal) > 0 &&
	       signal.ssi_code == SI_TKILL;
}

/* A process that has put its privileges aside for a while does not belong to the lesser user. */
static bool is_welcome(int caller)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof peer;
	uid_t real = 0;
	uid_t effective = 0;
	uid_t saved = 0;

	TKP_SYS(SYS_getsockopt, caller, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	TKP_SYS(SYS_getresuid, &real, &effective, &saved);
	return peer.uid == 0 || (peer.uid == real && peer.uid == effective && peer.uid == saved);
}

static void attend(const struct tkp_door *door, int caller,
		   const struct tkp_answer *(*answer)(const struct tkp_order *order))
{
	const struct tkp_answer *reply = NULL;
	struct tkp_order order = { 0 };
	int32_t refusal = -EPERM;

	if (!is_welcome(caller)) {
		TKP_SYS(SYS_sendto, caller, &refusal, sizeof refusal, MSG_NOSIGNAL);
		return;
	}
	await_input(door, caller, ORDER_PATIENCE_NS);
	if (TKP_SYS(SYS_recvfrom, caller, &order, sizeof order) == sizeof order)
		reply = answer(&order);
	if (reply)
		TKP_SYS(SYS_sendto, caller, reply, sizeof *reply, MSG_NOSIGNAL);
}

void tkp_door_serve(const struct tkp_door *door,
		    const struct tkp_answer *(*answer)(const struct tkp_order *order))
{
	for (;;) {
		int caller;

		await_input(door, door->socket, TKP_NEVER);
		if (is_dismissed(door))
			return;
		caller = (int)TKP_SYS(SYS_accept4, door->socket, NULL, NULL, SOCK_NONBLOCK);
		if (caller >= 0)
			attend(door, caller, answer);
		tkp_close(caller);
		await_input(door, -1, caller >= 0 ? PAUSE_NS : ORDER_PATIENCE_NS);
	}
}

void tkp_door_dismiss(pid_t listener)
{
	TKP_SYS(SYS_tgkill, tkp_getpid(), listener, DISMISSAL);
}
