#include "session/fork.h"

#include <pthread.h>
#include <stdlib.h>

#include "control/control.h"
#include "os/sys.h"
#include "runtime/counters.h"
#include "runtime/fork_guard.h"
#include "runtime/fork_hold.h"
#include "runtime/log.h"
#include "runtime/workers.h"
#include "session/modes.h"
#include "session/run.h"
#include "session/session.h"

/* Only a host that forks while it holds the linker's or the allocator's lock waits this long. */
#define FORK_TIMEOUT_NS (200 * TKP_MS)

/* ThreadSanitizer kills the child of a process with threads when it makes one, and LeakSanitizer
 * warns of them in the child. So under either, our threads are suspended during the fork. */
extern void thread_sanitizer_init(void) __asm__("__tsan_init") __attribute__((weak));
extern void leak_sanitizer_check(void) __asm__("__lsan_do_leak_check") __attribute__((weak));

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define BUILT_WITH_ASAN true
#else
#define BUILT_WITH_ASAN false
#endif

/* The session's state before this thread suspended it for a fork, or off. The thread holds the
 * session lock until the fork is over. */
static __thread enum tkp_session_state state_before_fork __attribute__((tls_model("initial-exec")));
static struct tkp_session_guard fork_guard; /* under that lock */

static void suspend_for_sanitizer(void)
{
	static bool logged;
	struct tkp_session_guard guard = tkp_session_lock(TKP_SINK_TIMEOUT_NS);
	enum tkp_session_state state = tkp_session_state();

	if (!guard.held || state == TKP_SESSION_OFF || state == TKP_SESSION_SUSPENDED) {
		tkp_session_unlock(&guard);
		return;
	}
	/* The host may have threads of its own. */
	if (thread_sanitizer_init && !logged)
		tkp_log("forked children are not sampled, since ThreadSanitizer would kill them for making a thread");
	logged = true;
	tkp_session_suspend();
	state_before_fork = state;
	fork_guard = guard;
}

static void before_fork(void)
{
	TKP_KEEP_ERRNO();
	uint64_t deadline_ns;

	/* A build of the library with LeakSanitizer is there to test the usual path. */
	if ((thread_sanitizer_init || (leak_sanitizer_check && !BUILT_WITH_ASAN)) &&
	    !tkp_workers_includes_caller())
		suspend_for_sanitizer();
	if (!tkp_workers_includes_caller())
		tkp_sources_before_fork(tkp_now_ns() + FORK_TIMEOUT_NS);
	deadline_ns = tkp_now_ns() + FORK_TIMEOUT_NS;
	tkp_workers_before_fork(deadline_ns);
	tkp_fork_guard_prepare(deadline_ns);
}

static void after_fork_in_parent(void)
{
	TKP_KEEP_ERRNO();

	tkp_fork_guard_parent();
	tkp_fork_hold_parent();
	if (state_before_fork != TKP_SESSION_OFF) {
		struct tkp_session_guard guard = fork_guard;

		state_before_fork = TKP_SESSION_OFF;
		tkp_session_resume();
		tkp_session_unlock(&guard);
	}
}

static void after_fork_in_child(void)
{
	TKP_KEEP_ERRNO();

	tkp_fork_guard_child();
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
		tkp_counter_set(counter, 0);
	tkp_log_after_fork();
	tkp_workers_after_fork();
	tkp_control_after_fork();
	tkp_run_after_fork();
	tkp_session_after_fork(state_before_fork,
			       !tkp_workers_includes_caller() && !thread_sanitizer_init);
	if (state_before_fork != TKP_SESSION_OFF)
		pthread_setcancelstate(fork_guard.cancel_state, NULL);
	state_before_fork = TKP_SESSION_OFF;
}

bool tkp_fork_handlers_install(void)
{
	/* A forked child may make threads, so the allocator's own handler must be ahead of ours. */
	void *volatile first_allocation = malloc(1);

	free(first_allocation);
	return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}
