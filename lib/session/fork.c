#include "session/fork.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/counters.h"
#include "base/crew.h"
#include "base/fork_guard.h"
#include "base/fork_hold.h"
#include "base/log.h"
#include "base/sys.h"
#include "control/control.h"
#include "session/run.h"
#include "session/session.h"

/* Only a host that forks while it holds the linker's or the allocator's lock waits this long. */
#define FORK_PATIENCE_NS (200 * TKP_MS)

/* ThreadSanitizer kills the child of a process with threads when it makes one. So that the host's
 * children may, ours are gone during the fork; and since the host may have some, a child gets none.
 */
extern void thread_sanitizer_init(void) __asm__("__tsan_init") __attribute__((weak));

static __thread bool suspended_for_fork __attribute__((tls_model("initial-exec")));

static void suspend_for_thread_sanitizer(void)
{
	static atomic_bool said;
	enum tkp_session_state state = tkp_session_state();

	if (state == TKP_SESSION_OFF || state == TKP_SESSION_SUSPENDED ||
	    tkp_crew_includes_caller())
		return;
	if (!atomic_exchange(&said, true))
		tkp_log("forked children are not sampled, since ThreadSanitizer would kill them for making a thread");
	suspended_for_fork = tickprof_suspend() != -EALREADY;
}

static void before_fork(void)
{
	TKP_KEEP_ERRNO();
	uint64_t deadline_ns;

	if (thread_sanitizer_init)
		suspend_for_thread_sanitizer();
	deadline_ns = tkp_now_ns() + FORK_PATIENCE_NS;
	tkp_crew_before_fork(deadline_ns);
	tkp_fork_guard_prepare(deadline_ns);
}

static void after_fork_in_parent(void)
{
	TKP_KEEP_ERRNO();

	tkp_fork_guard_parent();
	tkp_fork_hold_parent();
	if (suspended_for_fork) {
		suspended_for_fork = false;
		tickprof_resume();
	}
}

static void after_fork_in_child(void)
{
	TKP_KEEP_ERRNO();

	suspended_for_fork = false;
	tkp_fork_guard_child();
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
		tkp_counter_set(counter, 0);
	tkp_log_after_fork();
	tkp_crew_after_fork();
	tkp_control_after_fork();
	tkp_run_after_fork();
	tkp_session_after_fork(!tkp_crew_includes_caller() && !thread_sanitizer_init);
}

bool tkp_fork_handlers_install(void)
{
	/* A forked child may make threads, so the allocator's own handler must be ahead of ours. */
	void *volatile first_allocation = malloc(1);

	free(first_allocation);
	return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}
