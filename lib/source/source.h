/* A source takes one kind of sample, and hands it to the estimator. A mode is a list of sources.
 * Every function of the table is optional, and its comment says which thread calls it. */
#ifndef TKP_SOURCE_SOURCE_H
#define TKP_SOURCE_SOURCE_H

#include <tickprof/reader.h>

#include "aggregate/estimator.h"
#include "aggregate/live_heap.h"
#include "capture/captures.h"
#include "settings/settings.h"
#include "target/target.h"

#define TKP_SOURCES_MAX 4

/* What the sources of a run share. The members' headers say which thread may use each. */
struct tkp_pipeline {
	const struct tkp_settings *settings;
	const struct tkp_target *target;
	struct tkp_schedule schedule; /* the timer's; the estimator has the flusher's copy */
	/* Of each rate at its full speed, or 0 if no source has it. Fixed after `start`. */
	uint64_t periods_ns[TKP_RATES];
	/* A new period for `schedule`, or 0. From the flusher, which then signals
	 * tkp_timer_wakeup; sequentially consistent. */
	_Atomic uint64_t new_period_ns;
	struct tkp_thread_table threads;
	struct tkp_estimator estimator;
	long listed_threads; /* the flusher's: how many there were when it last listed them */
	struct tkp_captures *captures; /* NULL unless a source uses them */
	struct tkp_live_heap *heap;    /* the flusher's; NULL unless the heap is sampled */

	/* For the flusher, before each addition to the estimator. It may close the window. */
	void (*make_room)(struct tkp_pipeline *pipeline);

	size_t source_count;
	struct tkp_source *sources[TKP_SOURCES_MAX];
};

/* The start of each source's own struct, which is zeroed at first. */
struct tkp_source {
	const struct tkp_source_type *type;
	struct tkp_pipeline *pipeline;
};

struct tkp_tick {
	uint64_t count;	   /* more than one if the timer is late; 0 for an extra round between two
			      ticks */
	uint64_t woken_ns; /* when the timer asked to be woken */
	uint64_t due_ns;   /* of the first of these ticks */
	uint64_t last_due_ns;
	uint64_t now_ns;
	uint64_t period_ns;
	bool precedes_flush; /* it is an extra round, and should leave nothing for later */
};

enum tkp_drain_reason {
	TKP_DRAIN_BUFFERS, /* no flush follows, so only what would overflow needs taking */
	TKP_DRAIN_FOR_DUE_FLUSH,
	TKP_DRAIN_FOR_ASKED_FLUSH,
	TKP_DRAIN_FOR_LAST_FLUSH,
};

struct tkp_source_type {
	size_t size;
	/* It posts items to the queue of lib/capture. Those are handed over before `drain` is
	 * called. */
	bool uses_captures;
	/* The timer wakes early by its usual delay, so `now_ns` may be a little before `due_ns`. */
	bool takes_early_ticks;
	/* The time between the timer's ticks, if it wants another than a period of TICKPROF_HZ. */
	uint64_t (*tick_period_ns)(uint64_t period_ns);

	/* Under the session lock, before the first run that has the source, and never in a fork:
	 * what may take the linker's lock or give a notice. */
	void (*prepare)(const struct tkp_settings *settings, bool is_at_load);

	/* The starting thread, in this order. `arm` has the host's own threads begin their part,
	 * and a forked child may call it long before it has a run. `init` adds slots to the thread
	 * table, and `start` may take rows. With `since_fork`, all of the process's time so far
	 * counts. */
	void (*arm)(const struct tkp_settings *settings, const struct tkp_schedule *schedule);
	void (*init)(struct tkp_source *source);
	void (*start)(struct tkp_source *source, bool since_fork);

	/* The timer. `tick` returns the time before which it needs no other: 0, a deadline, or
	 * TKP_NEVER until someone signals tkp_timer_wakeup. */
	void (*begin_ticks)(struct tkp_source *source);
	uint64_t (*tick)(struct tkp_source *source, const struct tkp_tick *tick);
	void (*end_ticks)(struct tkp_source *source);

	/* The flusher. `drain` also gives the notices that the source's other threads cannot. */
	void (*drain)(struct tkp_source *source, enum tkp_drain_reason reason);
	void (*stacks_cleared)(struct tkp_source *source);
	/* For a source with tables of its own. `reserve` comes before each item of the queue, and
	 * has the window closed if it returns false. `next_window` follows each write. */
	void (*begin_flushes)(struct tkp_source *source);
	bool (*reserve)(struct tkp_source *source);
	void (*next_window)(struct tkp_source *source);
	/* Whether the timer should publish the queue before this drain. */
	bool (*needs_round)(const struct tkp_source *source, enum tkp_drain_reason reason);
	/* When it wants a flush before the period is over, or TKP_NEVER. */
	uint64_t (*flush_due_ns)(const struct tkp_source *source);
	/* From now on it takes one sample where it would take so many. The window is then closed,
	 * and the second is called once the estimator has the same strides. */
	void (*set_strides)(struct tkp_source *source, const uint32_t strides[TKP_RATES]);
	void (*strides_changed)(struct tkp_source *source);
	enum tickprof_cpu_method (*cpu_method)(const struct tkp_source *source);
	void (*stop)(struct tkp_source *source);

	/* Any thread, and also without a run: undoes `arm`. */
	void (*disarm)(void);
	/* Under the session lock, when no run with the source will follow for now. It undoes
	 * `prepare`, and on a thread of the host is async-signal-safe. */
	void (*retire)(void);
	/* A thread of the host that is about to fork. It may wait for the flusher. */
	void (*before_fork)(uint64_t deadline_ns);
	/* A forked child, before `arm`: forgets what was the parent's. */
	void (*after_fork)(void);
};

/* Some seccomp filters kill the process for a call that they do not list. */
static inline bool tkp_may_use_perf(uint32_t setting)
{
	return setting == TICKPROF_ON || (setting != TICKPROF_OFF && !tkp_may_be_filtered());
}

/* Calls a function of the table on each of the run's sources that has it. */
#define TKP_CALL_SOURCES(pipeline, function, ...)                                                  \
	for (size_t at_ = 0; at_ < (pipeline)->source_count; at_++) {                              \
		struct tkp_source *source_ = (pipeline)->sources[at_];                             \
                                                                                                   \
		if (source_->type->function)                                                       \
			source_->type->function(source_, ##__VA_ARGS__);                           \
	}

#endif
