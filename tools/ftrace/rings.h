/* Reads the ring buffers of all CPUs as one sequence in time order. Each ring keeps its current
 * page and position, so no page is parsed twice. */
#ifndef TOOL_FTRACE_RINGS_H
#define TOOL_FTRACE_RINGS_H

#include <tracefs.h>

#include "common/containers.h"

struct raw_event {
	const uint8_t *data; /* NULL if there is none */
	size_t size;
	uint64_t time_ns;
	uint32_t cpu;
};

struct ring {
	int fd;
	struct kbuffer *position;
	void *page;
	struct raw_event next;
};

/* Zeroed memory is an empty set of rings. */
struct rings {
	struct tracefs_instance *instance;
	ARRAY(struct ring) all;
};

/* Returns 0 or -errno. */
int rings_open(struct rings *rings, struct tracefs_instance *instance);
void rings_close(struct rings *rings);
/* Passes each event up to `until_ns` to `take`, in time order. */
void rings_drain(struct rings *rings, uint64_t until_ns,
		 void (*take)(const struct raw_event *event));
/* The number of events that the kernel has dropped so far because a ring was full. */
uint64_t rings_lost(const struct rings *rings);

#endif
