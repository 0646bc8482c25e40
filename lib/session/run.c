#include "session/run.h"

#include "os/descriptors.h"
#include "runtime/callback_thread.h"
#include "runtime/log.h"
#include "runtime/workers.h"
#include "session/deferral.h"
#include "session/modes.h"
#include "session/parts.h"
#include "sink/sink.h"
#include "source/native/cpu_timer.h"
#include "source/native/host_hooks.h"
#include "thread/self.h"

#define RUN_THREADS (TKP_FLUSHER + 1)
/* After the last flush of a process that exits, the run is freed only if the process lasts this
 * long. */
#define EXIT_GRACE_NS (100 * TKP_MS)
/* The caller of tkp_run_finish_start() may hold the linker's lock, which the timer needs. */
#define FINISH_START_WAIT_NS (200 * TKP_MS)

enum phase {
	ABSENT,
	STARTING, /* threads wait for the last of them to be made */
	LIVE,
	ENDING,
	ABORTING, /* a thread could not be made */
};

/* All atomics here are sequentially consistent. `changed` is signalled after each change that
 * someone other than the flusher may wait for. */
static struct {
	struct tkp_arena arena; /* starts with the struct tkp_run; fixed while it exists */
	struct tkp_eventcount changed;
	_Atomic enum phase phase;
	atomic_uint users; /* the run's threads, and whoever is making one; the last frees it */
	bool has_callback_thread; /* these two under the session lock */
	bool is_native;
	bool has_had_run;		/* in this process; likewise */
	_Atomic uint64_t flushes_asked; /* by any thread */
	_Atomic uint64_t flushes_done;	/* by the flusher, after `result` */
	atomic_int result;
	atomic_bool abandoned;
	atomic_bool process_exits; /* under the session lock, before the phase ENDING */
	atomic_bool is_written;	   /* by the flusher, after `result`, if the process exits */
	atomic_bool has_opened;	   /* by the flusher, once it has had a list of the modules */
} shared;

bool tkp_run_exists(void)
{
	return atomic_load(&shared.phase) != ABSENT;
}

bool tkp_run_is_live(void)
{
	return atomic_load(&shared.phase) == LIVE;
}

static void set_phase(enum phase phase)
{
	atomic_store(&shared.phase, phase);
	tkp_eventcount_signal(&shared.changed);
}

static bool phase_is(enum phase phase)
{
	return atomic_load(&shared.phase) == phase;
}

static bool has_flushed(uint64_t request)
{
	return atomic_load(&shared.flushes_done) >= request || !tkp_run_exists();
}

static void free_run(void)
{
	struct tkp_run *run = (struct tkp_run *)shared.arena.base;

	tkp_pipeline_free(&run->flusher.pipeline);
	/* A child that is forked meanwhile must not find a pointer to unmapped memory. */
	shared.arena.base = NULL;
	tkp_unmap(run, shared.arena.size);
	set_phase(ABSENT);
}

static void leave_run(void)
{
	if (atomic_fetch_sub(&shared.users, 1) == 1)
		free_run();
	else
		tkp_eventcount_signal(&shared.changed);
}

/* Returns false if the run was aborted. */
static bool prepare_thread(enum tkp_role role)
{
	tkp_thread_ignore();
	if (role != TKP_CALLBACK_THREAD)
		tkp_leave_host_descriptors();
	TKP_AWAIT(&shared.changed, !phase_is(STARTING), TKP_NEVER);
	tkp_workers_await_start();
	return !phase_is(ABORTING);
}

static void timer_main(void *argument)
{
	struct tkp_run *run = argument;

	if (prepare_thread(TKP_TIMER)) {
		tkp_timer_prepare(&run->timer);
		if (!run->is_deferred || tkp_parts_end_deferral(run)) {
			tkp_tasks_hold();
			tkp_timer_run(&run->timer, run->is_deferred);
		}
	}
	leave_run();
}

static bool host_is_gone(void)
{
	enum tkp_host_state host = tkp_host_state();

	if (host == TKP_HOST_IS_HIDDEN)
		tkp_log("sampling stops: " TKP_HIDDEN_HOST);
	return host != TKP_HOST_IS_HERE;
}

static void serve_flushes(struct tkp_run *run)
{
	struct tkp_sink *sink = run->flusher.writer.sink;
	uint64_t period_ns = run->settings->opts.flush_ns;
	uint64_t due_ns = period_ns + (run->is_deferred ? run->flusher.pipeline.schedule.origin_ns
							: tkp_now_ns());

	for (;;) {
		unsigned read = tkp_eventcount_read(&tkp_flusher_wakeup);
		uint64_t asked = atomic_load(&shared.flushes_asked);
		bool is_asked = asked > atomic_load(&shared.flushes_done);
		bool watching = tkp_main_thread_has_left();
		uint64_t now_ns = tkp_now_ns();
		uint64_t wake_ns;

		if (!phase_is(LIVE) || ((watching || now_ns >= due_ns) && host_is_gone()))
			return;
		if (now_ns >= due_ns || is_asked) {
			due_ns = now_ns + period_ns;
			if (is_asked)
				atomic_store(&shared.result,
					     tkp_flusher_drain(&run->flusher,
							       TKP_DRAIN_FOR_ASKED_FLUSH));
			else
				tkp_flusher_drain(&run->flusher, TKP_DRAIN_FOR_DUE_FLUSH);
			atomic_store(&shared.flushes_done, asked);
			tkp_eventcount_signal(&shared.changed);
		} else {
			tkp_flusher_drain(&run->flusher, TKP_DRAIN_BUFFERS);
		}
		if (!atomic_load(&shared.has_opened) && run->flusher.pipeline.captures->read_ns) {
			atomic_store(&shared.has_opened, true);
			tkp_eventcount_signal(&shared.changed);
		}
		wake_ns = tkp_min(due_ns, sink->poll ? sink->poll(sink) : TKP_NEVER);
		wake_ns = tkp_min(wake_ns, tkp_flusher_due_ns(&run->flusher));
		tkp_eventcount_wait(&tkp_flusher_wakeup, read,
				    watching ? tkp_min(wake_ns, now_ns + TKP_LAST_THREAD_POLL_NS)
					     : wake_ns);
	}
}

static void flush_until_end(struct tkp_run *run)
{
	struct tkp_flusher *flusher = &run->flusher;
	int error;

	tkp_tasks_hold();
	tkp_log_hold_files();
	tkp_flusher_begin(flusher, run->since_fork	  ? TKP_HISTORY_NONE
				   : run->follows_another ? TKP_HISTORY_REPORTED
							  : TKP_HISTORY_UNKNOWN);
	serve_flushes(run);
	flusher->writer.process_exits = atomic_load(&shared.process_exits);
	atomic_store(&shared.result, tkp_flusher_drain(flusher, TKP_DRAIN_FOR_LAST_FLUSH));
	/* A sink that polls may still have a backlog, which closing it sends. */
	if (flusher->writer.process_exits && !flusher->writer.sink->poll) {
		atomic_store(&shared.is_written, true);
		tkp_eventcount_signal(&shared.changed);
		tkp_sleep(EXIT_GRACE_NS);
	}
	error = tkp_flusher_end(flusher);
	if (error)
		atomic_store(&shared.result, error);
}

/* Returns false if the run is over. */
static bool await_deferred_start(void)
{
	enum tkp_deferral outcome = tkp_deferral_await_outcome();

	if (outcome == TKP_DEFERRAL_FAILED) {
		tkp_sources_disarm();
		atomic_store(&shared.result, -ENOMEM);
		tkp_log_urgent("cannot start sampling: %s", tkp_error_text(-ENOMEM));
	}
	return outcome == TKP_DEFERRAL_OVER;
}

static void flusher_main(void *argument)
{
	struct tkp_run *run = argument;

	if (prepare_thread(TKP_FLUSHER) && await_deferred_start())
		flush_until_end(run);
	tkp_timer_stop(&run->timer);
	tkp_callback_thread_stop();
	leave_run();
}

/* The callback thread ends last. If the host's threads are gone by then, glibc has it run the
 * host's exit handlers, which need the host's descriptors. */
static void callback_thread_main(void *unused)
{
	(void)unused;
	if (prepare_thread(TKP_CALLBACK_THREAD))
		tkp_callback_thread_serve();
	TKP_AWAIT(&shared.changed, atomic_load(&shared.users) == 1, TKP_NEVER);
	tkp_worker_await_exit(TKP_TIMER, TKP_NEVER);
	tkp_worker_await_exit(TKP_FLUSHER, TKP_NEVER);
	leave_run();
}

/* The caller is a user of the run. */
static int add_thread(enum tkp_role role)
{
	static void (*const mains[RUN_THREADS])(void *) = { [TKP_CALLBACK_THREAD] =
								    callback_thread_main,
							    [TKP_TIMER] = timer_main,
							    [TKP_FLUSHER] = flusher_main };
	int error;

	atomic_fetch_add(&shared.users, 1);
	error = tkp_worker_start(role, mains[role], shared.arena.base, NULL);
	if (error)
		leave_run();
	else if (role == TKP_CALLBACK_THREAD)
		shared.has_callback_thread = true;
	return error;
}

int tkp_run_outlive_main_thread(void)
{
	unsigned users = atomic_load(&shared.users);
	int error;

	do {
		if (users == 0 || shared.has_callback_thread)
			return 0;
	} while (!atomic_compare_exchange_weak(&shared.users, &users, users + 1));
	error = add_thread(TKP_CALLBACK_THREAD);
	tkp_deferral_cut_short();
	leave_run();
	return error;
}

/* Only the preloaded form hears of the calls before which a start must be finished. The task clock
 * needs the timer from the first, and so does a later run, whose threads have a past. */
static bool may_defer(const struct tkp_settings *settings)
{
	return !shared.has_had_run && tkp_is_preloaded() && !tkp_signals_are_forbidden() &&
	       settings->opts.native == TICKPROF_ON && settings->opts.perf != TICKPROF_ON &&
	       settings->opts.control != TICKPROF_ON && !settings->opts.sink && !settings->opts.log;
}

static struct tkp_run *lay_out(const struct tkp_settings *settings)
{
	struct tkp_arena *arena = &shared.arena;
	struct tkp_run *run;

	*arena = (struct tkp_arena){ .size = tkp_arena_size(sizeof *run) + TKP_SINK_MEMORY +
					     TKP_WRITER_MEMORY + tkp_pipeline_memory(settings) };
	arena->base = tkp_map(arena->size);
	if (!arena->base)
		return NULL;
	run = tkp_arena_take(arena, 1, sizeof *run);
	run->settings = settings;
	run->is_deferred = may_defer(settings);
	if (tkp_parts_lay_out(run, arena, &shared.abandoned))
		return run;
	free_run();
	return NULL;
}

static void reset_shared(struct tkp_run *run)
{
	tkp_deferral_reset(run->is_deferred);
	atomic_store(&shared.has_opened, !run->is_deferred);
	atomic_store(&shared.process_exits, false);
	atomic_store(&shared.is_written, false);
	tkp_callback_thread_reset();
	tkp_limits_forget();
	atomic_store(&shared.users, 1);
	shared.has_callback_thread = false;
	run->follows_another = shared.has_had_run;
	shared.has_had_run = true;
	shared.is_native = run->settings->opts.native == TICKPROF_ON;
	atomic_store(&shared.abandoned, false);
	tkp_counter_set(TKP_MEDIAN_INTERVAL_NS, 0);
}

static int add_threads(const struct tkp_run *run, bool may_outlive_main)
{
	int error = 0;

	if (may_outlive_main || run->settings->opts.log ||
	    run->flusher.writer.sink->needs_callback_thread)
		error = add_thread(TKP_CALLBACK_THREAD);
	if (!error)
		error = add_thread(TKP_TIMER);
	return error ? error : add_thread(TKP_FLUSHER);
}

static bool has_ended(uint64_t unused)
{
	(void)unused;
	return phase_is(ABSENT);
}

/* A busy machine must not be mistaken for a stuck sink, so the wait is extended while our threads
 * are running or runnable. */
static bool await_run(bool (*is_done)(uint64_t argument), uint64_t argument)
{
	uint64_t limit_ns = tkp_now_ns() + TKP_STARVED_WAIT_MAX_NS;
	uint64_t flusher_ns = 0;
	uint64_t timer_ns = 0;
	bool advancing = true;

	while (advancing) {
		uint64_t deadline_ns = tkp_min(tkp_now_ns() + TKP_SINK_TIMEOUT_NS, limit_ns);

		if (TKP_AWAIT(&shared.changed, is_done(argument), deadline_ns))
			return true;
		advancing = deadline_ns < limit_ns && !tkp_callback_thread_is_busy() &&
			    (!tkp_workers_have_started() ||
			     tkp_worker_is_advancing(TKP_FLUSHER, &flusher_ns) ||
			     (!tkp_worker_exists(TKP_FLUSHER) &&
			      tkp_worker_is_advancing(TKP_TIMER, &timer_ns)));
	}
	return is_done(argument);
}

static void await_exits(void)
{
	uint64_t deadline_ns = tkp_now_ns() + TKP_SINK_TIMEOUT_NS;

	for (enum tkp_role role = 0; role < RUN_THREADS; role++)
		tkp_worker_await_exit(role, deadline_ns);
}

int tkp_run_begin(const struct tkp_settings *settings, const struct tkp_schedule *since_fork,
		  bool may_outlive_main)
{
	struct tkp_run *run = lay_out(settings);
	int error;

	if (!run)
		return -ENOMEM;
	reset_shared(run);
	set_phase(STARTING);
	error = add_threads(run, may_outlive_main);
	if (!error)
		tkp_parts_start(run, since_fork);
	set_phase(error ? ABORTING : LIVE);
	leave_run();
	if (error && await_run(has_ended, 0))
		await_exits();
	return error;
}

int tkp_run_flush(void)
{
	uint64_t request = atomic_fetch_add(&shared.flushes_asked, 1) + 1;

	tkp_deferral_cut_short();
	tkp_eventcount_signal(&tkp_flusher_wakeup);
	return await_run(has_flushed, request) ? atomic_load(&shared.result) : -ETIMEDOUT;
}

static bool has_opened(uint64_t unused)
{
	(void)unused;
	return atomic_load(&shared.has_opened) || !tkp_run_is_live();
}

/* A run that kept the caller waiting once is not waited for again. */
void tkp_run_finish_start(void)
{
	if (has_opened(0))
		return;
	tkp_deferral_cut_short();
	TKP_AWAIT(&shared.changed, has_opened(0), tkp_now_ns() + FINISH_START_WAIT_NS);
	atomic_store(&shared.has_opened, true);
}

static bool is_over(uint64_t unused)
{
	return has_ended(unused) || atomic_load(&shared.is_written);
}

int tkp_run_end(void)
{
	enum phase live = LIVE;

	atomic_compare_exchange_strong(&shared.phase, &live, ENDING);
	tkp_deferral_cut_short();
	tkp_eventcount_signal(&tkp_flusher_wakeup);
	if (await_run(is_over, 0)) {
		if (!atomic_load(&shared.process_exits))
			await_exits();
		return atomic_load(&shared.result);
	}
	atomic_store(&shared.abandoned, true);
	/* No notice can reach a stuck callback thread; the caller still gets -ETIMEDOUT. */
	if (!tkp_callback_thread_is_busy())
		tkp_log_urgent(
			"gave up waiting for the last samples to be written: the disk is stalled, or our threads are held up or get no CPU time");
	return -ETIMEDOUT;
}

/* Our threads do not leave a run whose start is held, so its memory stays. */
static bool exit_without_threads(void)
{
	bool is_sent;

	if (!tkp_deferral_hold())
		return false;
	is_sent = tkp_parts_send_note((struct tkp_run *)shared.arena.base);
	if (is_sent)
		atomic_store(&shared.phase, ENDING);
	tkp_deferral_release(is_sent);
	return is_sent;
}

bool tkp_run_exit(void)
{
	if (!tkp_run_is_live() || !shared.is_native || shared.has_callback_thread)
		return false;
	if (exit_without_threads())
		return true;
	tkp_host_hooks_caller_exits();
	atomic_store(&shared.process_exits, true);
	tkp_run_end();
	return true;
}

void tkp_run_after_fork(void)
{
	/* Unmap the run only if it is live: in other phases it may be partly freed. A callback that
	 * forked may still be using it. */
	if (phase_is(LIVE) && !tkp_workers_includes_caller())
		tkp_unmap(shared.arena.base, shared.arena.size);
	shared.arena.base = NULL;
	shared.has_had_run = false;
	atomic_store(&shared.users, 0);
	atomic_store(&shared.phase, ABSENT);
	tkp_queue_after_fork();
	tkp_sources_after_fork();
}
