/* The timer thread's work for native stacks. At each tick it finds new threads, looks whether each
 * is running or blocked, and sees to it that the busy ones have a way of being sampled on a CPU. */
#ifndef TKP_SOURCE_NATIVE_SAMPLER_H
#define TKP_SOURCE_NATIVE_SAMPLER_H

#include "source/native/in_step.h"
#include "source/native/task_clock.h"
#include "source/source.h"
#include "target/held_files.h"
#include "thread/shadow_stack.h"

/* Why a thread has no timer. */
enum tkp_timer_obstacle {
	TKP_TIMER_POSSIBLE,
	TKP_TIMER_SIGNAL_TAKEN,
	TKP_TIMER_SIGNAL_BLOCKED,
	TKP_TIMER_SMALL_STACK,
	TKP_TIMER_SMALL_ALTERNATE_STACK,
	TKP_TIMER_LIMIT,
	TKP_TIMER_FILTERED,
	TKP_TIMER_IN_STEP, /* its work keeps step with the kernel's tick */
	TKP_TIMER_OBSTACLES
};

/* And what became of the task clock in its place. */
enum tkp_ring_outcome {
	TKP_RING_LACKS_FRAMES,
	TKP_RING_SWITCHED_OFF,
	TKP_RING_FILTERED,
	TKP_RING_REFUSED,
	TKP_RING_NO_MEMORY,
	TKP_RING_OUTCOMES
};

/* What the user should hear of, once. Each pair of the two above is a notice too. */
enum tkp_notice {
	TKP_NOTICE_NO_PROCFS = TKP_TIMER_OBSTACLES * TKP_RING_OUTCOMES,
	TKP_NOTICE_NO_PERF,
	TKP_NOTICE_THROTTLED,
	TKP_NOTICE_TABLE_FULL,
	TKP_NOTICE_REAL_TIME,
	TKP_NOTICES
};

enum tkp_seen_state {
	TKP_RUN_STATE_UNKNOWN,
	TKP_RUN_STATE_RUNNING,
	TKP_RUN_STATE_BLOCKED,
	TKP_RUN_STATE_AWAITS_COPY, /* blocked, when the queue had no room for its stack */
};

/* For cpu_sampling.c. */
struct tkp_cpu_sampling {
	enum tkp_coverage coverage; /* as the flusher was last told */
	enum tkp_timer_obstacle obstacle;
	_Atomic uint64_t timer_home; /* until the thread has a shadow stack */
	struct tkp_task_clock ring;
	uint8_t idle_stops; /* how often its timer was deleted for being idle */
	uint64_t review_ns;
	uint64_t review_gap_ns;
	uint64_t unsampled_since_ns; /* its CPU clock when it was left without either */
	/* Its count of signals, and its CPU clock when that last moved or its mask was read. */
	uint32_t signals;
	uint64_t heard_at_ns;
	uint64_t blocked_ns; /* the last look that found it blocked after it had run */
	struct tkp_in_step step;
};

/* The sampler's slot in the thread table. */
struct tkp_sampled_thread {
	struct tkp_thread *row;
	pid_t tid;
	bool passive; /* one of ours, or the main thread after it has left */
	struct tkp_shadow_stack *shadow;
	uint64_t tcb_addr; /* an address in its struct pthread, or 0 */

	uint64_t cpu_ns; /* its CPU clock at the last look */
	uint64_t looked_ns;
	uint64_t moved_ns; /* the last look that found it had run */
	/* Its state is sampled by looks of its own in this range of ticks, and otherwise
	 * by sweeps. The first moves on with each look. */
	uint64_t active_from;
	uint64_t dormant_from;

	/* For run_state.c. */
	enum tkp_seen_state run_state;
	uint64_t state_cpu_ns; /* its CPU clock when that was found */
	long system_call;
	int syscall_fd; /* plus one */
	int comm_fd;	/* likewise */

	struct tkp_cpu_sampling cpu;
};

struct tkp_native_sampler {
	/* Fixed before the timer starts. */
	const struct tkp_target *target;
	struct tkp_thread_table *threads;
	struct tkp_slot slot;
	const struct tkp_schedule *schedule;
	uint64_t asked_cpu_period_ns;
	uint32_t perf;	/* an enum tickprof_switch */
	int signals[2]; /* to be tried in turn; the second may be 0 */

	/* Shared with the flusher; sequentially consistent. */
	_Atomic uint64_t notices; /* a bit each, set by the timer */
	atomic_uint methods; /* likewise, for each enum tickprof_cpu_method that has been used */
	/* By the timer: the first tick that no sweep has covered, and the first for which some
	 * thread has yet to be looked at. */
	_Atomic uint64_t stratum_start;
	_Atomic uint64_t watermark;
	atomic_uint wanted_strides[TKP_RATES]; /* by the flusher */
	atomic_bool wants_stacks; /* set by the flusher when it has forgotten where threads are
				     blocked */

	/* The timer's. */
	uint64_t now_ns; /* of this round */
	uint64_t tick;	 /* that this round's looks are for */
	uint64_t stride; /* an active thread is looked at once in so many ticks */
	uint64_t cpu_period_ns;
	uint64_t woken_ns; /* the last sweep that found a thread awake, or had none to look at */
	uint64_t scan_tick;
	uint64_t stratum_end;
	uint64_t sweep_tick;
	uint64_t full_sweep_ns;	  /* when the next sweep must look at every dormant thread */
	uint64_t unlisted_cpu_ns; /* as of the last such: of the process, but of no thread with a
				     row */
	uint64_t next_scan_ns;
	uint64_t shadow_claims;
	struct tkp_held_files files;

	/* The timer's, for cpu_sampling.c. */
	enum tkp_ring_outcome
		no_rings;	 /* why there can be none; TKP_RING_LACKS_FRAMES if there can */
	bool has_checked_filter; /* only once a ring is wanted, since that reads procfs */
	bool user_only;
	bool is_short; /* of timers or rings, so that idle threads give theirs up sooner */
	size_t ring_bytes;
	size_t ring_bytes_max;
	uint64_t signal_check_ns;
};

void tkp_sampler_init(struct tkp_native_sampler *sampler, struct tkp_pipeline *pipeline);
/* Returns the time before which no round is needed. */
uint64_t tkp_sampler_round(struct tkp_native_sampler *sampler, const struct tkp_tick *tick);
void tkp_sampler_end(struct tkp_native_sampler *sampler);

/* ---- The parts of a round ---- */

void tkp_cpu_sampling_begin(struct tkp_native_sampler *sampler);
void tkp_cpu_sampling_check_signals(struct tkp_native_sampler *sampler);
/* After each look or sweep. */
void tkp_cpu_sampling_review(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread);
/* In every round. */
void tkp_cpu_sampling_drain(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread);
void tkp_cpu_sampling_stop(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread);

/* Posts the thread's state from `tick` on, if it has changed. Its CPU clock has just been read, and
 * `is_busy` if that shows it on a CPU ever since the last look. */
void tkp_run_state_update(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			  uint64_t tick, bool is_busy);
void tkp_run_state_note_running(struct tkp_native_sampler *sampler,
				struct tkp_sampled_thread *thread, uint64_t tick);
void tkp_run_state_close(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread);

/* NULL if it has none, or has given it up. */
static inline struct tkp_shadow_stack *tkp_shadow_now(const struct tkp_sampled_thread *thread)
{
	return thread->shadow && atomic_load(&thread->shadow->tid) == thread->tid ? thread->shadow
										  : NULL;
}

static inline void tkp_sampler_notify(struct tkp_native_sampler *sampler, unsigned notice)
{
	atomic_fetch_or(&sampler->notices, UINT64_C(1) << notice);
}

#endif
