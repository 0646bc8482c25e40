/* Contended locks: the waits for each, who caused them, and the waits that had not ended. */
#ifndef TOOL_MODEL_LOCKS_H
#define TOOL_MODEL_LOCKS_H

#include "common/intern.h"
#include "model/tree.h"

struct lock {
	uint32_t process;
	uint64_t address;
	string_id symbol; /* 0 if it has none */
};

/* What a record says beside its sample. */
struct lock_entry {
	uint32_t lock;
	enum tkp_metric metric; /* of its sample; a wait that is open adds to neither */
	bool is_open;
	bool has_timeout;
	uint32_t holder_tid; /* 0 if unknown */
	uint64_t flush_ns;
};

struct open_wait {
	uint32_t lock;
	uint32_t thread;
	uint32_t stack;
	uint32_t holder_tid;
	bool has_timeout;
	uint64_t age_ns;
	uint64_t flush_ns;
	/* Set by locks_finish(). */
	uint32_t holders_wait; /* plus one; 0 if the holder waits for no lock */
	uint32_t deadlock;     /* counts from 1; 0 if the wait is in none */
};

/* Zeroed memory has no locks. */
struct locks {
	ARRAY(struct lock) all;
	struct interner keys;
	/* Of what the filters take. Its levels are the lock, the metric and the stack. */
	struct tree cells;
	struct weights total;
	/* Those at each process's last flush in the range, whatever the other filters. */
	ARRAY(struct open_wait) open_waits;
	ARRAY(uint64_t) last_flush_ns; /* by process */
	uint32_t deadlocks;
};

struct profile;
struct sample;

/* The lock's number. A new one is zeroed but for these two. */
uint32_t locks_find(struct locks *locks, uint32_t process, uint64_t address);
void locks_add(struct locks *locks, const struct sample *sample, const struct lock_entry *entry);
void locks_note_flush(struct locks *locks, uint32_t process, uint64_t flush_ns);
/* Keeps the open waits of the last flushes, and finds the cycles among them. */
void locks_finish(struct locks *locks, const struct profile *profile);
void locks_free(struct locks *locks);

static inline bool locks_are_present(const struct locks *locks)
{
	return locks->all.count > 0;
}

#endif
