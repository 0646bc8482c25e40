/* The public calls that drive the session, and the constructor and destructor that drive it at load
 * and exit. */
#include "runtime/counters.h"
#include "runtime/log.h"
#include "runtime/workers.h"
#include "session/fork.h"
#include "session/run.h"
#include "session/session.h"
#include "source/native/cpu_timer.h"
#include "source/native/host_hooks.h"
#include "source/preload_hooks.h"
#include "thread/self.h"
#include "tprof/writer.h"

/* A sanitizer checks at exit for threads that are left, and what they hold. */
extern void sanitizer_function(void) __asm__("__sanitizer_set_death_callback")
	__attribute__((weak));

int tickprof_start(const struct tickprof_opts *given)
{
	TKP_KEEP_ERRNO();
	struct tickprof_opts opts = { 0 };
	int error = given ? tkp_import_sized(&opts, sizeof opts, given) : 0;

	if (error)
		return error;
	if (tkp_workers_includes_caller())
		return -EALREADY;
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, 2 * TKP_SINK_TIMEOUT_NS);
	return guard.held ? tkp_session_start(&opts) : -EBUSY;
}

int tickprof_flush(void)
{
	TKP_KEEP_ERRNO();
	int result;

	if (tkp_workers_includes_caller())
		return -EDEADLK;
	if (tkp_session_state() == TKP_SESSION_FORKED) {
		TKP_SESSION_LOCK_UNTIL_RETURN(guard, TKP_SINK_TIMEOUT_NS);

		if (!guard.held)
			return -ETIMEDOUT;
		tkp_session_wake_child();
	}
	if (!tkp_session_is_running())
		return -ESRCH;
	if (tkp_session_state() == TKP_SESSION_DELAYED)
		return 0;
	result = tkp_run_flush();
	tkp_log_catch_up();
	return result;
}

static int end_threads(int (*transition)(void))
{
	TKP_KEEP_ERRNO();

	if (tkp_session_state() == TKP_SESSION_OFF)
		return -EALREADY;
	if (tkp_workers_includes_caller())
		return -EDEADLK;
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, TKP_SINK_TIMEOUT_NS);
	return guard.held ? transition() : -ETIMEDOUT;
}

int tickprof_stop(void)
{
	return end_threads(tkp_session_stop);
}

int tickprof_suspend(void)
{
	return end_threads(tkp_session_suspend);
}

int tickprof_resume(void)
{
	TKP_KEEP_ERRNO();

	if (tkp_workers_includes_caller())
		return -ESRCH;
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, TKP_SINK_TIMEOUT_NS);
	return guard.held ? tkp_session_resume() : -EBUSY;
}

int tickprof_stats_get(struct tickprof_stats *stats)
{
	TKP_KEEP_ERRNO();
	struct tickprof_stats now = {
		.running = tkp_session_is_running(),
		.samples = tkp_counter(TKP_SAMPLES),
		.ticks = tkp_counter(TKP_TICKS),
		.late_ticks = tkp_counter(TKP_LATE_TICKS),
		.median_interval_ns = tkp_counter(TKP_MEDIAN_INTERVAL_NS),
		.chunks = tkp_counter(TKP_CHUNKS),
		.bytes = tkp_counter(TKP_BYTES),
		.profiler_cpu_ns = tkp_counter(TKP_PROFILER_CPU_NS),
	};

	if (!stats || stats->size < sizeof stats->size)
		return -EINVAL;
	for (unsigned cause = 0; cause < TICKPROF_LOSS_SLOTS; cause++)
		now.losses[cause] = tkp_counter(cause);
	now.dropped_samples = tkp_dropped_samples(now.losses);
	now.size = stats->size;
	memset(stats, 0, now.size);
	memcpy(stats, &now, tkp_min(now.size, sizeof now));
	return 0;
}

void tickprof_preload_finish_start(void)
{
	TKP_KEEP_ERRNO();

	if (tkp_session_state() == TKP_SESSION_SAMPLING && !tkp_workers_includes_caller())
		tkp_run_finish_start();
}

/* The caller may be a signal handler that interrupted the lock's holder. */
int tickprof_preload_before_exit(void)
{
	TKP_KEEP_ERRNO();

	if (sanitizer_function || tkp_session_state() != TKP_SESSION_SAMPLING ||
	    tkp_workers_includes_caller())
		return false;
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, 0);
	return guard.held && tkp_session_exit();
}

/* The earliest priority open to us, so that a statically linked host's own constructors and
 * destructors are profiled. */
__attribute__((constructor(101))) static void load(void)
{
	TKP_KEEP_ERRNO();

	tkp_log_setup();
	tkp_writer_setup();
	tkp_workers_setup();
	tkp_threads_setup();
	tkp_session_setup();
	if (tkp_fork_handlers_install()) {
		TKP_SESSION_LOCK_UNTIL_RETURN(guard, TKP_SINK_TIMEOUT_NS);

		if (guard.held && tkp_session_state() == TKP_SESSION_OFF)
			tkp_session_autostart();
	}
}

__attribute__((destructor(101))) static void unload(void)
{
	TKP_KEEP_ERRNO();

	/* Only the preloaded form is never unloaded before the process ends. */
	if (!tkp_is_preloaded() || !tickprof_preload_before_exit())
		tickprof_stop();
	tkp_signals_withdraw();
	tkp_threads_teardown();
	tkp_session_teardown();
}
