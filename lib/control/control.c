#include "control/control.h"

#include "base/bell.h"
#include "base/descriptors.h"
#include "base/crew.h"
#include "base/log.h"
#include "base/procfs.h"
#include "capture/thread.h"
#include "control/door.h"

#define UNWATCHED_MAIN_POLL_NS (5 * TKP_SECOND)
/* So that no caller can keep the listener busy. */
#define PAUSE_NS (5 * TKP_MS)

enum stage {
	ABSENT,
	OPENING, /* the opener moves on from here */
	WAITING, /* the listener from here */
	ORDERED, /* the keeper from here */
};

/* The atomics are sequentially consistent, and the bell rings after each change. */
static struct {
	_Atomic enum stage stage;
	atomic_bool closing;
	struct tkp_bell bell;
	/* The opener's, and fixed once it has moved on. */
	tkp_obey_fn *obey;
	bool main_is_watched;
	bool has_porter;
	pthread_t porter;
	/* The porter's; the keeper reads it after joining. */
	const char *trouble;
	/* Theirs who move on from the stage. */
	struct tkp_order order;
	struct tkp_answer answer;
} control;

static void set_stage(enum stage stage)
{
	atomic_store(&control.stage, stage);
	tkp_bell_ring(&control.bell);
}

static void begin_closing(void)
{
	atomic_store(&control.closing, true);
	tkp_bell_ring(&control.bell);
}

static bool stage_is(enum stage stage)
{
	return atomic_load(&control.stage) == stage;
}

/* False if closing has begun first. */
static bool await_stage(enum stage stage)
{
	TKP_AWAIT(&control.bell, stage_is(stage) || atomic_load(&control.closing), TKP_NEVER);
	return stage_is(stage);
}

/* May end early. False once closing has begun. */
static bool rest(unsigned read, uint64_t wait_ns)
{
	if (!atomic_load(&control.closing))
		tkp_bell_wait(&control.bell, read,
			      wait_ns == TKP_NEVER ? TKP_NEVER : tkp_now_ns() + wait_ns);
	return !atomic_load(&control.closing);
}

static const struct tkp_answer *pass_to_keeper(const struct tkp_order *order)
{
	if (!await_stage(WAITING))
		return NULL;
	control.order = *order;
	set_stage(ORDERED);
	return await_stage(WAITING) ? &control.answer : NULL;
}

static void listener_main(void *door)
{
	bool had_caller;

	tkp_thread_ignore();
	do
		had_caller = tkp_door_attend(door, pass_to_keeper);
	while (rest(tkp_bell_read(&control.bell), had_caller ? PAUSE_NS : TKP_SECOND));
}

static void watch_host(void)
{
	enum tkp_host_state host = TKP_HOST_IS_HERE;

	while (host == TKP_HOST_IS_HERE) {
		unsigned read = tkp_bell_read(&control.bell);
		uint64_t wait_ns = control.main_is_watched ? TKP_NEVER : UNWATCHED_MAIN_POLL_NS;

		if (tkp_main_thread_has_left())
			wait_ns = TKP_LAST_THREAD_POLL_NS;
		if (!rest(read, wait_ns))
			return;
		if (wait_ns != TKP_NEVER)
			host = tkp_host_state();
	}
	if (host == TKP_HOST_IS_HIDDEN)
		control.trouble = TKP_HIDDEN_HOST;
}

static void porter_main(void *unused)
{
	struct tkp_door door;
	pthread_t listener;
	int error;

	(void)unused;
	tkp_thread_ignore();
	tkp_leave_host_descriptors();
	tkp_tasks_hold();
	error = tkp_has_own_descriptors() ? tkp_door_open(&door) : -ENOSYS;
	if (!error)
		error = tkp_crew_hire(TKP_LISTENER, listener_main, &door, &listener);
	tkp_crew_expect(-1);
	if (error) {
		control.trouble = error == -ENOSYS ? TKP_NO_CLOSE_RANGE : tkp_error_text(error);
		begin_closing();
		return;
	}
	watch_host();
	begin_closing();
	tkp_door_shut(&door);
	tkp_crew_join(TKP_LISTENER, listener);
}

static void complain(const char *trouble)
{
	tkp_log_urgent("tickprof ctl cannot reach this process: %s", trouble);
}

static void keeper_main(void *unused)
{
	(void)unused;
	tkp_thread_ignore();
	TKP_AWAIT(&control.bell, !stage_is(OPENING), TKP_NEVER);
	while (await_stage(ORDERED)) {
		control.answer = (struct tkp_answer){ 0 };
		control.obey(&control.order, &control.answer);
		set_stage(WAITING);
	}
	if (control.has_porter)
		tkp_crew_join(TKP_PORTER, control.porter);
	if (control.trouble)
		complain(control.trouble);
	set_stage(ABSENT);
}

void tkp_control_open(tkp_obey_fn *obey, bool main_is_watched)
{
	int error;

	if (!stage_is(ABSENT)) {
		complain(tkp_error_text(-EBUSY));
		return;
	}
	control.obey = obey;
	control.main_is_watched = main_is_watched;
	control.trouble = NULL;
	atomic_store(&control.closing, false);
	set_stage(OPENING);
	error = tkp_crew_hire(TKP_KEEPER, keeper_main, NULL, NULL);
	if (error) {
		complain(tkp_error_text(error));
		set_stage(ABSENT);
		return;
	}
	tkp_crew_expect(1);
	error = tkp_crew_hire(TKP_PORTER, porter_main, NULL, &control.porter);
	control.has_porter = !error;
	if (error) {
		tkp_crew_expect(-1);
		control.trouble = tkp_error_text(error);
		begin_closing();
	}
	set_stage(WAITING);
}

int tkp_control_close(uint64_t deadline_ns)
{
	if (stage_is(ABSENT))
		return 0;
	begin_closing();
	if (!TKP_AWAIT(&control.bell, stage_is(ABSENT), deadline_ns))
		return -ETIMEDOUT;
	for (enum tkp_role role = TKP_KEEPER; role < TKP_ROLES; role++)
		tkp_crew_await_departure(role, deadline_ns);
	return 0;
}

void tkp_control_nudge(void)
{
	tkp_bell_ring(&control.bell);
}

void tkp_control_after_fork(void)
{
	atomic_store(&control.stage, ABSENT);
}
