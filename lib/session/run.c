#include "session/run.h"

#include "base/courier.h"
#include "base/crew.h"
#include "base/log.h"
#include "capture/thread.h"
#include "flush/flusher.h"
#include "native/queue.h"
#include "settings/address.h"
#include "timer/probe.h"
#include "timer/timer.h"

#define RUN_THREADS (TKP_FLUSHER + 1)

enum phase {
	ABSENT,
	ASSEMBLING, /* threads wait for the last of them to be made */
	LIVE,
	ENDING,
	ABORTING, /* a thread could not be made */
};

struct run {
	const struct tkp_settings *settings;
	struct tkp_timer timer;
	struct tkp_flusher flusher;
	pthread_t threads[RUN_THREADS];
	size_t thread_count;
};

/* All atomics here are sequentially consistent. `news` rings after each change that someone other
 * than the flusher may wait for. */
static struct {
	struct tkp_arena arena; /* starts with the struct run; fixed while it exists */
	struct tkp_bell news;
	_Atomic enum phase phase;
	_Atomic uint64_t flushes_asked; /* by any thread */
	_Atomic uint64_t flushes_done;	/* by the flusher, after `result` */
	atomic_int result;
	atomic_bool abandoned;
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
	tkp_bell_ring(&shared.news);
}

static bool phase_is(enum phase phase)
{
	return atomic_load(&shared.phase) == phase;
}

static bool has_flushed(uint64_t request)
{
	return atomic_load(&shared.flushes_done) >= request || !tkp_run_exists();
}

/* Returns false if the run was called off. */
static bool take_role(enum tkp_role role)
{
	tkp_thread_ignore();
	if (role != TKP_COURIER) {
		tkp_leave_host_descriptors();
		tkp_tasks_hold();
	}
	TKP_AWAIT(&shared.news, !phase_is(ASSEMBLING), TKP_NEVER);
	tkp_crew_await_arrivals();
	return !phase_is(ABORTING);
}

static void timer_main(void *argument)
{
	struct run *run = argument;

	if (take_role(TKP_TIMER))
		tkp_timer_run(&run->timer);
}

static bool host_is_gone(void)
{
	enum tkp_host_state host = tkp_host_state();

	if (host == TKP_HOST_IS_HIDDEN)
		tkp_log("sampling stops: " TKP_HIDDEN_HOST);
	return host != TKP_HOST_IS_HERE;
}

static void assist_timer(const struct run *run)
{
	bool perf_demanded = run->settings->opts.perf == TICKPROF_ON;
	int error = tkp_probes_assist();

	if (run->flusher.native)
		tkp_native_give_notices(run->flusher.native, perf_demanded);
	if (error && perf_demanded)
		tkp_log("TICKPROF_PERF=1, but perf_event_open failed: %s; using the portable method",
			tkp_error_text(error));
}

static void serve_flushes(struct run *run)
{
	struct tkp_sink *sink = run->flusher.writer.sink;
	uint64_t period_ns = run->settings->opts.flush_ns;
	uint64_t due_ns = tkp_now_ns() + period_ns;

	for (;;) {
		unsigned read = tkp_bell_read(&tkp_flusher_bell);
		uint64_t asked = atomic_load(&shared.flushes_asked);
		bool is_asked = asked > atomic_load(&shared.flushes_done);
		bool watching = tkp_main_thread_has_left();
		uint64_t now_ns = tkp_now_ns();
		uint64_t wake_ns;

		if (!phase_is(LIVE) || ((watching || now_ns >= due_ns) && host_is_gone()))
			return;
		assist_timer(run);
		if (now_ns >= due_ns || is_asked) {
			due_ns = now_ns + period_ns;
			atomic_store(&shared.result,
				     tkp_flusher_flush(&run->flusher,
						       is_asked ? TKP_FLUSH_ASKED : TKP_FLUSH_DUE));
			atomic_store(&shared.flushes_done, asked);
			tkp_bell_ring(&shared.news);
		} else {
			tkp_flusher_drain(&run->flusher);
		}
		wake_ns = tkp_min(due_ns, sink->tend ? sink->tend(sink) : TKP_NEVER);
		tkp_bell_wait(&tkp_flusher_bell, read,
			      watching ? tkp_min(wake_ns, now_ns + TKP_LAST_THREAD_POLL_NS)
				       : wake_ns);
	}
}

static void flusher_main(void *argument)
{
	struct run *run = argument;
	struct tkp_flusher *flusher = &run->flusher;
	int error;

	if (!take_role(TKP_FLUSHER))
		return;
	tkp_ledger_greet(&flusher->ledger);
	serve_flushes(run);
	atomic_store(&shared.result, tkp_flusher_flush(flusher, TKP_FLUSH_LAST));
	assist_timer(run);
	if (flusher->native)
		tkp_modules_forget(&flusher->native->unwinder.modules, UINT64_MAX);
	tkp_sampling_stop();
	tkp_probes_assist_end();
	error = flusher->writer.sink->close ? flusher->writer.sink->close(flusher->writer.sink) : 0;
	if (error)
		atomic_store(&shared.result, error);
	tkp_courier_dismiss();
}

static void free_run(void)
{
	tkp_unmap(shared.arena.base, shared.arena.size);
	shared.arena.base = NULL;
	set_phase(ABSENT);
}

static void courier_main(void *argument)
{
	struct run *run = argument;

	if (take_role(TKP_COURIER))
		tkp_courier_serve();
	tkp_timer_stop(&run->timer);
	for (enum tkp_role role = TKP_TIMER; role < run->thread_count; role++)
		tkp_crew_join(role, run->threads[role]);
	free_run();
}

static int make_threads(struct run *run)
{
	static void (*const mains[RUN_THREADS])(void *) = { courier_main, timer_main,
							    flusher_main };
	int error = 0;

	for (enum tkp_role role = 0; !error && role < RUN_THREADS; role++) {
		error = tkp_crew_hire(role, mains[role], run, &run->threads[role]);
		run->thread_count += !error;
	}
	if (run->thread_count > 0)
		pthread_detach(run->threads[TKP_COURIER]);
	return error;
}

static void lay_out_native(struct run *run, struct tkp_native *native)
{
	const struct tickprof_opts *opts = &run->settings->opts;

	native->max_depth = opts->max_depth;
	native->watcher.period_ns = TKP_SECOND / opts->hz;
	native->watcher.signal = (int)opts->signal;
	run->timer.watcher = &native->watcher;
	run->flusher.native = native;
	run->flusher.ledger.native = true;
	run->flusher.writer.modules = &native->unwinder.modules;
}

static struct run *lay_out(const struct tkp_settings *settings)
{
	bool native = settings->opts.native == TICKPROF_ON;
	size_t memory = settings->opts.memory_bytes;
	struct tkp_arena *arena = &shared.arena;
	struct tkp_sink *sink;
	struct run *run;

	*arena = (struct tkp_arena){ .size = memory + (native ? sizeof(struct tkp_native) : 0) };
	arena->base = native && tkp_queue_open() != 0 ? NULL : tkp_map(arena->size);
	if (!arena->base)
		return NULL;
	run = tkp_arena_take(arena, 1, sizeof *run);
	run->settings = settings;
	if (settings->opts.sink)
		sink = tkp_callback_sink(arena, settings, &shared.abandoned);
	else if (tkp_is_address(settings->out))
		sink = tkp_socket_sink(arena, settings);
	else
		sink = tkp_directory_sink(arena, settings);
	tkp_writer_layout(&run->flusher.writer, arena, settings, sink);
	/* A quarter of what the buffers leave goes to names; the ledger takes less than the rest.
	 */
	tkp_methods_limit(memory / 4);
	tkp_ledger_layout(&run->flusher.ledger, arena, memory - arena->used * 3 / 2);
	if (native)
		lay_out_native(run, tkp_arena_take(arena, 1, sizeof(struct tkp_native)));
	return run;
}

static void reset_shared(void)
{
	tkp_courier_reset();
	tkp_probes_reset();
	atomic_store(&shared.abandoned, false);
	tkp_counter_set(TKP_MEDIAN_INTERVAL_NS, 0);
}

void tkp_run_start_sampling(const struct tkp_settings *settings)
{
	struct tkp_schedule schedule = { .origin_ns = tkp_now_ns(),
					 .period_ns = TKP_SECOND / settings->opts.hz,
					 .seed = tkp_random() };

	/* In native mode the threads only keep their frames; the samples are taken for them. */
	tkp_sampling_start(&schedule,
			   settings->opts.native == TICKPROF_ON ? 0 : settings->opts.max_depth);
}

int tkp_run_begin(const struct tkp_settings *settings, bool since_fork)
{
	struct run *run = lay_out(settings);
	int error;

	if (!run)
		return -ENOMEM;
	reset_shared();
	set_phase(ASSEMBLING);
	error = make_threads(run);
	if (error && run->thread_count == 0) {
		free_run();
	} else if (error) {
		uint64_t deadline_ns = tkp_now_ns() + TKP_PATIENCE_NS;

		set_phase(ABORTING);
		TKP_AWAIT(&shared.news, phase_is(ABSENT), deadline_ns);
	} else {
		if (!since_fork)
			tkp_run_start_sampling(settings);
		run->timer.schedule = run->flusher.ledger.schedule = tkp_sampling_schedule();
		run->timer.perf = settings->opts.perf;
		tkp_writer_open(&run->flusher.writer, run->timer.schedule.origin_ns, since_fork);
		tkp_ledger_open(&run->flusher.ledger, since_fork);
		set_phase(LIVE);
	}
	return error;
}

int tkp_run_flush(uint64_t deadline_ns)
{
	uint64_t request = atomic_fetch_add(&shared.flushes_asked, 1) + 1;

	tkp_bell_ring(&tkp_flusher_bell);
	if (!TKP_AWAIT(&shared.news, has_flushed(request), deadline_ns))
		return -ETIMEDOUT;
	return atomic_load(&shared.result);
}

int tkp_run_end(uint64_t deadline_ns)
{
	enum phase live = LIVE;

	atomic_compare_exchange_strong(&shared.phase, &live, ENDING);
	tkp_bell_ring(&tkp_flusher_bell);
	if (!TKP_AWAIT(&shared.news, phase_is(ABSENT), deadline_ns)) {
		atomic_store(&shared.abandoned, true);
		tkp_log_disown();
		return -ETIMEDOUT;
	}
	for (enum tkp_role role = 0; role < RUN_THREADS; role++)
		tkp_crew_await_departure(role, deadline_ns);
	return atomic_load(&shared.result);
}

void tkp_run_after_fork(void)
{
	/* In the other phases the memory may be half gone; a callback that forks may still use it.
	 */
	if (phase_is(LIVE) && !tkp_crew_includes_caller())
		tkp_unmap(shared.arena.base, shared.arena.size);
	shared.arena.base = NULL;
	atomic_store(&shared.phase, ABSENT);
	tkp_sampling_stop();
	tkp_queue_after_fork();
}
