/* A lane is a thread's block: its frames, its labels, the counter that the timer adds to, and the
 * ring that carries its samples to the flusher. Lanes are never unmapped. When a thread ends the
 * next one takes its lane at once, ring and all, which is why each record names its thread.
 *
 * A lane is timed either by the timer or by its owner; see sample.c.
 *
 * A lane is awake or parked. The timer ticks those that are awake. Once a thread has left a tick
 * untouched and used no CPU since, the timer parks its lane: it leaves a last tick pending and
 * looks no more. The owner wakes the lane when it needs the timer again.
 *
 * A tick bars the inline path. While it is pending, or the owner keeps time, the stack changes only
 * inside tkp_lane_lock(), apart from one inline operation already under way, which leaves it
 * consistent. So the flusher can copy the stack of a blocked thread under the sequence count. */
#ifndef TKP_CAPTURE_LANE_H
#define TKP_CAPTURE_LANE_H

#include <tickprof.h>

#include "base/bell.h"
#include "capture/observer.h"
#include "capture/ring.h"
#include "thread/mark.h"

#define TKP_LANES_MAX 65536
#define TKP_TICK_PARKED 1U /* the low bit of `tick`; the count is above it */
#define TKP_LABEL_BYTES                                                                            \
	(TICKPROF_LABELS_MAX * (TICKPROF_LABEL_KEY_MAX + TICKPROF_LABEL_VALUE_MAX + 2))

/* Keys and values in turn, each with its NUL, sorted by key: equal sets are equal bytes. */
struct tkp_labels {
	uint32_t size;
	char text[TKP_LABEL_BYTES];
};

/* The frames and labels of a fiber that is not running. */
struct tickprof_fiber {
	uint32_t depth;
	uint32_t capacity;
	uint64_t *frames;
	struct tkp_labels labels;
};

/* What the timer remembers of a lane; no one else touches it. */
struct tkp_probe {
	pid_t tid;
	int status_fd; /* plus one, so that zero is none */
	uint32_t visits;
	uint32_t sequence;
	uint32_t self_timed_ticks;
	bool runnable;
	uint64_t preemptions;
	uint64_t time_ns;
	uint64_t cpu_ns;
	void *switches;
	uint64_t review_ns; /* of whether it should have that ring, and the count at the last one */
	uint64_t switch_count;
};

struct tkp_lane {
	/* Stored by the timer, or with no timer running. The release on `tick` publishes the rest
	 * to the acquire in tkp_lane_mark(). */
	_Atomic uint64_t tick;
	_Atomic uint64_t tick_ns; /* when the last tick was due; it may come a little early */
	_Atomic uint64_t parked_cpu_ns;
	_Atomic uint32_t hits;
	uint32_t index; /* fixed */

	_Alignas(64) struct tkp_probe probe;

	/* Stored by the owner. Others read them between two reads of `sequence`. */
	_Alignas(64) _Atomic uint32_t sequence; /* odd while locked */
	_Atomic pid_t tid;			/* 0 while free */
	atomic_int last_cpu;			/* a hint for the timer; relaxed */
	atomic_bool self_timed;
	_Atomic uint64_t seen;	     /* the last tick word that it has taken */
	_Atomic uint64_t segment_ns; /* if self-timed: the clocks when the stack last changed */
	_Atomic uint64_t segment_cpu_ns;
	_Atomic uint32_t hits_seen;
	_Atomic uint64_t born_ns;
	_Atomic uint64_t born_cpu_ns;
	struct tkp_mark dropped; /* of the last sample that found no room; tid 0 if none is owed */
	atomic_bool labels_changing; /* for a signal handler on the same thread */
	struct tkp_labels labels;

	/* The owner's alone. */
	uint64_t next_tick_ns;
	uint64_t spent_until_ns; /* the allowance for keeping time is used up to here */
	uintptr_t locked_at;
	uint64_t interrupted_ns; /* when a push or pop first found it locked */
	struct tickprof_fiber *fiber;
	struct tkp_observer *observer;
	bool ending;

	struct tkp_ring ring;
	_Alignas(64) struct tickprof_abi_thread abi;

	struct tickprof_fiber home; /* the thread's own stack, while a fiber runs */
	uint64_t home_frames[TICKPROF_ABI_FRAMES];
	uint64_t ring_words[TKP_RING_WORDS];
};

static inline struct tkp_lane *tkp_lane_of(struct tickprof_abi_thread *abi)
{
	return (struct tkp_lane *)((char *)abi - offsetof(struct tkp_lane, abi));
}

/* NULL while it is paused. It is read once, since a signal handler that forks takes it away. */
static inline struct tkp_observer *tkp_lane_observer(const struct tkp_lane *lane)
{
	struct tkp_observer *observer = __atomic_load_n(&lane->observer, __ATOMIC_RELAXED);

	return observer && !observer->is_paused ? observer : NULL;
}

static inline void tkp_labels_announce_change(struct tkp_lane *lane, bool changing)
{
	/* Relaxed: the reader is this thread's handler, or has seen the thread stand still. */
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&lane->labels_changing, changing, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

/* Sends the owner's next push or pop to the slow path. The partner is in open_inline_path(). */
static inline void tkp_lane_bar(struct tkp_lane *lane)
{
	__atomic_store_n(&lane->abi.limit, 0, __ATOMIC_SEQ_CST);
}

static inline bool tkp_lane_is_barred(const struct tkp_lane *lane)
{
	/* Relaxed: the caller is the owner, or holds the sequence count. */
	return __atomic_load_n(&lane->abi.limit, __ATOMIC_RELAXED) == 0;
}

/* Whether the owner has a tick to take. */
static inline bool tkp_lane_pending(struct tkp_lane *lane)
{
	/* Relaxed: a stale answer only puts off parking, or is caught by the sequence count. */
	return atomic_load_explicit(&lane->tick, memory_order_relaxed) !=
	       atomic_load_explicit(&lane->seen, memory_order_relaxed);
}

/* A free lane, now the caller's, or NULL. */
struct tkp_lane *tkp_lane_claim(void);
void tkp_lane_release(struct tkp_lane *lane);

/* Moves on, from 1, whenever a thread has finished taking a lane. */
uint64_t tkp_lane_claims(void);
void tkp_lane_announce(struct tkp_lane *lane);

/* Lanes are numbered from 0. One that is still being made reads as NULL. */
uint32_t tkp_lane_count(void);
struct tkp_lane *tkp_lane_at(uint32_t index);

/* The timer's side. */
void tkp_lane_tick(struct tkp_lane *lane, uint64_t ticks, uint32_t hits, uint64_t due_ns);
void tkp_lane_park(struct tkp_lane *lane, uint64_t cpu_ns);
/* Returns how many lanes it visited. */
uint32_t tkp_lanes_visit_awake(void (*visit)(void *context, struct tkp_lane *lane), void *context);
/* Sleeps until a lane is awake, or the bell has rung since `read`. */
void tkp_lanes_await_waking(unsigned read);
extern struct tkp_bell tkp_timer_bell;
/* Set while the timer wants to run for any busy thread, in order to measure its intervals. */
extern atomic_bool tkp_timer_is_curious;

void tkp_lane_wake(struct tkp_lane *lane);

/* Returns the tick word that the mark stands for. The caller adds cpu_ns, and moves
 * time_ns up to the present. */
uint64_t tkp_lane_mark(struct tkp_lane *lane, struct tkp_mark *mark);

static inline bool tkp_lane_is_self_timed(struct tkp_lane *lane)
{
	/* Relaxed: a hint for the timer, and read under the sequence count by the flusher. */
	return atomic_load_explicit(&lane->self_timed, memory_order_relaxed);
}

/* In a forked child: only `survivor`, which may be NULL, still has a thread. */
void tkp_lanes_after_fork(struct tkp_lane *survivor);

#endif
