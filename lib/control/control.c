#include "control/control.h"

#include "base/bell.h"
#include "base/courier.h"
#include "base/crew.h"
#include "base/log.h"
#include "capture/thread.h"
#include "control/door.h"

#define UNWATCHED_MAIN_POLL_NS (5 * TKP_SECOND)

enum stage {
	ABSENT,
	OPENING, /* the opener moves on from here */
	BINDING, /* the listener from here */
	WAITING, /* the listener from here */
	ORDERED, /* the keeper from here */
	FAILED,	 /* the listener has left; the keeper moves on */
};

/* The atomics are sequentially consistent, and the bell rings after each change. The plain fields
 * belong to whoever moves on from the stage. */
static struct {
	_Atomic enum stage stage;
	atomic_bool closing;
	struct tkp_bell bell;
	tkp_obey_fn *obey;
	bool main_is_watched;
	bool has_listener;
	pthread_t listener;
	int error;
	struct tkp_order order;
	struct tkp_answer answer;
} control;

static void set_stage(enum stage stage)
{
	atomic_store(&control.stage, stage);
	tkp_bell_ring(&control.bell);
}

static enum stage await_end_of(enum stage stage, uint64_t deadline_ns)
{
	for (;;) {
		unsigned read = tkp_bell_read(&control.bell);
		enum stage now = atomic_load(&control.stage);

		if (now != stage || !tkp_bell_wait(&control.bell, read, deadline_ns))
			return now;
	}
}

static const struct tkp_answer *pass_to_keeper(const struct tkp_order *order)
{
	control.order = *order;
	set_stage(ORDERED);
	for (;;) {
		unsigned read = tkp_bell_read(&control.bell);

		if (atomic_load(&control.stage) != ORDERED)
			return &control.answer;
		if (atomic_load(&control.closing))
			return NULL;
		tkp_bell_wait(&control.bell, read, TKP_NEVER);
	}
}

static void listen_for_orders(void *unused)
{
	struct tkp_door door;
	int error;

	(void)unused;
	tkp_thread_ignore();
	tkp_leave_host_descriptors();
	error = tkp_has_own_descriptors() ? tkp_door_open(&door) : -ENOSYS;
	await_end_of(OPENING, TKP_NEVER);
	control.error = error;
	set_stage(error ? FAILED : WAITING);
	if (!error)
		tkp_door_serve(&door, pass_to_keeper);
}

static uint64_t next_look_ns(void)
{
	if (tkp_main_thread_has_left())
		return tkp_now_ns() + TKP_LAST_THREAD_POLL_NS;
	return control.main_is_watched ? TKP_NEVER : tkp_now_ns() + UNWATCHED_MAIN_POLL_NS;
}

static void carry_out_orders(void)
{
	for (;;) {
		unsigned read = tkp_bell_read(&control.bell);
		uint64_t look_ns = next_look_ns();

		if (atomic_load(&control.closing) || (look_ns != TKP_NEVER && tkp_host_is_gone()))
			return;
		if (atomic_load(&control.stage) == ORDERED) {
			control.answer = (struct tkp_answer){ 0 };
			control.obey(&control.order, &control.answer);
			set_stage(WAITING);
		} else {
			tkp_bell_wait(&control.bell, read, look_ns);
		}
	}
}

static void complain(int error)
{
	tkp_log("tickprof ctl cannot reach this process: %s",
		error == -ENOSYS ? "close_range is not available (Linux 5.9 has it)"
				 : tkp_error_text(error));
}

static void keep(void *unused)
{
	(void)unused;
	tkp_thread_ignore();
	await_end_of(OPENING, TKP_NEVER);
	if (await_end_of(BINDING, TKP_NEVER) == FAILED) {
		complain(control.error);
	} else {
		carry_out_orders();
		atomic_store(&control.closing, true);
		tkp_bell_ring(&control.bell);
		tkp_door_dismiss(tkp_crew_tid(TKP_LISTENER));
	}
	if (control.has_listener)
		pthread_join(control.listener, NULL);
	set_stage(ABSENT);
}

void tkp_control_open(tkp_obey_fn *obey, bool main_is_watched)
{
	pthread_t keeper;
	int error;

	if (atomic_load(&control.stage) != ABSENT) {
		complain(-EBUSY);
		return;
	}
	control.obey = obey;
	control.main_is_watched = main_is_watched;
	atomic_store(&control.closing, false);
	set_stage(OPENING);
	error = tkp_crew_hire(TKP_KEEPER, keep, NULL, &keeper);
	if (error) {
		complain(error);
		set_stage(ABSENT);
		return;
	}
	pthread_detach(keeper);
	control.error = tkp_crew_hire(TKP_LISTENER, listen_for_orders, NULL, &control.listener);
	control.has_listener = control.error == 0;
	set_stage(control.has_listener ? BINDING : FAILED);
}

void tkp_control_close(uint64_t deadline_ns)
{
	enum stage stage = atomic_load(&control.stage);

	if (stage == ABSENT)
		return;
	atomic_store(&control.closing, true);
	tkp_bell_ring(&control.bell);
	while (stage != ABSENT && tkp_now_ns() < deadline_ns)
		stage = await_end_of(stage, deadline_ns);
	tkp_crew_await_departure(TKP_LISTENER, deadline_ns);
	tkp_crew_await_departure(TKP_KEEPER, deadline_ns);
}

void tkp_control_nudge(void)
{
	tkp_bell_ring(&control.bell);
}

void tkp_control_after_fork(void)
{
	atomic_store(&control.stage, ABSENT);
}
