#include "session/run.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/courier.h"
#include "base/log.h"
#include "capture/thread.h"
#include "flush/flusher.h"
#include "native/queue.h"
#include "settings/address.h"
#include "timer/probe.h"
#include "timer/timer.h"

#define STACK_MIN (512 * TKP_KIB)
#define LAST_THREAD_POLL_NS (20 * TKP_MS)
#define DEPARTURE_POLL_NS (20 * TKP_US)

enum role {
	COURIER,
	TIMER,
	FLUSHER,
};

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
	pthread_t threads[TKP_OWN_THREADS];
	size_t thread_count;
};

/* All atomics here are sequentially consistent. `news` rings after each change that someone other
 * than the flusher may wait for. */
static struct {
	struct tkp_arena arena; /* starts with the struct run; fixed while it exists */
	struct tkp_bell news;
	_Atomic enum phase phase;
	_Atomic pid_t tids[TKP_OWN_THREADS]; /* each stored by its thread */
	_Atomic uint64_t flushes_asked;	     /* by any thread */
	_Atomic uint64_t flushes_done;	     /* by the flusher, after `result` */
	atomic_int result;
	atomic_bool abandoned;
	atomic_bool main_has_left;
} shared;

static __thread bool on_own_thread __attribute__((tls_model("initial-exec")));

bool tkp_run_exists(void)
{
	return atomic_load(&shared.phase) != ABSENT;
}

bool tkp_run_is_live(void)
{
	return atomic_load(&shared.phase) == LIVE;
}

bool tkp_run_owns_caller(void)
{
	return on_own_thread;
}

static void set_phase(enum phase phase)
{
	atomic_store(&shared.phase, phase);
	tkp_bell_ring(&shared.news);
}

/* Waits on `news` until the condition holds, or the deadline. */
static bool await(bool (*condition)(uint64_t argument), uint64_t argument, uint64_t deadline_ns)
{
	for (;;) {
		unsigned read = tkp_bell_read(&shared.news);

		if (condition(argument))
			return true;
		if (!tkp_bell_wait(&shared.news, read, deadline_ns))
			return condition(argument);
	}
}

static bool phase_is(uint64_t phase)
{
	return atomic_load(&shared.phase) == phase;
}

static bool phase_is_not(uint64_t phase)
{
	return !phase_is(phase);
}

static bool has_started(uint64_t role)
{
	return atomic_load(&shared.tids[role]) != 0;
}

static bool has_flushed(uint64_t request)
{
	return atomic_load(&shared.flushes_done) >= request || !tkp_run_exists();
}

/* Returns false if the run was called off. */
static bool take_role(enum role role, const char *name)
{
	on_own_thread = true;
	tkp_thread_ignore();
	TKP_SYS(SYS_prctl, PR_SET_NAME, name);
	if (role != COURIER) {
		tkp_leave_host_descriptors();
		tkp_tasks_hold();
	}
	atomic_store(&shared.tids[role], tkp_gettid());
	tkp_bell_ring(&shared.news);
	await(phase_is_not, ASSEMBLING, TKP_NEVER);
	if (phase_is(ABORTING))
		return false;
	for (enum role other = 0; other < TKP_OWN_THREADS; other++)
		await(has_started, other, TKP_NEVER);
	return true;
}

static void *timer_main(void *argument)
{
	struct run *run = argument;

	if (take_role(TIMER, "tickprof-timer"))
		tkp_timer_run(&run->timer);
	return NULL;
}

/* A process whose main thread has left ends with its last thread, and ours must not count. */
static bool host_is_gone(void)
{
	char stat[1024];
	const char *threads = NULL;

	if (tkp_task_read(tkp_getpid(), "stat", stat, sizeof stat) > 0)
		threads = tkp_stat_field(stat, 20);
	if (threads)
		return *tkp_stat_field(stat, 3) == 'Z' &&
		       strtol(threads, NULL, 10) == 1 + TKP_OWN_THREADS;
	if (!atomic_load(&shared.main_has_left))
		return false;
	tkp_log("sampling stops: the main thread has left, and without /proc the process would never end");
	return true;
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
		bool watching = atomic_load(&shared.main_has_left);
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
			      watching ? tkp_min(wake_ns, now_ns + LAST_THREAD_POLL_NS) : wake_ns);
	}
}

static void *flusher_main(void *argument)
{
	struct run *run = argument;
	struct tkp_flusher *flusher = &run->flusher;
	int error;

	if (!take_role(FLUSHER, "tickprof-flush"))
		return NULL;
	for (enum role role = 0; role < TKP_OWN_THREADS; role++)
		flusher->ledger.own_threads[role] = atomic_load(&shared.tids[role]);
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
	return NULL;
}

static void free_run(void)
{
	tkp_unmap(shared.arena.base, shared.arena.size);
	shared.arena.base = NULL;
	set_phase(ABSENT);
}

static void *courier_main(void *argument)
{
	struct run *run = argument;

	if (take_role(COURIER, "tickprof"))
		tkp_courier_serve();
	tkp_timer_stop(&run->timer);
	for (size_t role = TIMER; role < run->thread_count; role++)
		pthread_join(run->threads[role], NULL);
	free_run();
	return NULL;
}

/* Our threads block every signal from birth, so each one reaches a thread of the host. */
static int make_threads(struct run *run)
{
	static void *(*const mains[])(void *) = { courier_main, timer_main, flusher_main };
	pthread_attr_t attributes;
	size_t stack_size = 0;
	sigset_t host_mask;
	sigset_t all;
	int error = 0;

	pthread_attr_init(&attributes);
	pthread_attr_getstacksize(&attributes, &stack_size);
	pthread_attr_setstacksize(&attributes, tkp_max(stack_size, STACK_MIN));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &host_mask);
	while (!error && run->thread_count < TKP_OWN_THREADS) {
		error = pthread_create(&run->threads[run->thread_count], &attributes,
				       mains[run->thread_count], run);
		run->thread_count += !error;
	}
	pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
	pthread_attr_destroy(&attributes);
	if (run->thread_count > 0)
		pthread_detach(run->threads[COURIER]);
	return -error;
}

static void lay_out_native(struct run *run, struct tkp_native *native)
{
	const struct tickprof_opts *opts = &run->settings->opts;

	native->max_depth = opts->max_depth;
	native->watcher.period_ns = TKP_SECOND / opts->hz;
	native->watcher.signal = (int)opts->signal;
	native->watcher.own_threads = shared.tids;
	native->watcher.own_thread_count = TKP_OWN_THREADS;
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

/* Joining a thread comes a moment before the kernel lets it go, and unshare() can tell. */
static void await_departure(uint64_t deadline_ns)
{
	struct tkp_bell silent = { 0 };
	uint64_t cpu_ns;

	for (enum role role = 0; role < TKP_OWN_THREADS; role++) {
		pid_t tid = atomic_load(&shared.tids[role]);

		while (tid && tkp_thread_cpu_ns(tid, &cpu_ns) && tkp_now_ns() < deadline_ns)
			tkp_bell_wait(&silent, 0, tkp_now_ns() + DEPARTURE_POLL_NS);
	}
}

static void reset_shared(void)
{
	tkp_courier_reset();
	tkp_probes_reset();
	for (enum role role = 0; role < TKP_OWN_THREADS; role++)
		atomic_store(&shared.tids[role], 0);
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
		set_phase(ABORTING);
		await(phase_is, ABSENT, tkp_now_ns() + TKP_SECOND);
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
	return await(has_flushed, request, deadline_ns) ? atomic_load(&shared.result) : -ETIMEDOUT;
}

int tkp_run_end(uint64_t deadline_ns)
{
	enum phase live = LIVE;

	atomic_compare_exchange_strong(&shared.phase, &live, ENDING);
	tkp_bell_ring(&tkp_flusher_bell);
	if (!await(phase_is, ABSENT, deadline_ns)) {
		atomic_store(&shared.abandoned, true);
		tkp_log_disown();
		return -ETIMEDOUT;
	}
	await_departure(deadline_ns);
	return atomic_load(&shared.result);
}

void tkp_run_watch_for_last_thread(void)
{
	atomic_store(&shared.main_has_left, true);
	tkp_bell_ring(&tkp_flusher_bell);
}

void tkp_run_after_fork(void)
{
	/* In the other phases the memory may be half gone; a callback that forks may still use it.
	 */
	if (phase_is(LIVE) && !on_own_thread)
		tkp_unmap(shared.arena.base, shared.arena.size);
	shared.arena.base = NULL;
	atomic_store(&shared.phase, ABSENT);
	atomic_store(&shared.main_has_left, false);
	tkp_sampling_stop();
	tkp_queue_after_fork();
}
