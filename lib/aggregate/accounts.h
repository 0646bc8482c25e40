/* What the flusher knows of each thread. An account's index holds until the next sweep, which
 * comes only between two windows; its address, until another is opened. */
#ifndef TKP_AGGREGATE_ACCOUNTS_H
#define TKP_AGGREGATE_ACCOUNTS_H

#include "os/buffer.h"
#include "os/procfs.h"
#include "symbol/methods.h"

struct tkp_account {
	pid_t tid;
	char name[TKP_THREAD_NAME_SIZE];
	bool has_shadow;
	bool ended;  /* it has given up its shadow stack */
	bool brief;  /* it ended having used too little CPU time to count on a hit */
	bool missed; /* its CPU clock is gone */
	bool dead;   /* and no record of it is still to come */
	bool named;

	/* In native mode. */
	bool watched;
	bool user_only;		/* its samples leave out the kernel */
	bool awaits_stack;	/* it is blocked, and the sampler has been asked where */
	uint32_t blocked_stack; /* 0 while it runs */
	uint32_t blocked_labels;
	uint64_t owed_wall_ns; /* running time that no entry has been given yet */
	uint64_t hit_wall_ns;

	/* How far its time has been turned into entries. */
	uint32_t hits;
	uint64_t ticks;
	uint64_t cpu_ns;
	uint64_t exact_cpu_ns;

	int64_t owed_ns; /* CPU time that no entry has been given yet */
	uint64_t hit_ns; /* what each of this window's hits is given */
	uint32_t window_hits;
	struct tkp_file_id written;
	struct tkp_sample_context context; /* the encoder's, while context_chunk is current */
	uint32_t context_chunk;
};

/* Account 0 has tid 0 and stands for the threads that have none. */
struct tkp_accounts {
	struct tkp_account *all; /* in `memory` */
	struct tkp_buffer_map memory;
	struct tkp_buffer_map slots;
	uint32_t count;
	uint32_t capacity; /* the most that it grows to */
};

/* For a zeroed table. False without memory. */
bool tkp_accounts_init(struct tkp_accounts *accounts, size_t memory);
void tkp_accounts_free(struct tkp_accounts *accounts);
/* The newest account with this ID, or NULL. */
struct tkp_account *tkp_account_find(const struct tkp_accounts *accounts, pid_t tid);
/* NULL if there is no room. */
struct tkp_account *tkp_account_open(struct tkp_accounts *accounts, pid_t tid);
void tkp_account_rename(struct tkp_account *account, const char name[TKP_THREAD_NAME_SIZE]);
/* Closes the accounts of dead threads. */
void tkp_accounts_sweep(struct tkp_accounts *accounts);

#endif
