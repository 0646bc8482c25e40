#include "control/control.h"

#include "control/socket.h"
#include "os/descriptors.h"
#include "os/eventcount.h"
#include "os/procfs.h"
#include "runtime/log.h"
#include "runtime/workers.h"
#include "thread/self.h"

#define UNWATCHED_MAIN_POLL_NS (5 * TKP_SECOND)
/* The pause after each connection, so that no client can keep the listener busy. */
#define PAUSE_NS (5 * TKP_MS)

enum stage {
	ABSENT,
	OPENING, /* ended by tkp_control_open() */
	WAITING, /* ended by the listener, when an order arrives */
	ORDERED, /* ended by the ctl worker, once it has the answer */
};

/* The atomics are sequentially consistent, and `wakeup` is signalled after each change. */
static struct {
	_Atomic enum stage stage;
	atomic_bool closing;
	struct tkp_eventcount wakeup;
	/* Stored by tkp_control_open(), and fixed after the stage OPENING. */
	tkp_order_handler_fn *handle_order;
	bool main_is_watched;
	bool has_watchdog;
	pthread_t watchdog;
	/* The watchdog's; the ctl worker reads it after joining. */
	const char *failure;
	/* Owned by the listener in the stage WAITING, and by the ctl worker in ORDERED. */
	struct tkp_order order;
	struct tkp_answer answer;
} control;

static void set_stage(enum stage stage)
{
	atomic_store(&control.stage, stage);
	tkp_eventcount_signal(&control.wakeup);
}

static void begin_closing(void)
{
	atomic_store(&control.closing, true);
	tkp_eventcount_signal(&control.wakeup);
}

static bool stage_is(enum stage stage)
{
	return atomic_load(&control.stage) == stage;
}

/* False if closing has begun first. */
static bool await_stage(enum stage stage)
{
	TKP_AWAIT(&control.wakeup, stage_is(stage) || atomic_load(&control.closing), TKP_NEVER);
	return stage_is(stage);
}

/* Waits for up to `wait_ns`. False once closing has begun. */
static bool wait_unless_closing(unsigned read, uint64_t wait_ns)
{
	if (!atomic_load(&control.closing))
		tkp_eventcount_wait(&control.wakeup, read,
				    wait_ns == TKP_NEVER ? TKP_NEVER : tkp_now_ns() + wait_ns);
	return !atomic_load(&control.closing);
}

static const struct tkp_answer *pass_to_ctl_worker(const struct tkp_order *order)
{
	if (!await_stage(WAITING))
		return NULL;
	control.order = *order;
	set_stage(ORDERED);
	return await_stage(WAITING) ? &control.answer : NULL;
}

static void listener_main(void *listener)
{
	bool had_caller;

	tkp_thread_ignore();
	do
		had_caller = tkp_ctl_socket_serve_one(listener, pass_to_ctl_worker);
	while (wait_unless_closing(tkp_eventcount_read(&control.wakeup),
				   had_caller ? PAUSE_NS : TKP_SECOND));
}

static void watch_host(void)
{
	enum tkp_host_state host = TKP_HOST_IS_HERE;

	while (host == TKP_HOST_IS_HERE) {
		unsigned read = tkp_eventcount_read(&control.wakeup);
		uint64_t wait_ns = control.main_is_watched ? TKP_NEVER : UNWATCHED_MAIN_POLL_NS;

		if (tkp_main_thread_has_left())
			wait_ns = TKP_LAST_THREAD_POLL_NS;
		if (!wait_unless_closing(read, wait_ns))
			return;
		if (wait_ns != TKP_NEVER)
			host = tkp_host_state();
	}
	if (host == TKP_HOST_IS_HIDDEN)
		control.failure = TKP_HIDDEN_HOST;
}

static void watchdog_main(void *unused)
{
	struct tkp_ctl_socket listener;
	pthread_t thread;
	int error;

	(void)unused;
	tkp_thread_ignore();
	tkp_leave_host_descriptors();
	tkp_tasks_hold();
	error = tkp_has_own_descriptors() ? tkp_ctl_socket_open(&listener) : -ENOSYS;
	if (!error)
		error = tkp_worker_start(TKP_CTL_LISTENER, listener_main, &listener, &thread);
	tkp_workers_expect(-1);
	if (error) {
		control.failure = error == -ENOSYS ? TKP_NO_CLOSE_RANGE : tkp_error_text(error);
		begin_closing();
		return;
	}
	watch_host();
	begin_closing();
	tkp_ctl_socket_shut(&listener);
	tkp_worker_join(TKP_CTL_LISTENER, thread);
}

static void log_unreachable(const char *failure)
{
	tkp_log_urgent("tickprof ctl cannot reach this process: %s", failure);
}

static void ctl_worker_main(void *unused)
{
	(void)unused;
	tkp_thread_ignore();
	TKP_AWAIT(&control.wakeup, !stage_is(OPENING), TKP_NEVER);
	while (await_stage(ORDERED)) {
		control.answer = (struct tkp_answer){ 0 };
		control.handle_order(&control.order, &control.answer);
		set_stage(WAITING);
	}
	if (control.has_watchdog)
		tkp_worker_join(TKP_CTL_WATCHDOG, control.watchdog);
	if (control.failure)
		log_unreachable(control.failure);
	set_stage(ABSENT);
}

void tkp_control_open(tkp_order_handler_fn *handle_order, bool main_is_watched)
{
	int error;

	if (!stage_is(ABSENT)) {
		log_unreachable(tkp_error_text(-EBUSY));
		return;
	}
	control.handle_order = handle_order;
	control.main_is_watched = main_is_watched;
	control.failure = NULL;
	atomic_store(&control.closing, false);
	set_stage(OPENING);
	error = tkp_worker_start(TKP_CTL_WORKER, ctl_worker_main, NULL, NULL);
	if (error) {
		log_unreachable(tkp_error_text(error));
		set_stage(ABSENT);
		return;
	}
	tkp_workers_expect(1);
	error = tkp_worker_start(TKP_CTL_WATCHDOG, watchdog_main, NULL, &control.watchdog);
	control.has_watchdog = !error;
	if (error) {
		tkp_workers_expect(-1);
		control.failure = tkp_error_text(error);
		begin_closing();
	}
	set_stage(WAITING);
}

int tkp_control_close(uint64_t deadline_ns)
{
	if (stage_is(ABSENT))
		return 0;
	begin_closing();
	if (!TKP_AWAIT(&control.wakeup, stage_is(ABSENT), deadline_ns))
		return -ETIMEDOUT;
	for (enum tkp_role role = TKP_CTL_WORKER; role < TKP_ROLES; role++)
		tkp_worker_await_exit(role, deadline_ns);
	return 0;
}

void tkp_control_nudge(void)
{
	tkp_eventcount_signal(&control.wakeup);
}

void tkp_control_after_fork(void)
{
	atomic_store(&control.stage, ABSENT);
}
