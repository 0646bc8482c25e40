/* Start, flush and stop, and the moments that do the same by themselves: load, fork and exit. */
#include <pthread.h>
#include <stdlib.h>

#include "base/counters.h"
#include "base/courier.h"
#include "base/crew.h"
#include "base/fork_guard.h"
#include "base/fork_hold.h"
#include "base/log.h"
#include "capture/sample.h"
#include "capture/thread.h"
#include "control/control.h"
#include "native/handler.h"
#include "session/copies.h"
#include "session/orders.h"
#include "session/run.h"
#include "unwind/rules.h"

/* A child that goes straight on to exec or unshare must find itself without threads. */
#define FORK_GRACE_NS (20 * TKP_MS)
/* Only a host that forks while it holds the linker's or the allocator's lock waits this long. */
#define FORK_PATIENCE_NS (200 * TKP_MS)

enum state {
	OFF,
	DELAYED, /* started, but without threads until TICKPROF_DELAY is over */
	FORKED,	 /* the same, for FORK_GRACE_NS */
	ON,	 /* with a run, unless on standby */
};

/* The session lock is a word, because a forked child must be able to reset it, and every wait for
 * it has a deadline. The atomics are sequentially consistent. */
static struct {
	atomic_bool locked;
	struct tkp_bell unlocked;
	/* Stored under the lock. */
	_Atomic enum state state;
	_Atomic pid_t pid;   /* tells a child made by vfork or clone from the process itself */
	atomic_bool standby; /* no sampling until tickprof ctl asks for it */
	struct tkp_settings settings;
	bool suspended;
	uint64_t resume_ns;
	pthread_key_t main_key;
	bool have_main_key;
	bool main_is_watched;
} session;

struct guard {
	bool held;
	int cancel_state;
};

static struct guard lock(uint64_t deadline_ns)
{
	struct guard guard = { 0 };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
	guard.held =
		TKP_AWAIT(&session.unlocked, !atomic_exchange(&session.locked, true), deadline_ns);
	return guard;
}

static void unlock(const struct guard *guard)
{
	if (guard->held) {
		atomic_store(&session.locked, false);
		tkp_bell_ring(&session.unlocked);
	}
	pthread_setcancelstate(guard->cancel_state, NULL);
}

#define LOCK_UNTIL_RETURN(guard, deadline_ns)                                                      \
	const struct guard guard __attribute__((cleanup(unlock))) = lock(deadline_ns)

static enum state current_state(void)
{
	return atomic_load(&session.pid) == tkp_getpid() ? atomic_load(&session.state) : OFF;
}

static void switch_off(void)
{
	tkp_threads_undefer();
	tkp_sampling_stop();
	atomic_store(&session.state, OFF);
	/* Claiming again takes the linker's lock, which a forked child may find held for good. */
	if (!session.suspended)
		tkp_copy_release();
}

static void obey(const struct tkp_order *order, struct tkp_answer *answer)
{
	LOCK_UNTIL_RETURN(guard, 0);

	if (guard.held && current_state() == ON)
		tkp_order_carry_out(order, &session.settings, &session.standby, answer);
	else
		answer->result = -EAGAIN;
}

static int make_threads(void)
{
	int error = 0;

	if (session.settings.opts.control == TICKPROF_ON)
		tkp_control_open(obey, session.main_is_watched);
	if (!atomic_load(&session.standby))
		error = tkp_run_begin(&session.settings, atomic_load(&session.state) == FORKED);
	if (error) {
		tkp_log("cannot start sampling: %s", tkp_error_text(error));
		tkp_control_close(tkp_now_ns() + TKP_PATIENCE_NS);
		switch_off();
	} else {
		tkp_threads_undefer();
		atomic_store(&session.state, ON);
	}
	return error;
}

static bool is_waiting(void)
{
	enum state state = current_state();

	return state == DELAYED || state == FORKED;
}

/* Called from a push or a pop, which must not wait. */
static void resume(void)
{
	LOCK_UNTIL_RETURN(guard, 0);

	if (!is_waiting())
		return;
	if (guard.held)
		make_threads();
	else
		tkp_threads_retry(tkp_now_ns() + TKP_MS);
}

static void defer(enum state state, uint64_t wait_ns)
{
	session.resume_ns = tkp_now_ns() + wait_ns;
	atomic_store(&session.state, state);
	tkp_threads_defer(session.resume_ns, resume);
}

static void main_thread_left(void *unused)
{
	TKP_KEEP_ERRNO();

	(void)unused;
	tkp_main_thread_left();
	tkp_bell_ring(&tkp_flusher_bell);
	tkp_control_nudge();
}

static void watch_main_thread(void)
{
	if (tkp_gettid() != tkp_getpid())
		return;
	if (!session.have_main_key)
		session.have_main_key =
			pthread_key_create(&session.main_key, main_thread_left) == 0;
	if (session.have_main_key)
		session.main_is_watched = pthread_setspecific(session.main_key, &session) == 0;
}

static void prepare_native_mode(struct tickprof_opts *opts)
{
	const char *obstacle =
		tkp_can_leave_host_descriptors() ? tkp_rules_load() : TKP_NO_CLOSE_RANGE;

	if (!obstacle)
		return;
	tkp_log("no native stacks: %s; sampling explicit frames only", obstacle);
	opts->native = TICKPROF_OFF;
}

static int start(const struct tickprof_opts *opts, bool standby)
{
	static struct tkp_settings loaded; /* too large for the stack of every host */
	bool was_on_standby = current_state() != OFF && atomic_load(&session.standby);
	int error;

	if (!was_on_standby && (is_waiting() || (current_state() == ON && tkp_run_exists())))
		return -EALREADY;
	if (tkp_run_exists())
		return -EBUSY;
	tkp_log_route(opts->log, opts->log_context);
	error = tkp_settings_load(opts, &loaded);
	if (!error && tkp_control_close(tkp_now_ns() + TKP_PATIENCE_NS) != 0)
		error = -EBUSY;
	if (error)
		return error;
	if (!tkp_copy_claim()) {
		tkp_log("another copy of the library is sampling this process; this one stays off");
		return -EEXIST;
	}
	session.settings = loaded;
	session.suspended = false;
	atomic_store(&session.state, OFF);
	atomic_store(&session.pid, tkp_getpid());
	atomic_store(&session.standby, standby);
	if ((standby || was_on_standby) && opts->control == TICKPROF_DEFAULT)
		session.settings.opts.control = TICKPROF_ON;
	if (session.settings.opts.native == TICKPROF_ON)
		prepare_native_mode(&session.settings.opts);
	watch_main_thread();
	if (!session.settings.opts.delay_ns)
		return make_threads();
	defer(DELAYED, session.settings.opts.delay_ns);
	return 0;
}

int tickprof_start(const struct tickprof_opts *given)
{
	TKP_KEEP_ERRNO();
	struct tickprof_opts opts = { 0 };
	int error = given ? tkp_import_sized(&opts, sizeof opts, given) : 0;

	if (error)
		return error;
	if (tkp_crew_includes_caller())
		return -EALREADY;
	LOCK_UNTIL_RETURN(guard, tkp_now_ns() + 2 * TKP_PATIENCE_NS);
	return guard.held ? start(&opts, false) : -EBUSY;
}

int tickprof_flush(void)
{
	TKP_KEEP_ERRNO();
	uint64_t deadline_ns = tkp_now_ns() + TKP_PATIENCE_NS;

	if (tkp_crew_includes_caller())
		return -EDEADLK;
	if (current_state() == FORKED) {
		LOCK_UNTIL_RETURN(guard, deadline_ns);

		if (guard.held && current_state() == FORKED)
			make_threads();
	}
	if (current_state() == DELAYED && !atomic_load(&session.standby))
		return 0;
	return current_state() == ON && tkp_run_is_live() ? tkp_run_flush(deadline_ns) : -ESRCH;
}

/* Most children that end this early have nothing to say, and need no threads to say it. */
static bool child_has_samples(void)
{
	struct tkp_schedule schedule = tkp_sampling_schedule();

	return !atomic_load(&session.standby) && tkp_lane_count() > 0 &&
	       tkp_ticks_due(&schedule, tkp_now_ns()) > 0;
}

static int stop(bool suspend)
{
	TKP_KEEP_ERRNO();
	uint64_t deadline_ns = tkp_now_ns() + TKP_PATIENCE_NS;
	int result = 0;

	if (current_state() == OFF)
		return -EALREADY;
	if (tkp_crew_includes_caller())
		return -EDEADLK;
	LOCK_UNTIL_RETURN(guard, deadline_ns);
	if (!guard.held)
		return -ETIMEDOUT;
	if (current_state() == OFF)
		return -EALREADY;
	if (current_state() == FORKED && child_has_samples())
		make_threads();
	result = tkp_control_close(deadline_ns);
	if (current_state() == ON && (!atomic_load(&session.standby) || tkp_run_exists())) {
		int error = tkp_run_end(deadline_ns);

		result = result ? result : error;
	}
	session.suspended = suspend;
	switch_off();
	return result;
}

int tickprof_stop(void)
{
	return stop(false);
}

int tickprof_suspend(void)
{
	return stop(true);
}

int tickprof_resume(void)
{
	TKP_KEEP_ERRNO();
	LOCK_UNTIL_RETURN(guard, tkp_now_ns() + TKP_PATIENCE_NS);

	if (guard.held && !session.suspended)
		return -ESRCH;
	if (!guard.held || tkp_run_exists()) {
		tkp_log("cannot resume sampling: the last run's sink is still stuck");
		return -EBUSY;
	}
	session.suspended = false;
	return make_threads();
}

int tickprof_stats_get(struct tickprof_stats *stats)
{
	TKP_KEEP_ERRNO();
	struct tickprof_stats now = {
		.running = is_waiting() ? !atomic_load(&session.standby)
					: current_state() == ON && tkp_run_is_live(),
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

static void before_fork(void)
{
	TKP_KEEP_ERRNO();
	uint64_t deadline_ns = tkp_now_ns() + FORK_PATIENCE_NS;

	tkp_crew_before_fork(deadline_ns);
	tkp_fork_guard_prepare(deadline_ns);
}

static void after_fork_in_parent(void)
{
	TKP_KEEP_ERRNO();

	tkp_fork_guard_parent();
	tkp_fork_hold_parent();
}

static void after_fork_in_child(void)
{
	TKP_KEEP_ERRNO();
	uint64_t now_ns = tkp_now_ns();
	enum state state = atomic_load(&session.state);
	bool follow = state != OFF && session.settings.opts.children == TICKPROF_ON &&
		      !tkp_crew_includes_caller();

	tkp_fork_guard_child();
	atomic_store(&session.locked, false);
	atomic_store(&session.pid, tkp_getpid());
	for (unsigned counter = 0; counter < TKP_COUNTERS; counter++)
		tkp_counter_set(counter, 0);
	session.main_is_watched = false;
	tkp_crew_after_fork();
	tkp_control_after_fork();
	tkp_run_after_fork();
	if (follow && state != DELAYED && !atomic_load(&session.standby))
		tkp_run_start_sampling(&session.settings);
	tkp_threads_after_fork();
	if (!follow) {
		switch_off();
		return;
	}
	watch_main_thread();
	if (state == DELAYED)
		defer(DELAYED, tkp_max(tkp_excess(session.resume_ns, now_ns), FORK_GRACE_NS));
	else
		defer(FORKED, FORK_GRACE_NS);
	/* No push will come to wake a program that has no frames. */
	if (state != DELAYED && session.settings.opts.native == TICKPROF_ON)
		make_threads();
}

static void autostart(void)
{
	enum tkp_autostart wish = tkp_settings_autostart();

	if (wish != TKP_STAY_OFF && !tkp_program_has_idle_copy()) {
		LOCK_UNTIL_RETURN(guard, tkp_now_ns() + TKP_PATIENCE_NS);

		if (guard.held)
			start(&(struct tickprof_opts){ 0 }, wish == TKP_STAND_BY);
	}
}

/* The earliest priority open to us, so that a statically linked host's own constructors and
 * destructors are profiled. */
__attribute__((constructor(101))) static void load(void)
{
	TKP_KEEP_ERRNO();
	void *volatile first_allocation;

	tkp_threads_setup();
	/* A forked child may make threads, so the allocator's own handler must be ahead of ours. */
	first_allocation = malloc(1);
	free(first_allocation);
	if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0)
		autostart();
}

__attribute__((destructor(101))) static void unload(void)
{
	tickprof_stop();
	tkp_handler_withdraw();
	tkp_threads_teardown();
	if (session.have_main_key)
		pthread_key_delete(session.main_key);
}
