#include "session/session.h"

#include <pthread.h>

#include "control/control.h"
#include "runtime/log.h"
#include "runtime/notices.h"
#include "runtime/workers.h"
#include "session/copies.h"
#include "session/modes.h"
#include "session/run.h"
#include "thread/self.h"

/* A child that goes straight on to exec or unshare must find itself without threads. */
#define FORK_GRACE_NS (20 * TKP_MS)

/* The lock is a word, because a forked child must be able to reset it, and every wait for it has a
 * deadline. The atomics are sequentially consistent. */
static struct {
	atomic_bool locked;
	struct tkp_eventcount unlocked;

	/* Stored under the lock. */
	_Atomic enum tkp_session_state state;
	/* SAMPLING or STANDBY: the state that it is in, or will be in once it has threads. */
	_Atomic enum tkp_session_state goal;
	_Atomic pid_t pid; /* tells a child made by vfork or clone from the process itself */
	struct tkp_settings settings;
	uint64_t delayed_until_ns;
	bool children_resume;		    /* in the state SUSPENDED: only they can */
	struct tkp_schedule child_schedule; /* in the state FORKED */
	unsigned notices_of_start;	    /* given at start; a forked child keeps them */

	/* The main thread's. */
	pthread_key_t main_key;
	bool have_main_key;
	atomic_bool main_is_watched;
} session;

/* Settings being loaded, under the session lock. Static, since some hosts' stacks are too small for
 * them. */
static struct tkp_settings candidate;

struct tkp_session_guard tkp_session_lock(uint64_t wait_ns)
{
	uint64_t deadline_ns = tkp_now_ns() + wait_ns;
	struct tkp_session_guard guard = { 0 };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
	guard.held =
		TKP_AWAIT(&session.unlocked, !atomic_exchange(&session.locked, true), deadline_ns);
	return guard;
}

void tkp_session_unlock(const struct tkp_session_guard *guard)
{
	if (guard->held) {
		atomic_store(&session.locked, false);
		tkp_eventcount_signal(&session.unlocked);
	}
	pthread_setcancelstate(guard->cancel_state, NULL);
}

enum tkp_session_state tkp_session_state(void)
{
	return atomic_load(&session.pid) == tkp_getpid() && tkp_in_own_process()
		       ? atomic_load(&session.state)
		       : TKP_SESSION_OFF;
}

static bool state_is(enum tkp_session_state state)
{
	return tkp_session_state() == state;
}

static bool awaits_threads(void)
{
	return state_is(TKP_SESSION_DELAYED) || state_is(TKP_SESSION_FORKED);
}

static bool goal_is_sampling(void)
{
	return atomic_load(&session.goal) == TKP_SESSION_SAMPLING;
}

bool tkp_session_is_running(void)
{
	return awaits_threads() ? goal_is_sampling()
				: state_is(TKP_SESSION_SAMPLING) && tkp_run_is_live();
}

/* For the two states with threads. */
static void enter_active_state(enum tkp_session_state state)
{
	atomic_store(&session.goal, state);
	atomic_store(&session.state, state);
}

/* For OFF and SUSPENDED, once our threads have been told to end. */
static void enter_inactive_state(enum tkp_session_state state)
{
	tkp_threads_undefer();
	tkp_sources_disarm();
	atomic_store(&session.state, state);
	/* A suspended session keeps its claim: claiming again takes the linker's lock, which a
	 * forked child may find held forever. */
	if (state == TKP_SESSION_OFF) {
		tkp_sources_retire();
		tkp_copy_release();
		tkp_log_drop_callback(tkp_run_exists() ? 0 : tkp_now_ns() + TKP_SINK_TIMEOUT_NS);
	}
}

static int begin_run(void)
{
	return tkp_run_begin(&session.settings,
			     state_is(TKP_SESSION_FORKED) ? &session.child_schedule : NULL,
			     !atomic_load(&session.main_is_watched) || tkp_main_thread_has_left());
}

static void prepare_sources(bool is_at_load)
{
	tkp_sources_prepare(&session.settings, is_at_load);
	session.notices_of_start = tkp_notices_count();
}

static int order_stop(void)
{
	int result;

	if (state_is(TKP_SESSION_STANDBY))
		return -EALREADY;
	enter_active_state(TKP_SESSION_STANDBY);
	result = tkp_run_end();
	tkp_sources_disarm();
	tkp_sources_retire();
	return result;
}

/* Each field of the order that is not 0 changes a setting. False if one is not valid. */
static bool apply_order(const struct tkp_order *order, struct tkp_settings *settings)
{
	if (order->hz > tkp_setting_named("hz")->max ||
	    (order->native &&
	     !tkp_setting_store_number(tkp_setting_named("native"), order->native, settings)) ||
	    (order->heap &&
	     !tkp_setting_store_number(tkp_setting_named("heap-interval"), order->heap, settings)))
		return false;
	/* Switching it on keeps an interval that was given before. */
	if (order->heap == TICKPROF_ON && tkp_heap_interval_of(&session.settings.opts))
		settings->opts.heap = session.settings.opts.heap;
	if (order->hz)
		tkp_settings_set_rate(settings, order->hz);
	return true;
}

static bool differ_in_sampling(const struct tickprof_opts *a, const struct tickprof_opts *b)
{
	return a->hz != b->hz || a->native != b->native || a->heap != b->heap;
}

/* A change of settings stays in SAMPLING throughout, so that a child forked meanwhile samples too.
 */
static int order_start(const struct tkp_order *order)
{
	int error = -EBUSY;

	candidate = session.settings;
	if (!apply_order(order, &candidate))
		return -EINVAL;
	if (state_is(TKP_SESSION_SAMPLING)) {
		if (!differ_in_sampling(&candidate.opts, &session.settings.opts))
			return -EALREADY;
		tkp_run_end();
	}
	if (!tkp_run_exists()) {
		tkp_mode_restrict(&candidate);
		session.settings.opts = candidate.opts;
		prepare_sources(false);
		error = begin_run();
	}
	enter_active_state(error ? TKP_SESSION_STANDBY : TKP_SESSION_SAMPLING);
	if (error)
		tkp_sources_retire();
	return error;
}

static void handle_order(const struct tkp_order *order, struct tkp_answer *answer)
{
	const struct tkp_settings *settings = &session.settings;
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, 0);

	if (!guard.held || !(state_is(TKP_SESSION_SAMPLING) || state_is(TKP_SESSION_STANDBY))) {
		answer->result = -EAGAIN;
		return;
	}
	if (order->verb == TKP_VERB_START)
		answer->result = order_start(order);
	else if (order->verb == TKP_VERB_STOP)
		answer->result = order_stop();
	else if (order->verb == TKP_VERB_FLUSH)
		answer->result = tkp_run_is_live() ? tkp_run_flush() : -ESRCH;
	else if (order->verb != TKP_VERB_STATUS)
		answer->result = -EOPNOTSUPP;
	answer->hz = settings->opts.hz;
	answer->native = settings->opts.native == TICKPROF_ON;
	answer->heap = settings->opts.heap;
	answer->has_callback = settings->opts.sink != NULL;
	tkp_text_copy(answer->service, sizeof answer->service, settings->service);
	tkp_text_copy(answer->out, sizeof answer->out, settings->out);
	answer->stats.size = sizeof answer->stats;
	tickprof_stats_get(&answer->stats);
}

static const char *cause_of_failed_start(int error)
{
	if (error == -EINVAL)
		return "Linux allows no new thread after unshare or setns of a PID namespace, though forked children are still sampled";
	if (error == -EAGAIN)
		return "no thread can be made: RLIMIT_NPROC, the cgroup's pids.max or a limit on memory has been reached";
	return tkp_error_text(error);
}

static int make_threads(void)
{
	int error = 0;

	if (session.settings.opts.control == TICKPROF_ON)
		tkp_control_open(handle_order, atomic_load(&session.main_is_watched));
	if (goal_is_sampling())
		error = begin_run();
	if (error) {
		tkp_log_urgent("cannot start sampling: %s", cause_of_failed_start(error));
		tkp_control_close(tkp_now_ns() + TKP_SINK_TIMEOUT_NS);
		/* Its children will be in the new namespace, where threads can be made. */
		session.children_resume = error == -EINVAL && state_is(TKP_SESSION_SUSPENDED);
		enter_inactive_state(session.children_resume ? TKP_SESSION_SUSPENDED
							     : TKP_SESSION_OFF);
	} else {
		tkp_threads_undefer();
		enter_active_state(atomic_load(&session.goal));
	}
	return error;
}

static int proceed(void);

/* Called from a push or a pop, which must not wait. */
static void end_wait(void)
{
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, 0);

	if (!awaits_threads())
		return;
	if (guard.held)
		proceed();
	else
		tkp_threads_retry(tkp_now_ns() + TKP_MS);
}

static void enter_waiting_state(enum tkp_session_state state, uint64_t until_ns)
{
	atomic_store(&session.state, state);
	tkp_threads_defer(until_ns, end_wait);
}

static int proceed(void)
{
	if (tkp_now_ns() >= session.delayed_until_ns)
		return make_threads();
	enter_waiting_state(TKP_SESSION_DELAYED, session.delayed_until_ns);
	return 0;
}

void tkp_session_wake_child(void)
{
	if (state_is(TKP_SESSION_FORKED))
		make_threads();
}

static void main_thread_left(void *unused)
{
	TKP_KEEP_ERRNO();
	TKP_SESSION_LOCK_UNTIL_RETURN(guard, TKP_STARVED_WAIT_MAX_NS + 2 * TKP_SINK_TIMEOUT_NS);
	int error = guard.held ? tkp_run_outlive_main_thread() : 0;

	(void)unused;
	if (error) {
		tkp_log_urgent("sampling stops, since the main thread has left and %s",
			       cause_of_failed_start(error));
		tkp_session_stop();
	}
	tkp_main_thread_left();
	tkp_eventcount_signal(&tkp_flusher_wakeup);
	tkp_control_nudge();
}

static void watch_main_thread(void)
{
	if (tkp_gettid() != tkp_getpid())
		return;
	if (!session.have_main_key)
		session.have_main_key =
			pthread_key_create(&session.main_key, main_thread_left) == 0;
	atomic_store(&session.main_is_watched,
		     session.have_main_key && pthread_setspecific(session.main_key, &session) == 0);
}

void tkp_session_setup(void)
{
	watch_main_thread();
}

void tkp_session_teardown(void)
{
	if (session.have_main_key)
		pthread_key_delete(session.main_key);
}

static void route_notices(const struct tickprof_opts *opts)
{
	tkp_settings_load_route(opts, &candidate);
	tkp_log_route(&candidate.route);
}

static int prepare_start(const struct tickprof_opts *opts)
{
	int error = tkp_settings_load(opts, &candidate);

	if (error)
		return error;
	if (tkp_control_close(tkp_now_ns() + TKP_SINK_TIMEOUT_NS) != 0)
		return -EBUSY;
	if (tkp_copy_claim())
		return 0;
	tkp_log_urgent("another copy of the library is sampling this process; this one stays off");
	return -EEXIST;
}

/* Notices are routed already. */
static int start(const struct tickprof_opts *opts, enum tkp_session_state goal, bool is_at_load)
{
	bool was_on_standby = !state_is(TKP_SESSION_OFF) && !state_is(TKP_SESSION_SUSPENDED) &&
			      !goal_is_sampling();
	int error = prepare_start(opts);

	if (error) {
		if (state_is(TKP_SESSION_OFF))
			tkp_log_drop_callback(tkp_now_ns() + TKP_SINK_TIMEOUT_NS);
		else
			tkp_log_route(&session.settings.route);
		return error;
	}
	/* A child that is forked meanwhile must not follow half of the settings. */
	atomic_store(&session.state, TKP_SESSION_OFF);
	session.settings = candidate;
	atomic_store(&session.pid, tkp_getpid());
	atomic_store(&session.goal, goal);
	if ((goal == TKP_SESSION_STANDBY || was_on_standby) && opts->control == TICKPROF_DEFAULT)
		session.settings.opts.control = TICKPROF_ON;
	tkp_mode_restrict(&session.settings);
	session.notices_of_start = tkp_notices_count();
	tkp_sources_retire();
	if (goal == TKP_SESSION_SAMPLING)
		prepare_sources(is_at_load && !session.settings.opts.delay_ns);
	session.delayed_until_ns =
		session.settings.opts.delay_ns ? tkp_now_ns() + session.settings.opts.delay_ns : 0;
	return proceed();
}

void tkp_session_autostart(void)
{
	static const struct tickprof_opts defaults;
	enum tkp_autostart autostart;

	if (!tkp_settings_autostart_is_set() || tkp_program_has_idle_copy())
		return;
	route_notices(&defaults);
	autostart = tkp_settings_autostart();
	if (autostart != TKP_STAY_OFF)
		start(&defaults,
		      autostart == TKP_STAND_BY ? TKP_SESSION_STANDBY : TKP_SESSION_SAMPLING, true);
}

int tkp_session_start(const struct tickprof_opts *opts)
{
	if (awaits_threads() ? goal_is_sampling()
			     : state_is(TKP_SESSION_SAMPLING) && tkp_run_exists())
		return -EALREADY;
	if (tkp_run_exists())
		return -EBUSY;
	tkp_notices_truncate(0);
	route_notices(opts);
	return start(opts, TKP_SESSION_SAMPLING, false);
}

/* Most children that end this early have no samples, and so need no threads to write them. */
static bool child_has_samples(void)
{
	return goal_is_sampling() && tkp_shadow_count() > 0 &&
	       tkp_ticks_due(&session.child_schedule, tkp_now_ns()) > 0;
}

static int end_threads(enum tkp_session_state next)
{
	int result;

	if (state_is(TKP_SESSION_OFF) || state_is(next))
		return -EALREADY;
	if (state_is(TKP_SESSION_FORKED) && child_has_samples())
		make_threads();
	result = tkp_control_close(tkp_now_ns() + TKP_SINK_TIMEOUT_NS);
	if (state_is(TKP_SESSION_SAMPLING) || tkp_run_exists()) {
		int error = tkp_run_end();

		result = result ? result : error;
	}
	tkp_log_catch_up();
	enter_inactive_state(state_is(TKP_SESSION_OFF) ? TKP_SESSION_OFF : next);
	return result;
}

int tkp_session_stop(void)
{
	return end_threads(TKP_SESSION_OFF);
}

bool tkp_session_exit(void)
{
	if (!state_is(TKP_SESSION_SAMPLING) || session.settings.opts.control == TICKPROF_ON ||
	    !tkp_run_exit())
		return false;
	tkp_log_catch_up();
	enter_inactive_state(TKP_SESSION_OFF);
	return true;
}

int tkp_session_suspend(void)
{
	session.children_resume &= state_is(TKP_SESSION_SUSPENDED);
	return end_threads(TKP_SESSION_SUSPENDED);
}

int tkp_session_resume(void)
{
	if (!state_is(TKP_SESSION_SUSPENDED))
		return -ESRCH;
	if (tkp_run_exists()) {
		tkp_log_urgent("cannot resume sampling: the last run's sink is still stuck");
		return -EBUSY;
	}
	return proceed();
}

static enum tkp_session_state state_to_inherit(void)
{
	enum tkp_session_state state = atomic_load(&session.state);

	return state == TKP_SESSION_SUSPENDED && session.children_resume
		       ? atomic_load(&session.goal)
		       : state;
}

void tkp_session_after_fork(enum tkp_session_state state_before_fork, bool may_have_threads)
{
	enum tkp_session_state state =
		state_before_fork != TKP_SESSION_OFF ? state_before_fork : state_to_inherit();
	bool follows = state != TKP_SESSION_OFF && state != TKP_SESSION_SUSPENDED &&
		       session.settings.opts.children == TICKPROF_ON && may_have_threads;
	uint64_t grace_ns = tkp_now_ns() + FORK_GRACE_NS;

	atomic_store(&session.locked, false);
	atomic_store(&session.pid, tkp_getpid());
	tkp_notices_truncate(session.notices_of_start);
	if (follows && state != TKP_SESSION_DELAYED && goal_is_sampling())
		session.child_schedule = tkp_sources_arm(&session.settings);
	tkp_threads_after_fork();
	watch_main_thread();
	if (!follows) {
		enter_inactive_state(state == TKP_SESSION_SUSPENDED && may_have_threads
					     ? state
					     : TKP_SESSION_OFF);
	} else if (state == TKP_SESSION_DELAYED) {
		enter_waiting_state(state, tkp_max(session.delayed_until_ns, grace_ns));
	} else {
		enter_waiting_state(TKP_SESSION_FORKED, grace_ns);
		/* No push will come to wake a program that has no frames. */
		if (tkp_mode_of(&session.settings).uses_captures)
			make_threads();
	}
}
