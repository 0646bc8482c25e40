/* The listener's socket: lets in the process's own user and root, one at a time. */
#ifndef TKP_CONTROL_DOOR_H
#define TKP_CONTROL_DOOR_H

#include <sys/types.h>

#include "control/protocol.h"

/* The descriptors end with the listener's table. */
struct tkp_door {
	int socket;
	int dismissal;
};

int tkp_door_open(struct tkp_door *door);
/* Returns only after tkp_door_dismiss(). A NULL answer is not sent. */
void tkp_door_serve(const struct tkp_door *door,
		    const struct tkp_answer *(*answer)(const struct tkp_order *order));
/* From another thread, once, and only if the door has opened. */
void tkp_door_dismiss(pid_t listener);

#endif
