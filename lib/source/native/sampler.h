/* The timer thread's work in native mode. At each tick it finds new threads, collects their CPU
 * samples, copies the stacks of those that have blocked, and notices what the linker has loaded. */
#ifndef TKP_SOURCE_NATIVE_SAMPLER_H
#define TKP_SOURCE_NATIVE_SAMPLER_H

#include "source/source.h"
#include "thread/shadow_stack.h"

#define TKP_SWEEP_GAP_NS (50 * TKP_MS)

/* What the user should hear of, once. */
enum tkp_notice {
	TKP_NOTICE_NO_PROCFS,
	TKP_NOTICE_NO_PERF,
	TKP_NOTICE_SIGNAL_TAKEN,
	TKP_NOTICE_SIGNAL_BLOCKED,
	TKP_NOTICE_SMALL_STACK,
	TKP_NOTICE_NO_TIMER,
	TKP_NOTICES
};

enum tkp_seen_state {
	TKP_RUN_STATE_UNKNOWN,
	TKP_RUN_STATE_RUNNING,
	TKP_RUN_STATE_BLOCKED,
};

/* The sampler's slot in the thread table. */
struct tkp_sampled_thread {
	struct tkp_thread *row;
	pid_t tid;
	bool passive; /* one of ours, or the main thread after it has left */
	char name[TKP_THREAD_NAME_SIZE];
	struct tkp_shadow_stack *shadow;
	uint64_t tcb_addr; /* an address in its struct pthread, or 0 */

	/* Its source of CPU samples. */
	void *ring;
	int timer; /* plus one */
	uint64_t reviewed_cpu_ns;
	uint64_t review_ns;
	uint32_t refusals;
	bool had_source;

	/* Where it stands. */
	enum tkp_seen_state run_state;
	long system_call;
	int syscall_fd; /* plus one */
	uint64_t cpu_ns;
	uint64_t looked_ns;
	uint64_t moved_ns;
};

struct tkp_native_sampler {
	/* Fixed before the timer starts. */
	const struct tkp_target *target;
	struct tkp_thread_table *threads;
	struct tkp_slot slot;
	uint64_t period_ns;
	int signal;

	/* Shared with the flusher; sequentially consistent. */
	atomic_uint notices; /* a bit each, set by the timer */
	atomic_uint methods; /* likewise, for each enum tickprof_cpu_method that has been used */
	atomic_bool wants_stacks; /* set by the flusher when it has forgotten where threads are
				     blocked */

	/* The timer's. */
	bool use_perf;
	bool user_only;
	bool signal_taken;
	bool was_full;
	uint32_t rings;
	uint32_t timers;
	uint32_t files;
	uint64_t signal_check_ns;
	uint64_t next_scan_ns;
	uint64_t shadow_claims;
	uint64_t unlisted_cpu_ns; /* as of the last sweep: of the process, but of no thread with a
				     row */
	uint64_t sweep_ns;
	uint64_t swept_ns;
};

void tkp_sampler_init(struct tkp_native_sampler *sampler, struct tkp_pipeline *pipeline);
/* Returns the time before which no round is needed. */
uint64_t tkp_sampler_round(struct tkp_native_sampler *sampler, uint64_t now_ns);
void tkp_sampler_end(struct tkp_native_sampler *sampler);

/* The parts of a round. */
void tkp_cpu_sampling_review(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			     uint64_t now_ns);
void tkp_cpu_sampling_stop(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread);
void tkp_cpu_sampling_check_signal(struct tkp_native_sampler *sampler, uint64_t now_ns);
/* False once the thread has ended. */
bool tkp_run_state_update(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread,
			  uint64_t now_ns);
void tkp_run_state_close(struct tkp_native_sampler *sampler, struct tkp_sampled_thread *thread);
/* When to look next; TKP_NEVER for a dormant thread, which only a sweep looks at. */
uint64_t tkp_run_state_due_ns(const struct tkp_sampled_thread *thread);

static inline void tkp_sampler_notify(struct tkp_native_sampler *sampler, enum tkp_notice notice)
{
	atomic_fetch_or(&sampler->notices, 1U << notice);
}

#endif
