/* A shadow stack holds a thread's sampling state: its frames, its labels, the counter that the
 * timer adds to, and the ring that carries its samples to the flusher. Shadow stacks are never
 * unmapped. When a thread ends the next one takes its shadow stack at once, ring and all, which is
 * why each record names its thread.
 *
 * A shadow stack is timed either by the timer or by its owner; see frame_sample.c.
 *
 * A shadow stack is awake or parked. The timer ticks those that are awake. Once a thread has left a
 * tick untouched and used no CPU since, the timer parks its shadow stack: it leaves a last tick
 * pending and stops visiting it. The owner wakes the shadow stack when it needs the timer again.
 *
 * A tick forces the slow path. While it is pending, or the owner is self-timed, the stack changes
 * only inside tkp_shadow_lock(), apart from one inline operation already under way, which leaves it
 * consistent. So the flusher can copy the stack of a blocked thread under the sequence count. */
#ifndef TKP_THREAD_SHADOW_STACK_H
#define TKP_THREAD_SHADOW_STACK_H

#include <tickprof.h>

#include "os/eventcount.h"
#include "thread/lock_wait.h"
#include "thread/mark.h"
#include "thread/observer.h"
#include "thread/request_table.h"
#include "thread/ring.h"

#define TKP_SHADOWS_MAX 65536
#define TKP_TICK_PARKED 1U /* the low bit of `tick`; the count is above it */
#define TKP_LABEL_BYTES                                                                            \
	(TICKPROF_LABELS_MAX * (TICKPROF_LABEL_KEY_MAX + TICKPROF_LABEL_VALUE_MAX + 2))

/* Keys and values in turn, each with its NUL, sorted by key: equal sets are equal bytes. */
struct tkp_labels {
	uint32_t size;
	char text[TKP_LABEL_BYTES];
};

/* The frames, requests and labels of a fiber that is not running. */
struct tickprof_fiber {
	uint32_t depth;
	uint32_t capacity;
	uint64_t *frames;
	struct tkp_request_nest requests;
	struct tkp_labels labels;
};

/* A thread's timer for native CPU samples, which it and the timer thread both look after.
 * Sequentially consistent unless it says otherwise. A field with a thread's ID holds only for that
 * thread. */
struct tkp_cpu_timer {
	_Atomic uint64_t home;
	_Atomic uint32_t
		signals; /* counted by the owner's handler; relaxed, as it is only a hint */
	_Atomic pid_t cramped_tid; /* stored by that handler: its alternate stack is too small */
	_Atomic pid_t barred_tid;  /* stored by the timer thread: it is not to start a timer */
	/* The owner's: the mean of the gap that it last drew, and `home` as it was then. */
	uint64_t drawn_period_ns;
	uint64_t drawn_for;
	uint64_t paused; /* the owner's: `home` as it was when it paused the timer, or 0 */
};

struct tkp_shadow_stack {
	/* Stored by the timer, or with no timer running. The release on `tick` publishes the rest
	 * to the acquire in tkp_shadow_mark(). */
	_Atomic uint64_t tick;
	_Atomic uint64_t tick_ns; /* when the last tick was due; it may come a little early */
	_Atomic uint64_t parked_cpu_ns;
	_Atomic uint32_t hits;
	uint32_t index; /* fixed */

	struct tkp_thread *row; /* the timer's: the owner's row in the thread table, or NULL */
	struct tkp_cpu_timer cpu_timer;

	/* Stored by the owner. Others read them between two reads of `sequence`. */
	_Alignas(64) _Atomic uint32_t sequence; /* odd while locked */
	_Atomic pid_t tid;			/* 0 while free */
	atomic_int last_cpu;			/* a hint for the timer; relaxed */
	_Atomic uint32_t short_stays;		/* timed ones in a row; also a hint */
	atomic_bool self_timed;
	_Atomic uint64_t seen;	     /* the last tick word that it has taken */
	_Atomic uint64_t segment_ns; /* the clocks when it last read them, at a change */
	_Atomic uint64_t segment_cpu_ns;
	_Atomic uint32_t hits_seen;
	_Atomic uint64_t born_ns;
	_Atomic uint64_t born_cpu_ns;
	struct tkp_mark dropped; /* of the last sample that found no room; tid 0 once reported */
	atomic_bool labels_changing; /* for a signal handler on the same thread */
	struct tkp_request_nest requests;
	struct tkp_labels labels;

	struct tkp_lock_wait lock_wait;

	/* The owner's alone. */
	uint64_t next_tick_ns;
	uint64_t next_tick_period_ns;
	uint64_t spent_until_ns; /* the self-timing budget is used up to this time */
	uint64_t awake_until_ns; /* it wakes the shadow stack at each change up to this time */
	uint64_t uncharged_ns;
	uintptr_t locked_at;
	uint64_t interrupted_ns; /* when a push or pop first found it locked */
	struct tickprof_fiber *fiber;
	struct tkp_observer *observer;
	bool ending;
	_Atomic uint32_t spare_request; /* an unused record's index plus one, or 0 */

	struct tkp_ring ring;
	_Alignas(64) struct tickprof_abi_thread abi;

	struct tickprof_fiber home; /* the thread's own stack, while a fiber runs */
	uint64_t home_frames[TICKPROF_ABI_FRAMES];
	uint64_t ring_words[TKP_RING_WORDS];
};

static inline struct tkp_shadow_stack *tkp_shadow_of(struct tickprof_abi_thread *abi)
{
	return (struct tkp_shadow_stack *)((char *)abi - offsetof(struct tkp_shadow_stack, abi));
}

/* The observer, or NULL if it is paused. The pointer is read once, since a signal handler that
 * forks clears it. */
static inline struct tkp_observer *tkp_shadow_observer(const struct tkp_shadow_stack *shadow)
{
	struct tkp_observer *observer = __atomic_load_n(&shadow->observer, __ATOMIC_RELAXED);

	return observer && !observer->is_paused ? observer : NULL;
}

static inline void tkp_labels_announce_change(struct tkp_shadow_stack *shadow, bool changing)
{
	/* Relaxed: the reader is this thread's handler, or has checked that the thread did not
	 * run. */
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&shadow->labels_changing, changing, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

/* Sends the owner's next push or pop to the slow path. The partner is in open_inline_path(). */
static inline void tkp_shadow_force_slow_path(struct tkp_shadow_stack *shadow)
{
	__atomic_store_n(&shadow->abi.limit, 0, __ATOMIC_SEQ_CST);
}

static inline bool tkp_shadow_is_on_slow_path(const struct tkp_shadow_stack *shadow)
{
	/* Relaxed: the caller is the owner, or holds the sequence count. */
	return __atomic_load_n(&shadow->abi.limit, __ATOMIC_RELAXED) == 0;
}

/* Whether the owner has a tick to take. */
static inline bool tkp_shadow_pending(struct tkp_shadow_stack *shadow)
{
	/* Relaxed: a stale answer only puts off parking, or is caught by the sequence count. */
	return atomic_load_explicit(&shadow->tick, memory_order_relaxed) !=
	       atomic_load_explicit(&shadow->seen, memory_order_relaxed);
}

/* A free shadow stack, now the caller's, or NULL. */
struct tkp_shadow_stack *tkp_shadow_claim(void);
void tkp_shadow_release(struct tkp_shadow_stack *shadow);

/* A counter that starts at 1 and grows whenever a thread has finished claiming a shadow stack. */
uint64_t tkp_shadow_claims(void);
void tkp_shadow_announce(struct tkp_shadow_stack *shadow);

uint32_t tkp_shadow_count(void);
/* The first from `index` on, or NULL. */
struct tkp_shadow_stack *tkp_shadow_from(uint32_t index);

#define TKP_EACH_SHADOW(shadow)                                                                    \
	for (struct tkp_shadow_stack * (shadow) = tkp_shadow_from(0); (shadow);                    \
	     (shadow) = tkp_shadow_from((shadow)->index + 1))

/* The timer's side. */
void tkp_shadow_tick(struct tkp_shadow_stack *shadow, uint64_t ticks, uint32_t hits,
		     uint64_t due_ns);
void tkp_shadow_park(struct tkp_shadow_stack *shadow, uint64_t cpu_ns);
/* Returns how many shadow stacks it visited. */
uint32_t tkp_shadows_visit_awake(void (*visit)(void *context, struct tkp_shadow_stack *shadow),
				 void *context);
/* False if a shadow stack is awake. Otherwise the next one to wake signals tkp_timer_wakeup. */
bool tkp_shadows_let_timer_sleep(void);
/* Set while the timer wants to run for any busy thread, in order to measure its intervals. */
extern atomic_bool tkp_timer_measures_intervals;

void tkp_shadow_wake(struct tkp_shadow_stack *shadow);

/* Returns the tick word that the mark stands for. The caller adds cpu_ns, and moves
 * time_ns up to the present. */
uint64_t tkp_shadow_mark(struct tkp_shadow_stack *shadow, struct tkp_mark *mark);

static inline bool tkp_shadow_is_self_timed(struct tkp_shadow_stack *shadow)
{
	/* Relaxed: a hint for the timer, and read under the sequence count by the flusher. */
	return atomic_load_explicit(&shadow->self_timed, memory_order_relaxed);
}

/* In a forked child: only `survivor`, which may be NULL, still has a thread. */
void tkp_shadows_after_fork(struct tkp_shadow_stack *survivor);

#endif
