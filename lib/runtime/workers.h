/* The library's own threads. Each role has at most one at a time. */
#ifndef TKP_RUNTIME_WORKERS_H
#define TKP_RUNTIME_WORKERS_H

#include <pthread.h>

#include "os/eventcount.h"

#define TKP_LISTENER_NAME "tickprof-ctl"
#define TKP_LAST_THREAD_POLL_NS (20 * TKP_MS)

enum tkp_role {
	TKP_CALLBACK_THREAD,
	TKP_TIMER,
	TKP_FLUSHER,
	TKP_CTL_WORKER,
	TKP_CTL_WATCHDOG,
	TKP_CTL_LISTENER,
	TKP_ROLES
};

/* The timer and the flusher sleep on these. Anyone who has work for one signals it. */
extern struct tkp_eventcount tkp_timer_wakeup;
extern struct tkp_eventcount tkp_flusher_wakeup;

/* Has the timer call the sources now, between two ticks. Async-signal-safe. */
void tkp_request_round(void);
bool tkp_take_round_request(void);

/* At load. */
void tkp_workers_setup(void);
/* The thread blocks every signal from birth, so each one reaches a thread of the host. With a NULL
 * `thread` it is detached. */
int tkp_worker_start(enum tkp_role role, void (*work)(void *argument), void *argument,
		     pthread_t *thread);
/* Whether the caller is inside that call. */
bool tkp_worker_is_being_started(void);
void tkp_worker_join(enum tkp_role role, pthread_t thread);
/* Adds `change` to the number of threads that tkp_workers_await_start() waits for: 1 for a thread
 * that will be created later, -1 to undo that. */
void tkp_workers_expect(int change);
/* Waits until every thread that was created or is expected has stored its ID. */
void tkp_workers_await_start(void);
bool tkp_workers_have_started(void);
/* Waits until the kernel has released the thread. pthread_join() returns a moment earlier, when
 * unshare() would still count it. */
void tkp_worker_await_exit(enum tkp_role role, uint64_t deadline_ns);

/* Whether the thread waits for a CPU, or has run since its clock read `*cpu_ns`, which is updated.
 */
bool tkp_worker_is_advancing(enum tkp_role role, uint64_t *cpu_ns);
bool tkp_worker_exists(enum tkp_role role);
bool tkp_workers_includes(pid_t tid);
bool tkp_workers_includes_caller(void);
uint64_t tkp_workers_cpu_ns(void);

/* A process whose main thread has left through pthread_exit ends with its last thread, and ours
 * must not keep it alive. After this call they poll tkp_host_state(), using their private
 * descriptor tables. */
void tkp_main_thread_left(void);
bool tkp_main_thread_has_left(void);

enum tkp_host_state {
	TKP_HOST_IS_HERE,
	TKP_HOST_IS_GONE,
	TKP_HOST_IS_HIDDEN,
};

#define TKP_HIDDEN_HOST "the main thread has left, and without /proc the process would never end"

enum tkp_host_state tkp_host_state(void);

/* Waits for threads that are beginning or ending. The parent then calls tkp_fork_hold_parent(). */
void tkp_workers_before_fork(uint64_t deadline_ns);
void tkp_workers_after_fork(void);

#endif
