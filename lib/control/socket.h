/* The listener's socket: lets in the process's own user and root, one at a time. */
#ifndef TKP_CONTROL_SOCKET_H
#define TKP_CONTROL_SOCKET_H

#include <stdbool.h>

#include "control/protocol.h"

struct tkp_ctl_socket {
	int socket; /* it ends with its private table */
	bool knows_all_users;
};

int tkp_ctl_socket_open(struct tkp_ctl_socket *listener);
/* Waits for one caller, and is false if there was none. A NULL answer is not sent. */
bool tkp_ctl_socket_serve_one(const struct tkp_ctl_socket *listener,
			      const struct tkp_answer *(*answer)(const struct tkp_order *order));
/* Ends that wait, now and from now on. */
void tkp_ctl_socket_shut(const struct tkp_ctl_socket *listener);

#endif
