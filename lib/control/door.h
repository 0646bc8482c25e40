/* The listener's socket: lets in the process's own user and root, one at a time. */
#ifndef TKP_CONTROL_DOOR_H
#define TKP_CONTROL_DOOR_H

#include <stdbool.h>

#include "control/protocol.h"

struct tkp_door {
	int socket; /* it ends with its private table */
	bool knows_all_users;
};

int tkp_door_open(struct tkp_door *door);
/* Waits for one caller, and is false if there was none. A NULL answer is not sent. */
bool tkp_door_attend(const struct tkp_door *door,
		     const struct tkp_answer *(*answer)(const struct tkp_order *order));
/* Ends that wait, now and from now on. */
void tkp_door_shut(const struct tkp_door *door);

#endif
