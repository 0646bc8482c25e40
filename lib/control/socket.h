/* The listener's socket: lets in the process's own user and root, one at a time. */
#ifndef TKP_CONTROL_SOCKET_H
#define TKP_CONTROL_SOCKET_H

#include <stdbool.h>

#include "control/protocol.h"

struct tkp_ctl_socket {
	int socket; /* closed with its private descriptor table */
	bool knows_all_users;
};

int tkp_ctl_socket_open(struct tkp_ctl_socket *listener);
/* Waits for one caller, and is false if there was none. A NULL answer is not sent. */
bool tkp_ctl_socket_serve_one(const struct tkp_ctl_socket *listener,
			      const struct tkp_answer *(*answer)(const struct tkp_order *order));
/* Makes tkp_ctl_socket_serve_one() return at once, now and in later calls. */
void tkp_ctl_socket_shut(const struct tkp_ctl_socket *listener);

#endif
