/* Turns raw samples into entries with a wall time and a CPU time, one window at a time.
 *
 * Wall time is a period for each tick. CPU time comes from each thread's own clock, so totals are
 * exact and only the division among stacks is estimated: what a thread is known to have used in
 * a long stay in one stack belongs to that stack, and the rest is shared among its hits. A tick in
 * a shorter stay that the thread timed itself is as much of a hit as the stay was on a CPU. */
#ifndef TKP_AGGREGATE_LEDGER_H
#define TKP_AGGREGATE_LEDGER_H

#include "aggregate/accounts.h"
#include "aggregate/stack_table.h"
#include "thread/frame_sample.h"
#include "thread/schedule.h"

/* Coarse parts keep the CPU times few in kind, and so files small. */
#define TKP_PARTS_OF_HIT 8

struct tkp_entry {
	uint64_t time_ns;
	uint64_t wall_ns;
	uint64_t cpu_ns;
	uint32_t count; /* of ticks; 0 for time that is known without any */
	uint32_t hits;	/* in parts */
	uint32_t account;
	uint32_t stack;
	uint32_t labels;
};

/* The flusher's alone once it runs. */
struct tkp_ledger {
	struct tkp_schedule schedule;
	struct tkp_stack_table tables;
	struct tkp_accounts accounts;
	struct tkp_entry *entries; /* in entry_memory */
	struct tkp_buffer_map entry_memory;
	uint32_t count;
	uint32_t capacity;

	bool native;
	bool since_fork;
	bool have_census;	   /* procfs lists the threads */
	uint64_t own_cpu_ns;	   /* so far */
	uint64_t explained_cpu_ns; /* the part of the process's CPU clock that is accounted for */
};

/* For a zeroed ledger, which then grows up to `memory` bytes. False without memory. */
bool tkp_ledger_init(struct tkp_ledger *ledger, size_t memory);
void tkp_ledger_free(struct tkp_ledger *ledger);

/* Before the threads start: parks every shadow stack and notes where its thread stands. In a forked
 * child there is no need, since everything so far is part of the run. */
void tkp_ledger_open(struct tkp_ledger *ledger, bool since_fork);
/* First thing in the flusher: notes where the threads without a shadow stack stand. */
void tkp_ledger_greet(struct tkp_ledger *ledger);

/* NULL if there is no room. */
struct tkp_account *tkp_ledger_open_account(struct tkp_ledger *ledger, pid_t tid);
/* Makes room for one more sample, which the next calls rely on. It cannot fail on a new page. */
bool tkp_ledger_reserve(struct tkp_ledger *ledger);
bool tkp_ledger_crowded(const struct tkp_ledger *ledger);
void tkp_ledger_add(struct tkp_ledger *ledger, const struct tkp_raw_sample *sample);
void tkp_ledger_add_lost(struct tkp_ledger *ledger, const struct tkp_mark *mark);
struct tkp_account *tkp_ledger_meet(struct tkp_ledger *ledger, const struct tkp_mark *mark);

/* Ends the window: gives out the CPU time and sorts the entries by time. */
void tkp_ledger_settle(struct tkp_ledger *ledger, bool last);
/* Starts the next. Returns whether the tables were cleared. */
bool tkp_ledger_turn_page(struct tkp_ledger *ledger);

/* For native.c: an entry with only its time and thread. */
struct tkp_entry *tkp_ledger_add_entry(struct tkp_ledger *ledger, const struct tkp_account *account,
				       uint64_t time_ns);
/* For native.c: the thread has a new source of samples, and had used `cpu_ns` without any. */
void tkp_ledger_start_samples(struct tkp_ledger *ledger, struct tkp_account *account,
			      uint64_t time_ns, uint64_t cpu_ns);
/* For settle.c: CPU time that has no tick, and so only a marker for a stack. */
struct tkp_entry *tkp_ledger_add_unseen(struct tkp_ledger *ledger,
					const struct tkp_account *account, enum tkp_marker marker,
					uint64_t time_ns, uint64_t cpu_ns);
/* For settle.c: the thread's CPU clock has reached `cpu_ns`. Returns how far it moved. */
uint64_t tkp_ledger_advance(struct tkp_ledger *ledger, struct tkp_account *account,
			    uint64_t cpu_ns);

#endif
