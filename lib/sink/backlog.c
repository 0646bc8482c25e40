#include "sink/backlog.h"

bool tkp_backlog_add(struct tkp_backlog *backlog, const struct tkp_chunk *chunk)
{
	size_t size = sizeof *chunk + chunk->size;
	size_t needed = backlog->end - backlog->start + size;
	char *bytes;

	if (needed > backlog->capacity || !tkp_reserve(&backlog->memory, needed))
		return false;
	bytes = backlog->memory.base;
	if (backlog->start == backlog->end || backlog->end + size > backlog->memory.size) {
		backlog->end -= backlog->start;
		memmove(bytes, bytes + backlog->start, backlog->end);
		backlog->start = 0;
	}
	memcpy(mempcpy(bytes + backlog->end, chunk, sizeof *chunk), chunk->bytes, chunk->size);
	backlog->end += size;
	return true;
}

bool tkp_backlog_oldest(const struct tkp_backlog *backlog, struct tkp_chunk *chunk)
{
	const char *bytes = backlog->memory.base;

	if (backlog->start == backlog->end)
		return false;
	memcpy(chunk, bytes + backlog->start, sizeof *chunk);
	chunk->bytes = bytes + backlog->start + sizeof *chunk;
	return true;
}

void tkp_backlog_remove_oldest(struct tkp_backlog *backlog)
{
	struct tkp_chunk chunk;

	if (tkp_backlog_oldest(backlog, &chunk))
		backlog->start += sizeof chunk + chunk.size;
}
