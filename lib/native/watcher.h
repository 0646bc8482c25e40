/* The timer thread's work in native mode. At each tick it finds new threads, collects their CPU
 * samples, copies the stacks of those that have blocked, and notices what the linker has loaded. */
#ifndef TKP_NATIVE_WATCHER_H
#define TKP_NATIVE_WATCHER_H

#include "base/buffer.h"
#include "base/procfs.h"
#include "capture/lane.h"
#include "format/format.h"

#define TKP_WATCHED_MAX 8192
#define TKP_WATCHER_BUCKETS 2048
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

enum tkp_posture {
	TKP_POSTURE_UNKNOWN,
	TKP_POSTURE_RUNNING,
	TKP_POSTURE_BLOCKED,
};

struct tkp_watched {
	pid_t tid;     /* 0 in a free slot */
	uint32_t next; /* in its bucket or the free list, plus one */
	bool passive;  /* one of ours, or the main thread after it has left */
	char name[TKP_THREAD_NAME_SIZE];
	struct tkp_lane *lane;
	uint64_t descriptor; /* an address in its struct pthread, or 0 */

	/* Its source of CPU samples. */
	void *ring;
	int timer; /* plus one */
	uint64_t reviewed_cpu_ns;
	uint64_t review_ns;
	uint32_t refusals;
	bool had_source;

	/* Where it stands. */
	enum tkp_posture posture;
	long system_call;
	int syscall_fd; /* plus one */
	uint64_t cpu_ns;
	uint64_t looked_ns;
	uint64_t moved_ns;
};

struct tkp_watcher {
	/* Fixed before the timer starts. */
	uint64_t period_ns;
	int signal;

	/* Shared with the flusher; sequentially consistent. The queue and the module lists in it
	 * are complete up to `vouched`, and postures up to `vouched_ns`. */
	_Atomic uint64_t vouched;
	_Atomic uint64_t vouched_ns;
	atomic_uint notices;	  /* a bit each */
	atomic_uint sources;	  /* a bit for each enum tickprof_cpu_method that has been used */
	atomic_bool wants_round;  /* set by the flusher */
	atomic_bool wants_stacks; /* likewise: it has forgotten where threads are blocked */
	struct tkp_bell round_done;

	/* The timer's. */
	bool use_perf;
	bool user_only;
	bool signal_taken;
	bool was_full;
	uint32_t rings;
	uint32_t timers;
	uint32_t files;
	uint64_t signal_check_ns;
	uint64_t census_ns;
	uint64_t drain_ns;
	uint64_t lane_claims;
	uint64_t loads;
	uint64_t unloads;
	uint64_t modules_checked_ns;
	uint64_t objects_listed; /* the flusher has been told of this many, from the first on */
	bool list_was_cut;
	uint64_t strangers_cpu_ns; /* as of the last sweep: of the process, but no watched thread's
				    */
	uint64_t sweep_ns;
	uint64_t swept_ns;
	uint32_t live;
	uint32_t count;
	uint32_t first_free;
	uint32_t buckets[TKP_WATCHER_BUCKETS];
	struct tkp_watched *threads; /* in thread_memory */
	struct tkp_buffer_map thread_memory;
};

void tkp_watcher_begin(struct tkp_watcher *watcher, bool use_perf);
/* Returns the time before which no round is needed. */
uint64_t tkp_watcher_round(struct tkp_watcher *watcher);
void tkp_watcher_end(struct tkp_watcher *watcher);

/* For the flusher: has the timer do a round now, and waits a little for it. */
void tkp_watcher_catch_up(struct tkp_watcher *watcher);

/* The parts of a round. */
void tkp_source_review(struct tkp_watcher *watcher, struct tkp_watched *thread, uint64_t now_ns);
void tkp_source_close(struct tkp_watcher *watcher, struct tkp_watched *thread);
void tkp_sources_check_signal(struct tkp_watcher *watcher, uint64_t now_ns);
/* False once the thread has ended. */
bool tkp_posture_update(struct tkp_watcher *watcher, struct tkp_watched *thread, uint64_t now_ns);
void tkp_posture_close(struct tkp_watcher *watcher, struct tkp_watched *thread);
/* When to look next; TKP_NEVER for a dormant thread, which only a sweep looks at. */
uint64_t tkp_posture_due_ns(const struct tkp_watched *thread);
void tkp_modules_check(struct tkp_watcher *watcher);

static inline void tkp_watcher_notify(struct tkp_watcher *watcher, enum tkp_notice notice)
{
	atomic_fetch_or(&watcher->notices, 1U << notice);
}

#endif
