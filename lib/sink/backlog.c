#include "sink/backlog.h"

bool tkp_backlog_add(struct tkp_backlog *backlog, const struct tkp_chunk *chunk)
{
	size_t size = sizeof *chunk + chunk->size;

	if (backlog->end - backlog->start + size > backlog->capacity)
		return false;
	if (backlog->start == backlog->end || backlog->end + size > backlog->capacity) {
		backlog->end -= backlog->start;
		memmove(backlog->bytes, backlog->bytes + backlog->start, backlog->end);
		backlog->start = 0;
	}
	memcpy(mempcpy(backlog->bytes + backlog->end, chunk, sizeof *chunk), chunk->bytes,
	       chunk->size);
	backlog->end += size;
	return true;
}

bool tkp_backlog_oldest(const struct tkp_backlog *backlog, struct tkp_chunk *chunk)
{
	if (backlog->start == backlog->end)
		return false;
	memcpy(chunk, backlog->bytes + backlog->start, sizeof *chunk);
	chunk->bytes = backlog->bytes + backlog->start + sizeof *chunk;
	return true;
}

void tkp_backlog_remove_oldest(struct tkp_backlog *backlog)
{
	struct tkp_chunk chunk;

	if (tkp_backlog_oldest(backlog, &chunk))
		backlog->start += sizeof chunk + chunk.size;
}
