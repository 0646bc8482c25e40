/* Chunks that wait for a connection, oldest first. */
#ifndef TKP_SINK_BACKLOG_H
#define TKP_SINK_BACKLOG_H

#include "os/buffer.h"
#include "sink/sink.h"

struct tkp_backlog {
	struct tkp_buffer_map memory;
	size_t capacity; /* the most that it grows to */
	size_t start;
	size_t end;
};

/* Copies the chunk in. False if there is no room. */
bool tkp_backlog_add(struct tkp_backlog *backlog, const struct tkp_chunk *chunk);
/* False if it is empty. The chunk's bytes stay where they are until the next addition. */
bool tkp_backlog_oldest(const struct tkp_backlog *backlog, struct tkp_chunk *chunk);
void tkp_backlog_remove_oldest(struct tkp_backlog *backlog);

#endif
