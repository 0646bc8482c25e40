/* Turns samples and clock readings into weighted samples, one window at a time. docs/estimator.md
 * has the maths. It reads no clock and no file itself, and belongs to the flusher.
 *
 * A thread's CPU time is known exactly from its clock. Only the division among stacks is estimated:
 * at the end of a window the time is divided among the thread's samples by their `cpu_weight`. */
#ifndef TKP_AGGREGATE_ESTIMATOR_H
#define TKP_AGGREGATE_ESTIMATOR_H

#include "aggregate/stack_table.h"
#include "metric/metric.h"
#include "runtime/cost.h"
#include "thread/schedule.h"
#include "thread/table.h"

/* The weight of one period on a CPU. Coarse weights give few distinct values, which compress well.
 */
#define TKP_WEIGHT_OF_PERIOD 8

struct tkp_sample {
	uint64_t time_ns;
	uint64_t values[TKP_TIME_METRICS];
	uint32_t count; /* of ticks or captures; 0 for time that is known without any */
	uint32_t cpu_weight;
	uint32_t thread; /* its row's index */
	uint32_t stack;
	uint32_t labels;
	bool ends_wait; /* the thread woke from this stack */
	uint64_t request;
	/* As it was at the sample. If it is empty, the name at the window's end stands for it. */
	char thread_name[TKP_THREAD_NAME_SIZE];
};

/* What kind of samples a thread's time is divided among. */
enum tkp_coverage {
	TKP_COVERED_BY_NOTHING,
	TKP_COVERED_BY_MARKS, /* see marks.h */
	/* The rest are for states.h. Its state is looked at, and on a CPU it is captured by: */
	TKP_COVERED_BY_LOOKS, /* nothing */
	TKP_COVERED_BY_TIMER, /* a timer, which picks among the kernel's ticks by chance */
	TKP_COVERED_BY_TASK_CLOCK,
	TKP_COVERED_BY_USER_TASK_CLOCK, /* which takes no capture in the kernel */
};

enum tkp_life {
	TKP_LIFE_ALIVE,
	TKP_LIFE_VANISHED, /* its clock cannot be read, and its source may yet report its end */
	TKP_LIFE_ENDED,	   /* its source has given the last reading of its clock */
	TKP_LIFE_FINISHED, /* nothing more can come, and the row goes with this window */
};

enum tkp_run_state {
	TKP_STATE_RUNNING, /* or waiting for a CPU */
	TKP_STATE_BLOCKED,
	TKP_STATE_BLOCKED_SOMEWHERE, /* its stack went when the stack table was cleared */
};

/* What Linux counts for a thread. */
struct tkp_run_counts {
	uint64_t cpu_ns;
	uint64_t ticked_ns; /* its profiling clock: the kernel's ticks that found it on a CPU */
	uint64_t wakeups;
	uint64_t preemptions;
};

/* For wakeups.c. */
struct tkp_wakeups {
	struct tkp_run_counts last; /* as last read */
	struct tkp_run_counts recent;
	uint64_t read_at_cpu_ns;   /* how far its clock was accounted for then */
	uint64_t unclocked_max_ns; /* the CPU time that the wake-ups of that reading may yet explain
				    */
	uint32_t woken_ppm;	   /* of its waiting for a CPU, the part that follows a wake-up */
	/* The CPU time that has lately been divided, and the part of it that waits were given. */
	uint64_t divided_cpu_ns;
	uint64_t given_cpu_ns;
	uint64_t counted_cpu_ns; /* its clock when the first of those last grew */
	uint64_t short_wall_ns;	 /* by which its captures have had less wall time than CPU time */

	/* Of this window. */
	uint32_t ended_waits;
	uint32_t parts;
	uint32_t turn;
	uint64_t part_cpu_ns;
	uint64_t part_wall_ns;
};

/* The estimator's slot in the thread table. */
struct tkp_thread_times {
	enum tkp_coverage coverage;
	enum tkp_life life;
	bool is_pooled; /* it ended too soon to count on a sample, and is estimated with its like */

	/* How far its clocks have been accounted for. */
	uint64_t ticks;
	uint64_t cpu_ns;
	/* Time that is accounted for, but that no sample has been given yet. */
	int64_t pending_cpu_ns;
	uint64_t pending_wall_ns;

	/* This window's total weight, and what each unit of it is given. */
	uint32_t cpu_weight;
	uint64_t cpu_ns_each;
	uint64_t wall_ns_each;

	/* For marks.c. */
	uint32_t hits;
	uint64_t marked_cpu_ns; /* its CPU clock at its last sample */
	uint64_t exact_cpu_ns;	/* its CPU clock at the end of its last timed stay */

	/* For states.c. */
	enum tkp_run_state run_state;
	bool is_seen; /* a look has given that state */
	struct tkp_location blocked_in;
	char blocked_as[TKP_THREAD_NAME_SIZE]; /* its name there, if the source has set it */
	struct tkp_location last_capture;      /* its stack is 0 if there is none */
	uint64_t captured_cpu_ns;	       /* its captures have arrived up to this reading */
	uint64_t lingers_until_ns;	       /* items up to this time may follow its end */
	uint64_t listed_ns; /* the first window that it was in without any coverage */
	/* The CPU time that its timer's captures have lately been given, and what they stood for.
	 */
	uint64_t divided_cpu_ns;
	uint64_t divided_worth_ns;
	/* When its work was last seen to drift through the tick, or 0. */
	uint64_t drifted_at_cpu_ns;

	struct tkp_wakeups wakeups;
};

struct tkp_estimator {
	/* Set before the first sample. */
	struct tkp_schedule schedule;
	uint64_t cpu_period_ns;		  /* the CPU time of TKP_WEIGHT_OF_PERIOD */
	uint64_t timer_period_ns;	  /* that a timer's capture stands for */
	uint64_t kernel_tick_ns;	  /* set if there are timers */
	enum tkp_marker uncovered_marker; /* for the CPU time of threads that nothing covers */
	uint64_t own_cpu_ns;		  /* of the profiler's threads, so far */
	uint64_t explained_cpu_ns; /* the part of the process's CPU clock that is accounted for */
	/* By how much the budget has lengthened each rate's period, for this window. */
	uint32_t strides[TKP_RATES];
	/* Whether every thread that is older than this window has a row. */
	bool knows_all_threads;
	/* Whether this window's samples may not match its clocks' readings, without a [lost] one.
	 */
	bool is_window_partial;

	/* CPU time before threads' own code, and the most that they can have used after it. */
	uint64_t starting_cpu_ns;
	uint64_t exiting_cpu_max_ns;

	struct tkp_thread_table *threads;
	struct tkp_slot slot;
	struct tkp_thread *others; /* with ID 0: stands for the threads that have no row */
	struct tkp_stack_table tables;

	/* This window's samples. */
	struct tkp_sample *samples; /* in sample_memory */
	struct tkp_buffer_map sample_memory;
	uint32_t count;
	uint32_t capacity;
};

/* For a zeroed estimator, which then grows up to `memory` bytes. False without memory. */
bool tkp_estimator_init(struct tkp_estimator *estimator, struct tkp_thread_table *threads,
			size_t memory);
/* Once the thread table has all of its slots. False without memory. */
bool tkp_estimator_open(struct tkp_estimator *estimator);
void tkp_estimator_free(struct tkp_estimator *estimator);

static inline struct tkp_thread_times *tkp_times_of(const struct tkp_estimator *estimator,
						    const struct tkp_thread *thread)
{
	return tkp_slot_in(thread, estimator->slot);
}

static inline bool tkp_has_ended(const struct tkp_thread_times *times)
{
	return times->life >= TKP_LIFE_ENDED;
}

static inline bool tkp_has_looks(const struct tkp_thread_times *times)
{
	return times->coverage >= TKP_COVERED_BY_LOOKS;
}

/* The CPU time between two captures of the task clock. */
static inline uint64_t tkp_task_clock_period_ns(const struct tkp_estimator *estimator)
{
	return estimator->cpu_period_ns * estimator->strides[TKP_RATE_CPU];
}

/* The newest row with this ID, or NULL. */
struct tkp_thread *tkp_estimator_find_thread(const struct tkp_estimator *estimator, pid_t tid);
/* NULL if there is no room. */
struct tkp_thread *tkp_estimator_add_thread(struct tkp_estimator *estimator, pid_t tid);

/* Makes room for what one call of a source adds: a few samples, a stack and a set of labels. It
 * cannot fail in a new window. */
bool tkp_estimator_reserve(struct tkp_estimator *estimator);
/* The same for the samples alone. */
bool tkp_estimator_reserve_samples(struct tkp_estimator *estimator);
/* Whether the window had better be closed early. */
bool tkp_estimator_is_crowded(const struct tkp_estimator *estimator);

/* A sample with only its time and thread, for the caller to fill in. */
struct tkp_sample *tkp_estimator_add_sample(struct tkp_estimator *estimator,
					    const struct tkp_thread *thread, uint64_t time_ns);
void tkp_estimator_add_weight(struct tkp_estimator *estimator, struct tkp_sample *sample,
			      uint32_t cpu_weight);
/* CPU time that no sample saw, with a marker for its stack. */
struct tkp_sample *tkp_estimator_add_marker(struct tkp_estimator *estimator,
					    const struct tkp_thread *thread, enum tkp_marker marker,
					    uint64_t time_ns, uint64_t cpu_ns);
/* Accounts for the thread's CPU clock up to `cpu_ns`. Returns how far it moved; the caller must
 * give that time to a sample or leave it pending. */
uint64_t tkp_estimator_advance(struct tkp_estimator *estimator, struct tkp_thread *thread,
			       uint64_t cpu_ns);
/* The last reading of the thread's CPU clock. */
void tkp_estimator_end_thread(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      uint64_t cpu_ns);

/* ---- The end of a window, in apportion.c ---- */

#define TKP_CLOCK_GONE UINT64_MAX

/* Once for each thread: its CPU clock, or TKP_CLOCK_GONE. Returns whether it is still there. */
bool tkp_estimator_read_clock(struct tkp_estimator *estimator, struct tkp_thread *thread,
			      uint64_t cpu_ns);

struct tkp_window_end {
	uint64_t time_ns;
	/* Read before the threads' clocks, so that what they use meanwhile cannot look unexplained.
	 */
	uint64_t process_cpu_ns;
	uint64_t own_cpu_ns;
	uint64_t delivered_ns; /* the sources' items up to this time have arrived */
	bool is_last;
};

/* Divides the CPU time among the samples, and sorts them by time. */
void tkp_estimator_close_window(struct tkp_estimator *estimator, const struct tkp_window_end *end);
/* Forgets the samples and the finished threads. Returns whether the stack table was cleared too. */
bool tkp_estimator_next_window(struct tkp_estimator *estimator);

#endif
